"""Recording a data set from a stream."""

from dorf.live.record.collection import Collection
from dorf.live.record.recorder import Clip, Recorder

__all__ = ["Clip", "Collection", "Recorder"]

"""Recording a data set from a stream."""

from dorf.live.record.collection import Collection
from dorf.live.record.recorder import Clip, Recorder
from dorf.live.record.sitting import Sitting

__all__ = ["Clip", "Collection", "Recorder", "Sitting"]

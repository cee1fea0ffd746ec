"""Recognising gestures in a continuous stream, and recording them from one."""

from dorf.live.adapting import Adaptation
from dorf.live.detect.segmenter import Segment, Segmenter
from dorf.live.events import UNKNOWN, Event, Status
from dorf.live.hub import Hub, Output
from dorf.live.listening import monitor, recognize, watch
from dorf.live.mqtt import Publisher
from dorf.live.placement import Placement
from dorf.live.recognition import Recognition
from dorf.live.sources import open_source

__all__ = [
    "UNKNOWN",
    "Adaptation",
    "Event",
    "Hub",
    "Output",
    "Placement",
    "Publisher",
    "Recognition",
    "Segment",
    "Segmenter",
    "Status",
    "monitor",
    "open_source",
    "recognize",
    "watch",
]

"""Reading capture files and live streams. The format comes from the content."""

from dorf.reading.diagnosis import Diagnosis, diagnose
from dorf.reading.files import is_streamable, read, read_frames
from dorf.reading.folders import capture_files
from dorf.reading.frames import Frame, Frames
from dorf.reading.stream import Stream

__all__ = [
    "Diagnosis",
    "Frame",
    "Frames",
    "Stream",
    "capture_files",
    "diagnose",
    "is_streamable",
    "read",
    "read_frames",
]

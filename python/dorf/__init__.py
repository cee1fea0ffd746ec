"""Wi-Fi gesture and activity recognition that works for people it was never trained on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dorf._core import __version__
from dorf._util.extras import has_torch
from dorf._util.files import overwriting
from dorf.capture import Capture, CaptureInfo
from dorf.errors import AmbiguousError, DorfError, FlawedRecordingWarning, NotApplicableError
from dorf.reading import read, read_frames

if TYPE_CHECKING:
    from dorf import datasets, evaluation, fast, live, methods, nn, plot, recognizer, simulate
    from dorf.datasets import Dataset, load_dataset
    from dorf.evaluation import Report, check, evaluate
    from dorf.recognizer import Recognizer
    from dorf.recognizer.extractor import FeatureExtractor

__all__ = [
    "AmbiguousError",
    "Capture",
    "CaptureInfo",
    "Dataset",
    "DorfError",
    "FeatureExtractor",
    "FlawedRecordingWarning",
    "NotApplicableError",
    "Recognizer",
    "Report",
    "__version__",
    "check",
    "datasets",
    "evaluate",
    "evaluation",
    "fast",
    "live",
    "load_dataset",
    "methods",
    "nn",
    "overwriting",
    "plot",
    "read",
    "read_frames",
    "recognizer",
    "simulate",
]

if not has_torch():
    __all__.remove("nn")  # help(dorf) and a star import fetch every name.

# These load on first use, since PyTorch, scikit-learn and matplotlib take seconds to import.
_HOMES = {
    "Dataset": "datasets",
    "load_dataset": "datasets",
    "Report": "evaluation",
    "check": "evaluation",
    "evaluate": "evaluation",
    "FeatureExtractor": "recognizer.extractor",
    "Recognizer": "recognizer",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"dorf.{_HOMES[name]}"), name)
    if name in (*__all__, "nn"):
        return import_module(f"dorf.{name}")
    raise AttributeError(f"module 'dorf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Wi-Fi gesture and activity recognition that works for people it was never trained on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dorf._core import __version__
from dorf.capture import Capture, CaptureInfo
from dorf.errors import DorfError, NotApplicableError
from dorf.reading import read, read_frames

if TYPE_CHECKING:
    from dorf import fast, live, methods, nn, plot, simulate
    from dorf.datasets import Dataset, load_dataset
    from dorf.evaluation import Report, evaluate
    from dorf.recognizer import FeatureExtractor, Recognizer

__all__ = [
    "Capture",
    "CaptureInfo",
    "Dataset",
    "DorfError",
    "FeatureExtractor",
    "NotApplicableError",
    "Recognizer",
    "Report",
    "__version__",
    "evaluate",
    "fast",
    "live",
    "load_dataset",
    "methods",
    "nn",
    "plot",
    "read",
    "read_frames",
    "simulate",
]

# These load on first use, since PyTorch, scikit-learn and matplotlib take seconds to import.
_HOMES = {
    "Dataset": "datasets",
    "load_dataset": "datasets",
    "Report": "evaluation",
    "evaluate": "evaluation",
    "FeatureExtractor": "recognizer",
    "Recognizer": "recognizer",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"dorf.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"dorf.{name}")
    raise AttributeError(f"module 'dorf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

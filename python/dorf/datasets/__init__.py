"""Labelled recordings: from a folder, a manifest, UTHAMO's pickle or arrays."""

from dorf.datasets.dataset import Dataset
from dorf.datasets.export import export_motion
from dorf.datasets.folder import DEFAULT_PATTERN
from dorf.datasets.listing import files_by_recording
from dorf.datasets.load import as_dataset, load_dataset, load_datasets
from dorf.datasets.marks import Marked
from dorf.datasets.trial import Skipped, Source, Trial

__all__ = [
    "DEFAULT_PATTERN",
    "Dataset",
    "Marked",
    "Skipped",
    "Source",
    "Trial",
    "as_dataset",
    "export_motion",
    "files_by_recording",
    "load_dataset",
    "load_datasets",
]

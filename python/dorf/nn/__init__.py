"""The PyTorch parts: one trainer, the networks, and recordings as data sets."""

# ruff: noqa: E402

from dorf._util.extras import require_torch

require_torch("dorf.nn")

from dorf.nn.classifier import TrainedNetwork, restore
from dorf.nn.data import FieldBatch, FieldDataset, SpectrogramDataset, collate_fields
from dorf.nn.moric import Moric, MoricClassifier
from dorf.nn.training import Recipe, train
from dorf.nn.validation import validation_trials

__all__ = [
    "FieldBatch",
    "FieldDataset",
    "Moric",
    "MoricClassifier",
    "Recipe",
    "SpectrogramDataset",
    "TrainedNetwork",
    "collate_fields",
    "restore",
    "train",
    "validation_trials",
]

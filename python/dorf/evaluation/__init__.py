"""Accuracy on people, rooms or days that a method was not trained on."""

from dorf.evaluation.protocols import CrossDataset, HoldOut, InOrder, Protocol
from dorf.evaluation.report import Report
from dorf.evaluation.results import Result
from dorf.evaluation.run import evaluate

__all__ = ["CrossDataset", "HoldOut", "InOrder", "Protocol", "Report", "Result", "evaluate"]

"""Accuracy on people, rooms or days that a method was not trained on, and suspect trials."""

from dorf.evaluation.protocols import CrossDataset, HoldOut, InOrder, PredefinedSplit, Protocol
from dorf.evaluation.report import Report
from dorf.evaluation.results import Result
from dorf.evaluation.run import evaluate
from dorf.evaluation.suspects import Suspect, check

__all__ = [
    "CrossDataset",
    "HoldOut",
    "InOrder",
    "PredefinedSplit",
    "Protocol",
    "Report",
    "Result",
    "Suspect",
    "check",
    "evaluate",
]

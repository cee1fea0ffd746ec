"""From a method's scores to a label, and whether to act on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from dorf._util.terminal import as_text
from dorf._util.types import Floats, Indices
from dorf.errors import DorfError
from dorf.recognizer.labels import is_background

SENSITIVITY = 0.5

_MISSED = 0.04
"""The share of known gestures that is given up as unfamiliar at the default sensitivity."""
_MOST_MISSED = 0.5
"""The same at a sensitivity of 0. At 1 it is none."""


@dataclass(frozen=True)
class Prediction:
    """What a recogniser makes of one recording."""

    label: Any
    """The likeliest class, however unfamiliar the motion."""
    confidence: float
    probabilities: dict[Any, float]
    familiarity: float | None
    """A p-value: about what share of known gestures is more novel. ``None`` if the model cannot tell."""
    reason: str | None = None
    """Why the label is not to be acted on."""

    @property
    def familiar(self) -> bool | None:
        """Whether this is one whole gesture that the model knows; ``None`` if the model cannot tell."""
        if self.reason:
            return False
        return None if self.familiarity is None else True

    def __str__(self) -> str:
        warning = f"\tunfamiliar\t{self.reason}" if self.reason else ""
        return f"{as_text(self.label)}\t{self.confidence:.0%}{warning}"

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf predict --json`` prints."""
        fields = {key: getattr(self, key) for key in ("label", "confidence", "probabilities", "familiar")}
        return fields | {"reason": self.reason} if self.reason else fields


def judge(
    classes: Sequence[Any], row: Floats, familiarity: float | None, flaw: str | None, sensitivity: float
) -> Prediction:
    """The prediction for one row of probabilities. ``flaw`` is what is wrong with the recording itself."""
    (best,) = likeliest(classes, row[None], sensitivity)
    reason = flaw
    if not reason and is_background(classes[best]):
        reason = "it is everyday motion"
    if not reason and familiarity is not None and familiarity < least_familiarity(sensitivity):
        reason = "unlike the model's gestures"
    probabilities = dict(zip(classes, row.tolist(), strict=True))
    return Prediction(classes[best], float(row[best]), probabilities, familiarity, reason)


def likeliest(classes: Sequence[Any], probabilities: Floats, sensitivity: float) -> Indices:
    """Each row's class. A gesture wins over the background if it is as sure as ``1 - sensitivity``."""
    sensitivity = min(max(checked_sensitivity(sensitivity), 1e-3), 1 - 1e-3)
    odds = [(1 - sensitivity) / sensitivity if is_background(label) else 1 for label in classes]
    return np.asarray((probabilities * odds).argmax(axis=1))


def least_familiarity(sensitivity: float) -> float:
    """The threshold ``_MOST_MISSED * (1 - sensitivity)^k``, with the k that gives ``_MISSED`` by default."""
    return float(_MOST_MISSED * (1 - sensitivity) ** math.log(_MISSED / _MOST_MISSED, 1 - SENSITIVITY))


def checked_sensitivity(sensitivity: float) -> float:
    if not (isinstance(sensitivity, Real) and 0 <= sensitivity <= 1):
        raise DorfError(f"the sensitivity must be a number from 0 to 1, got {sensitivity!r}")
    return float(sensitivity)

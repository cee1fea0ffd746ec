"""Scores, and the paired comparison of methods."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_LEAST_EXCESS = 0.15
_LEAST_DEVIATIONS = 3


class ClassScore(NamedTuple):
    """How one label fares. A share of no trials is ``None``."""

    trials: int
    recall: float | None
    """The share of its trials that were recognised."""
    precision: float | None
    """The share of the trials taken for it that were its own."""
    f1: float | None


class Comparison(NamedTuple):
    """A method against the best one, by a two-sided paired t-test over the folds."""

    difference: float
    """The mean of its accuracy minus the best method's."""
    interval: tuple[float, float]
    """The 95% confidence interval of that difference."""
    p: float
    """Adjusted for the number of methods by Holm's procedure."""


def confusion_matrix(truth: NDArray[np.intp], predicted: NDArray[np.intp], classes: int) -> NDArray[np.intp]:
    """Counts shaped (true class, predicted class)."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def per_class(confusion: NDArray[np.intp], repeats: int = 1) -> list[ClassScore]:
    """Each class's scores, from counts in which every trial stands ``repeats`` times."""

    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    counts = np.stack([confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)], axis=1).tolist()
    return [
        ClassScore(own // repeats, share(right, own), share(right, said), share(2 * right, own + said))
        for right, own, said in counts
    ]


def is_well_above(accuracy: float, chance: float, trials: int) -> bool:
    """Whether it is 15% of the way from chance to perfect, and three binomial deviations above chance."""
    deviation = np.sqrt(chance * (1 - chance) / trials)
    return bool(accuracy - chance > max(_LEAST_EXCESS * (1 - chance), _LEAST_DEVIATIONS * deviation, 1e-9))


def macro_f1(confusion: NDArray[np.intp]) -> float:
    """The mean F1 of the classes that occur or were predicted."""
    return float(np.mean([score.f1 for score in per_class(confusion) if score.f1 is not None]))


def calibration_error(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """The expected calibration error: how far accuracy is from confidence, over ten equal bins of it."""
    bins = np.minimum((confidence * 10).astype(np.intp), 9)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def compare(best: list[float], others: Mapping[str, list[float]]) -> dict[str, Comparison]:
    """Test each method's accuracies against the best method's on the same folds."""
    raw = {name: _paired_test(np.subtract(accuracies, best)) for name, accuracies in others.items()}
    adjusted = {}
    floor = 0.0
    for rank, name in enumerate(sorted(raw, key=lambda name: raw[name].p)):
        floor = max(floor, min(1.0, raw[name].p * (len(raw) - rank)))
        adjusted[name] = raw[name]._replace(p=floor)
    return adjusted


def _paired_test(differences: NDArray[np.float64]) -> Comparison:
    from scipy.special import stdtr, stdtrit

    count, mean = len(differences), float(differences.mean())
    error = float(differences.std(ddof=1) / np.sqrt(count))
    if error < 1e-12:
        # Equal differences would make t infinite. Only their signs are evidence, as in the sign test.
        return Comparison(mean, (mean, mean), 1.0 if abs(mean) < 1e-12 else 2.0 ** (1 - count))
    margin = float(stdtrit(count - 1, 0.975)) * error
    return Comparison(mean, (mean - margin, mean + margin), float(2 * stdtr(count - 1, -abs(mean) / error)))

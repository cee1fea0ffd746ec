"""What an evaluation found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf._util.files import StrPath, atomic_write
from dorf.datasets import Skipped
from dorf.evaluation.statistics import Comparison, calibration_error, compare, macro_f1

CONTROLS = {
    "uncalibrated": "before calibration",
    "static_only": "static channel only",
    "static_swapped": "static channel swapped",
}
"""The scores that stand beside a calibrated accuracy, with their titles."""


class Prediction(NamedTuple):
    """What a method said of one tested trial."""

    trial: str
    fold: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True, eq=False)
class Score:
    """Accuracies as fractions."""

    folds: dict[str, float]
    """By the name of the person, room or day that was held out."""
    trials: int
    """How many were tested."""

    @property
    def mean(self) -> float:
        """Over folds, so that each person weighs the same."""
        return float(np.mean(list(self.folds.values())))

    @property
    def std(self) -> float:
        """The sample standard deviation over folds."""
        return float(np.std(list(self.folds.values()), ddof=min(1, len(self.folds) - 1)))

    def to_dict(self) -> dict[str, Any]:
        return {"mean": self.mean, "std": self.std, "folds": self.folds, "trials": self.trials}


@dataclass(frozen=True, eq=False)
class Result(Score):
    """How one method did."""

    confusion: NDArray[np.intp]
    """Counts over all folds, shaped (true class, predicted class), in the order of ``Report.classes``."""
    predictions: list[Prediction] = field(repr=False)
    settings: dict[str, Any]
    reconstruction: bool
    controls: dict[str, Score]
    """After calibration, those of ``CONTROLS`` that could be measured."""

    @property
    def macro_f1(self) -> float:
        return macro_f1(self.confusion)

    @property
    def ece(self) -> float:
        """The expected calibration error: 0 if answers given with probability p are right as often as p."""
        confidence = np.array([each.confidence for each in self.predictions])
        right = np.array([each.label == each.predicted for each in self.predictions])
        return calibration_error(confidence, right)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "macro_f1": self.macro_f1,
            "ece": self.ece,
            "confusion": self.confusion.tolist(),
            "reconstruction": self.reconstruction,
            "settings": self.settings,
            "controls": {name: score.to_dict() for name, score in self.controls.items()},
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """All methods' results on the same trials and folds. ``print`` shows its table."""

    methods: dict[str, Result]
    not_run: dict[str, str]
    """The methods that could not apply, and why."""
    data: str
    data_options: dict[str, Any]
    """The pattern and the other options that the data set was loaded with."""
    simulated: bool
    trials: int
    classes: list[str]
    by: str
    new_people: bool
    """Whether nobody was both trained on and tested."""
    calibrate: int | None
    seed: int
    skipped: list[Skipped]
    notes: list[str]
    versions: dict[str, str]

    @property
    def chance(self) -> float:
        """The accuracy of guessing."""
        return 1 / len(self.classes)

    @property
    def folds(self) -> list[str]:
        return list(self.methods[self.best].folds)

    @property
    def best(self) -> str:
        """The method with the highest mean."""
        return max(self.methods, key=lambda name: self.methods[name].mean)

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """Each other method against the best."""
        accuracies = {name: list(result.folds.values()) for name, result in self.methods.items()}
        return compare(accuracies.pop(self.best), accuracies)

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf evaluate --json`` prints."""
        against = {name: comparison._asdict() for name, comparison in self.comparisons.items()}
        methods = {
            name: r.to_dict() | {"against_best": against.get(name)} for name, r in self.methods.items()
        }
        plain = ("not_run", "best", "chance", "data", "data_options", "simulated", "trials", "classes", "by")
        return {
            "methods": methods,
            **{
                name: getattr(self, name)
                for name in (*plain, "new_people", "calibrate", "seed", "notes", "versions")
            },
            "skipped": [entry._asdict() for entry in self.skipped],
        }

    def to_html(self) -> str:
        """One page that needs no other file."""
        from dorf.evaluation.page import render

        return render(self)

    def save(self, path: StrPath) -> None:
        """Write the HTML page."""
        page = self.to_html()
        with atomic_write(path) as file:
            file.write(page.encode(errors="backslashreplace"))

    def __repr__(self) -> str:
        from dorf.evaluation.tables import as_text

        return as_text(self)

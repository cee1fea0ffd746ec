"""What an evaluation found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dorf.datasets import Dataset, Skipped
from dorf.evaluation.events import StreamScore
from dorf.evaluation.protocols import Statement
from dorf.evaluation.statistics import ClassScore, Comparison, calibration_error, compare, macro_f1, per_class

ONLY, SWAPPED = "static_only", "static_swapped"
NOISE_DB = -25
"""Of ``ONLY``, relative to the static channel. A level measured on the trial would carry some motion."""
MOST_DROP = 0.05
"""A sound calibrated method loses less accuracy than this when the static channel is swapped."""
CONTROLS = {
    "uncalibrated": "before calibration",
    "unadapted": "before adapting",
    "static_swapped": "static channel swapped",
    "static_swapped_uncalibrated": "swapped, before calibration",
    "static_swapped_unadapted": "swapped, before adapting",
    "static_only": "static channel only",
    "static_only_uncalibrated": "static only, before calibration",
}
"""The scores that stand beside a calibrated or adapted accuracy, with their titles."""


class Prediction(NamedTuple):
    """What a method said of one tested trial."""

    trial: str
    fold: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True, eq=False)
class Score:
    """Accuracies as fractions. With several seeds, each is the mean over them."""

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
        return _spread(list(self.folds.values()))

    def to_dict(self) -> dict[str, Any]:
        return {"mean": self.mean, "std": self.std, "folds": self.folds, "trials": self.trials}


@dataclass(frozen=True, eq=False)
class Control(Score):
    """A score under other conditions, on the same test trials."""

    passed: bool | None = None
    """Whether it meets its criterion; ``None`` if it is only there to compare with."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"passed": self.passed}


@dataclass(frozen=True, eq=False)
class Shortcut(Score):
    """How well the labels can be told without the motion."""

    clue: str
    """What gives them away, in words."""
    above_chance: bool


@dataclass(frozen=True, eq=False)
class Result(Score):
    """How one method did."""

    classes: list[str]
    confusion: NDArray[np.intp]
    """Counts over all folds and seeds, shaped (true class, predicted class)."""
    predictions: list[Prediction] = field(repr=False)
    """Of every tested trial, one seed after another."""
    settings: dict[str, Any]
    reconstruction: bool
    provenance: str | None
    """How the method relates to its paper."""
    controls: dict[str, Control]
    """Those of ``CONTROLS`` that apply and could be measured."""
    seeds: dict[int, float]
    """The mean accuracy with each seed."""
    learning_curve: dict[int, Score]
    """By the number of calibration trials per label, from 0."""
    stream: StreamScore | None = None
    """Its events in streams, if those were asked for."""

    @property
    def seed_std(self) -> float:
        """The sample standard deviation of the mean over seeds."""
        return _spread(list(self.seeds.values()))

    @property
    def macro_f1(self) -> float:
        return macro_f1(self.confusion)

    @property
    def per_class(self) -> dict[str, ClassScore]:
        return dict(zip(self.classes, per_class(self.confusion, len(self.seeds)), strict=True))

    @property
    def mistakes(self) -> list[Prediction]:
        """The wrong predictions, the most confident first."""
        wrong = (each for each in self.predictions if each.label != each.predicted)
        return sorted(wrong, key=lambda each: -each.confidence)

    @property
    def ece(self) -> float:
        """The expected calibration error: 0 if answers given with probability p are right as often as p."""
        confidence = np.array([each.confidence for each in self.predictions])
        right = np.array([each.label == each.predicted for each in self.predictions])
        return calibration_error(confidence, right)

    def to_dict(self) -> dict[str, Any]:
        seeds = (seed for seed in self.seeds for _ in range(self.trials))
        return super().to_dict() | {
            "macro_f1": self.macro_f1,
            "ece": self.ece,
            "confusion": self.confusion.tolist(),
            "reconstruction": self.reconstruction,
            "provenance": self.provenance,
            "settings": self.settings,
            "controls": {name: score.to_dict() for name, score in self.controls.items()},
            "seeds": {str(seed): mean for seed, mean in self.seeds.items()},
            "seed_std": self.seed_std,
            "learning_curve": {str(size): score.to_dict() for size, score in self.learning_curve.items()},
            **({"stream": self.stream.to_dict()} if self.stream else {}),
            "per_class": {name: score._asdict() for name, score in self.per_class.items()},
            "predictions": [
                each._asdict() | {"seed": seed} for each, seed in zip(self.predictions, seeds, strict=True)
            ],
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    """All methods' results on the same trials and folds."""

    methods: dict[str, Result]
    not_run: dict[str, str]
    """The methods that could not apply, and why."""
    shortcuts: dict[str, Shortcut]
    """``static_channel`` and ``recording_properties``."""
    data: str
    test: str | None
    """The other data set, if one was tested on."""
    data_options: dict[str, Any]
    """The pattern and the other options that the data set was loaded with."""
    simulated: bool
    trials: int
    classes: list[str]
    protocol: str
    statement: Statement
    by: str
    unit: str
    """What each entry of ``folds`` is, such as ``subject``."""
    new_people: bool
    """Whether nobody was both trained on and tested."""
    calibrate: int | list[int] | None
    adapt: bool
    seed: int | list[int]
    skipped: list[Skipped]
    notes: list[str]
    versions: dict[str, str]
    examples: Dataset
    """Some trials of each class, for its mean spectrogram."""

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
        """Each other method against the best, if there are folds to pair."""
        accuracies = {name: list(result.folds.values()) for name, result in self.methods.items()}
        return compare(accuracies.pop(self.best), accuracies) if len(self.folds) > 1 else {}

    def to_dict(self) -> dict[str, Any]:
        """What ``dorf evaluate --json`` prints."""
        against = {name: comparison._asdict() for name, comparison in self.comparisons.items()}
        methods = {
            name: r.to_dict() | {"against_best": against.get(name)} for name, r in self.methods.items()
        }
        data = ("chance", "data", "test", "data_options", "simulated", "trials", "classes")
        protocol = ("by", "new_people", "calibrate", "adapt", "seed", "notes", "versions")
        return {
            "methods": methods,
            **{name: getattr(self, name) for name in ("not_run", "best", *data, *protocol)},
            "protocol": {"name": self.protocol, **self.statement._asdict()},
            "shortcuts": {name: shortcut.mean for name, shortcut in self.shortcuts.items()},
            "shortcuts_above_chance": [name for name, each in self.shortcuts.items() if each.above_chance],
            "skipped": [entry._asdict() for entry in self.skipped],
        }


def _spread(values: list[float]) -> float:
    return float(np.std(values, ddof=min(1, len(values) - 1)))

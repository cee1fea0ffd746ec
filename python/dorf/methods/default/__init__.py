"""The default method: a recording goes through ``paths``, ``tracks`` and ``kernels`` to ``classifier``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import check_int, one_of
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats
from dorf.capture import Recording
from dorf.methods.base import Method
from dorf.methods.default.classifier import Classifier
from dorf.methods.default.kernels import FAMILIES, kernel_features

_PRIOR = {"ripples": 0.5, "amplitude": 0.5}
"""These families depend on where the antennas stand, so they start with less weight than the others."""


@dataclass
class Dorf(Method):
    """Random kernels on the field and on five other families of tracks, and a ridge classifier."""

    name = "dorf"
    parallel_folds = True

    kernels: int = 500
    """Per family."""
    families: str = "+".join(FAMILIES)
    augment: bool = True
    """Whether a slower copy of each trial trains too, and a faster one that is cut to its motion."""
    weigh: bool = True
    """Whether the families are weighed on the training people."""

    def __post_init__(self) -> None:
        check_int(self.kernels, "kernels", 1, 5000)
        check_int(self.seed, "seed", 0, 2**32 - 1)
        names = (one_of(name.strip(), "a family", FAMILIES) for name in self.families.split("+"))
        self._families = tuple(dict.fromkeys(names))

    def extract(self, recording: Recording) -> Arrays:
        return {
            "views": kernel_features(recording, self._families, self.kernels, self.seed, augment=self.augment)
        }

    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        prior = np.array([_PRIOR.get(family, 1.0) for family in self._families])
        trials = Mapped(itemgetter("views"), features)
        self._classifier = Classifier.fit(trials, labels, groups, prior / prior.sum(), weigh=self.weigh)

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return self.predict_familiar(features)[0]

    def predict_familiar(self, features: Sequence[Arrays]) -> tuple[Floats, Floats]:
        probabilities, familiarity = zip(
            *(self._classifier.judge(trial["views"][0]) for trial in features), strict=True
        )
        return np.array(probabilities), np.array(familiarity)

    def without_augmentation(self) -> Self:
        return replace(self, augment=False)

    def feature_vector(self, features: Arrays) -> Floats:
        return np.asarray(features["views"][0].ravel() / 255, np.float32)

    def calibrate(self, features: Sequence[Arrays], labels: NDArray[np.intp]) -> None:
        rows = np.array([trial["views"][0] for trial in features])
        self._classifier = self._classifier.calibrated(rows, labels)

    @property
    def shares(self) -> dict[str, float]:
        """The weight that training gave each family."""
        return dict(zip(self._families, self._classifier.shares.tolist(), strict=True))

    def state(self) -> Arrays:
        return self._classifier.state()

    def restore(self, state: Arrays) -> None:
        self._classifier = Classifier(**state)

"""The interface of a recognition method, in its two parts: extracting features, and classifying them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Arrays, Floats
from dorf.capture import Recording
from dorf.errors import DorfError


class WindowScores(NamedTuple):
    """What a classifier makes of the windows that end at one time of a stream."""

    end: float
    """From 0 to 1: how surely an action has just ended."""
    probabilities: Floats
    scores: Floats
    """For each class, from 0 to 1: how surely one of its actions has just ended, and no other motion."""
    familiarity: Floats
    """For each class, the share of known trials that are less like it. It is 1 if the method cannot judge."""


@dataclass
class Extractor(ABC):
    """Turns one recording into arrays. Subclass it as a dataclass whose fields are its settings.

    It sees no labels and learns nothing, so its results are cached and shared by all folds. Several threads
    call it at once.
    """

    name: ClassVar[str]
    cache_version: ClassVar[str | int | None] = None
    """Set it, and change it with the code, to have a method of your own cached between runs."""
    most_augmented_trials: ClassVar[int | None] = None
    """With more trials than this, ``fit`` has no use for augmented copies."""

    @abstractmethod
    def extract(self, recording: Recording) -> Arrays:
        """The features of one recording. Raises ``NotApplicableError`` if the method cannot use its kind."""

    def without_augmentation(self) -> Self:
        """The extractor that leaves out the copies that only ``fit`` needs."""
        return self

    def for_training(self, trials: int) -> Self:
        """The extractor for a training set of this size."""
        most = self.most_augmented_trials
        return self if most is None or trials <= most else self.without_augmentation()

    def feature_vector(self, features: Arrays) -> Floats:
        """One trial's features as a row, for scikit-learn."""
        return np.concatenate([features[name].ravel() for name in sorted(features)], dtype=np.float32)


class Classifier(ABC):
    """Learns classes from features. Only ``fit`` and ``predict_proba`` are required."""

    name: ClassVar[str]
    parallel_folds: ClassVar[bool] = False
    """Whether folds may be fitted side by side in threads: no global random state, and modest memory."""
    background: int | None = None
    """The class of everyday motion, which a recogniser sets before it calibrates or adapts."""

    @abstractmethod
    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        """Learn from trials in recording order.

        ``labels`` and ``groups`` (the people) count from 0 with no gaps. ``features`` may be read from disk
        at each access.
        """

    @abstractmethod
    def predict_proba(self, features: Sequence[Arrays]) -> NDArray[np.floating]:
        """Probabilities shaped (trial, class). Each row depends on its own trial alone."""

    def predict_familiar(self, features: Sequence[Arrays]) -> tuple[Floats, Floats | None]:
        """``predict_proba``, and each trial's familiarity, or ``None`` if the method cannot tell.

        Familiarity is a p-value: about what share of known gestures is more novel than the trial.
        """
        return self.predict_proba(features), None

    @property
    def notes(self) -> list[str]:
        """Sentences that the user should read about the fitted model, such as a part that was left out."""
        return []

    @property
    def held_out_probabilities(self) -> Floats | None:
        """Each trial's probabilities from a cross-validation inside ``fit``; NaN if it was not tested."""
        return None

    @property
    def held_out_people(self) -> bool:
        """Whether that cross-validation tested each trial on a model that had not seen its person."""
        return False

    def fit_windows(self, windows: Sequence[Sequence[Arrays]], targets: Floats) -> None:
        """After ``fit``, learn where actions end in a stream. Without this, they end where motion pauses.

        Each item has the features of the windows that end at one time. Its targets are a score for each
        class, and then the end score.
        """
        raise DorfError(f"the method {self.name} cannot learn from streams")

    def score_windows(self, windows: Sequence[Arrays], least_end: float) -> WindowScores:
        """The scores of one such item, from what ``fit_windows`` learned.

        The end score is at least ``least_end``, which the caller raises if it knows that the motion is over.
        """
        raise DorfError(f"the method {self.name} cannot learn from streams")

    def adapt(self, features: Sequence[Arrays]) -> None:
        """Adapt to one user's unlabelled trials, these and those of earlier calls."""
        raise DorfError(f"the method {self.name} cannot adapt without labels")

    def unadapt(self) -> None:
        """Forget what ``adapt`` learned. Calibration stays."""
        raise DorfError(f"the method {self.name} cannot adapt without labels")

    def calibrate(self, features: Sequence[Arrays], labels: NDArray[np.intp]) -> None:
        """Adapt to one user's trials. Labels past the known classes, with no gaps, add classes."""
        raise DorfError(f"the method {self.name} cannot be calibrated")

    def state(self) -> Arrays:
        """Everything that ``fit``, ``calibrate`` and ``adapt`` learned, for a model file."""
        raise DorfError(f"the method {self.name} cannot be saved")

    def restore(self, state: Arrays) -> None:
        """Take back what ``state`` gave."""
        raise DorfError(f"the method {self.name} cannot be loaded")


@dataclass
class Method(Extractor, Classifier):
    """A way to get from recordings to classes. Subclass it as a dataclass whose fields are its settings.

    All that is learned belongs in ``fit``, which never sees the held-out person.
    """

    reconstruction: ClassVar[bool] = False
    """Whether the method was rebuilt from a partial description."""
    former_settings: ClassVar[Mapping[str, Any]] = {}
    """For each setting that was added later, what a model file without it means."""

    seed: int = 0

    @property
    def provenance(self) -> str | None:
        """A sentence for reports, if the method's name could be taken for a published one that differs."""
        return None

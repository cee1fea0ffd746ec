"""The recogniser that users train, keep and personalise."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.files import StrPath
from dorf.capture import Capture, Recording
from dorf.datasets import Dataset, Skipped, Trial
from dorf.datasets.dataset import MAX_CLASSES
from dorf.datasets.load import as_dataset
from dorf.datasets.names import abbreviate, canonical_name
from dorf.errors import DorfError
from dorf.methods import Arrays, Method
from dorf.recognizer.estimator import Estimator, features_of
from dorf.recognizer.model_file import read_model, write_model

LEAST_FAMILIARITY = 0.02


@dataclass(frozen=True)
class Prediction:
    """What a recogniser makes of one recording."""

    label: Any
    """The likeliest class, however unfamiliar the motion."""
    confidence: float
    probabilities: dict[Any, float]
    familiarity: float | None
    """About what share of known gestures, by people new to the model, looks stranger than this one.

    ``None`` if the method cannot tell.
    """

    @property
    def familiar(self) -> bool:
        """False for motion that is unlike every class."""
        return self.familiarity is None or self.familiarity >= LEAST_FAMILIARITY


class Recognizer(Estimator):
    """A classifier of recordings. ``method`` is a name, as in ``dorf evaluate``, or a ``Method``.

    ``X`` is a ``Dataset``, a folder, or captures, paths or complex (link, subcarrier, time) arrays.
    A data set brings its own labels and people, which ``y`` and ``groups`` replace.
    """

    classes_: NDArray[Any]
    """The labels, in the order of ``predict_proba``'s columns."""
    method_: Method
    trial_s_: float | None
    """How long the training trials last. ``None`` if they have no clock."""
    skipped_: list[Skipped]
    """What the last ``fit`` or ``calibrate`` could not use, and why."""

    def fit(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None, *, progress: bool = False
    ) -> Self:
        """Learn the labels. Name the people, so that the model can rehearse on some that it has not seen."""
        method, dataset = self._new_method(), as_dataset(X, y, groups)
        features, labels, usable = self._labelled(method, dataset, y, progress)
        classes, numbers = np.unique(labels, return_inverse=True)
        _check_classes(classes)
        method.fit(features, numbers, np.unique(dataset.subjects[usable], return_inverse=True)[1])
        self.trial_s_ = _typical_seconds(dataset[usable])
        self.method_, self.classes_ = method, classes
        return self

    def calibrate(self, X: Any, y: ArrayLike | None = None, *, progress: bool = False) -> Self:
        """Adapt to one user from a few recordings of each gesture. A new label adds a class at the end."""
        method = deepcopy(self._fitted())
        features, labels, _ = self._labelled(method, as_dataset(X, y), y, progress)
        known = {_spelling(label): number for number, label in enumerate(self.classes_.tolist())}
        added = [label for label in np.unique(labels).tolist() if _spelling(label) not in known]
        known |= {_spelling(label): len(known) + number for number, label in enumerate(added)}
        classes = np.array([*self.classes_.tolist(), *added])
        _check_classes(classes)
        method.calibrate(features, np.array([known[_spelling(label)] for label in labels.tolist()], np.intp))
        self.method_, self.classes_ = method, classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Shaped (trial, class). Each row depends on its own recording alone."""
        method = self._fitted()
        return method.predict_proba(features_of(method, as_dataset(X), strict=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each trial."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: ArrayLike | None = None) -> float:
        """The share of trials that are recognised."""
        dataset = as_dataset(X, y)
        pairs = zip(self.predict(dataset).tolist(), dataset.labels.tolist(), strict=True)
        return float(np.mean([_spelling(found) == _spelling(true) for found, true in pairs]))

    def recognize(self, recording: Capture | Recording | Trial | StrPath) -> Prediction:
        """One recording, at once and with nothing written to disk. A tuple has a capture per receiver."""
        method = self._fitted()
        captures, labels = Dataset.from_captures([recording])[0].load(), self.classes_.tolist()
        (row,), familiarity = method.predict_familiar([method.without_augmentation().extract(captures)])
        return Prediction(
            label=labels[row.argmax()],
            confidence=float(row.max()),
            probabilities=dict(zip(labels, row.tolist(), strict=True)),
            familiarity=None if familiarity is None else float(familiarity[0]),
        )

    def save(self, path: StrPath) -> None:
        """Write the model as one file, whole or not at all."""
        write_model(path, self._fitted(), self.classes_, self.trial_s_)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """The model that ``save`` wrote."""
        method, classes, trial_s = read_model(path)
        model = cls(method, seed=method.seed)
        model.method_, model.classes_, model.trial_s_, model.skipped_ = method, classes, trial_s, []
        return model

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(two_d_array=False),
        )

    def _fitted(self) -> Method:
        if not hasattr(self, "method_"):
            raise DorfError("this Recognizer is not fitted yet: call fit, or Recognizer.load")
        return self.method_

    def _labelled(
        self, method: Method, dataset: Dataset, y: ArrayLike | None, progress: bool
    ) -> tuple[Sequence[Arrays], NDArray[Any], NDArray[np.bool_]]:
        """The features and labels of the usable trials, and which those are. Numeric labels stay numbers."""
        if "label" not in dataset.field_names:
            raise DorfError("the trials have no labels: pass y, or name {label} in the pattern")
        labels = dataset.labels if y is None or np.asarray(y).dtype.kind not in "biuf" else np.asarray(y)
        features = features_of(method, dataset, strict=False, progress=progress)
        self.skipped_ = [*dataset.skipped, *features.skipped]
        return features, labels[features.usable], features.usable


def _typical_seconds(dataset: Dataset) -> float | None:
    clocks = [trial.load()[0].times for trial in dataset[:: max(1, len(dataset) // 9)]]
    lengths = [np.ptp(times) for times in clocks if times is not None]
    return float(np.median(lengths)) if lengths else None


def _spelling(label: object) -> str:
    return canonical_name("label", str(label))


def _check_classes(classes: NDArray[Any]) -> None:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DorfError(
            f"a model tells 2 to {MAX_CLASSES:,} labels apart, but the usable trials have {len(classes):,}: "
            f"{abbreviate(map(str, classes))}"
        )

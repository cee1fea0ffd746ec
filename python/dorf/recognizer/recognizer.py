"""The recogniser that users train, keep and personalise."""

import dataclasses
import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf import methods
from dorf._util import blas
from dorf._util.files import StrPath
from dorf._util.forks import no_fork
from dorf.capture import Capture, Recording
from dorf.datasets import Dataset, Skipped, Trial, as_dataset
from dorf.datasets.failures import none_usable, odd_clocks
from dorf.datasets.names import abbreviate
from dorf.errors import DorfError, FlawedRecordingWarning
from dorf.methods import Arrays, Method
from dorf.recognizer import labels
from dorf.recognizer.conforming import conformed, load_conformed
from dorf.recognizer.estimate import Estimate
from dorf.recognizer.estimator import Classifier, not_fitted
from dorf.recognizer.input_form import InputForm
from dorf.recognizer.model_file import Facts, read_model, write_model
from dorf.recognizer.pacing import Pacing
from dorf.recognizer.prediction import SENSITIVITY, Prediction, checked_sensitivity, judge, likeliest
from dorf.recognizer.traits import Traits
from dorf.recognizer.unlabelled import as_recordings, each_trial

if TYPE_CHECKING:
    from dorf.features import Features


class Recognizer(Classifier):
    """A classifier of recordings. ``method`` is a name, as in ``dorf evaluate``, or a ``Method``.

    ``X`` is a ``Dataset``, a folder, or captures, paths or (link, subcarrier, time) arrays. A data set brings
    its own labels and people, which ``y`` and ``groups`` replace. A higher ``sensitivity``, from 0 to 1,
    misses fewer gestures and takes more other motion for one; it can be changed after training.

    >>> model = Recognizer().fit("recordings")
    >>> model.recognize("wave.pcap").label
    'push-pull'
    """

    classes_: NDArray[Any]
    """The labels, in the order of ``predict_proba``'s columns."""
    method_: Method
    input_: InputForm | None
    """What it was trained on. ``None`` for a model of dorf 0.1, which did not keep that."""
    trial_s_: float | None
    """How long the training trials last. ``None`` if they have no clock."""
    pacing_: Pacing | None
    """How its actions run in time, by which a stream is cut. ``None`` for a model of dorf 0.1."""
    estimate_: Estimate | None
    """How well it did on trials that its training held out. ``None`` if the method holds none out."""
    notes_: list[str]
    """What the method had to say of its training."""
    calibrated_: int
    adapted_: int
    """How many recordings ``adapt`` has taken, as ``calibrated_`` counts those of ``calibrate``."""
    skipped_: list[Skipped]
    """What the last ``fit``, ``calibrate`` or ``adapt`` could not use, and why."""

    def __init__(
        self, method: str | Method = methods.DEFAULT, *, seed: int = 0, sensitivity: float = SENSITIVITY
    ) -> None:
        super().__init__(method, seed=seed)
        self.sensitivity = sensitivity

    def fit(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None, *, progress: bool = False
    ) -> Self:
        """Learn the labels. Name the people, so that the model is checked on some that it has not seen."""
        checked_sensitivity(self.sensitivity)
        method, dataset = self._new_method(), as_dataset(X, y, groups)
        is_large = len(dataset) > (method.most_augmented_trials or len(dataset))
        extractor = method.without_augmentation() if is_large else method
        used, features, given, skipped = _labelled(extractor, dataset, y, progress)
        classes, numbers = np.unique(given, return_inverse=True)
        labels.checked(classes)
        form = InputForm.from_traits(features.descriptions, numbers.tolist())
        people = np.unique(used.subjects, return_inverse=True)[1]
        method.fit(features, numbers, people)
        self.estimate_ = None
        if (held_out := method.held_out_probabilities) is not None:
            new_people = method.held_out_people
            self.estimate_ = Estimate.of(classes.tolist(), numbers, people, held_out, new_people=new_people)
        self.method_, self.classes_, self.input_, self.skipped_ = method, classes, form, skipped
        self.pacing_ = Pacing.of(used, numbers)
        self.trial_s_ = form.lengths[1] if form.rate_hz else None
        self.notes_, self.calibrated_, self.adapted_ = list(method.notes), 0, 0
        if dataset.simulated:
            self.notes_.append("It was trained on simulated data, which says nothing of real recordings.")
        return self

    def calibrate(self, X: Any, y: ArrayLike | None = None, *, progress: bool = False) -> Self:
        """Learn one user from a few labelled recordings of each gesture. A new label adds a last class.

        >>> model.calibrate("mine").save("mine.dorf")  # The folder holds LABEL/*.
        """
        method, dataset = deepcopy(self._fitted()), conformed(as_dataset(X, y), self.input_, cut=True)
        used, features, given, skipped = _labelled(method.without_augmentation(), dataset, y, progress)
        classes = labels.extended(self.classes_, given)
        numbers = labels.class_numbers(classes.tolist(), given.tolist())
        method.calibrate(features, numbers)
        self.method_, self.classes_, self.skipped_ = method, classes, skipped
        self.input_ = self.input_ and self.input_.extended(features.descriptions, numbers.tolist())
        self.pacing_ = self.pacing_ and self.pacing_.extended(Pacing.of(used, numbers))
        self.calibrated_ += len(numbers)
        return self

    def adapt(self, recordings: Any, *, cut: bool = False, progress: bool = False) -> Self:
        """Learn one user from recordings without labels: a data set, or captures, files or folders.

        Each holds one gesture. They add to those of earlier calls. ``cut`` is as for ``recognize``.

        >>> model.adapt("unlabelled").save("mine.dorf")
        """
        method, dataset = deepcopy(self._fitted()), as_recordings(recordings)
        extract = method.without_augmentation().extract

        def features_of(trial: Trial) -> Arrays:  # Not through the cache, which a stream would fill.
            recording, flaw = load_conformed(trial, self.input_, cut=cut)
            if flaw:
                raise DorfError(flaw)
            return extract(recording)

        outcomes = list(each_trial(features_of, dataset, progress=f"{method.name}: features" * progress))
        errors = [(trial, outcome) for trial, outcome in outcomes if isinstance(outcome, DorfError)]
        features = [outcome for _, outcome in outcomes if not isinstance(outcome, DorfError)]
        if not features:
            raise none_usable(errors)
        method.adapt(features)
        self.method_ = method
        self.skipped_ = [*dataset.skipped, *(Skipped(trial.name, str(error)) for trial, error in errors)]
        self.adapted_ += len(features)
        return self

    def unadapt(self) -> Self:
        """Forget all that ``adapt`` learned. Calibration stays."""
        method = deepcopy(self._fitted())
        if self.adapted_:
            method.unadapt()
        self.method_, self.adapted_ = method, 0
        return self

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Shaped (trial, class). Each row depends on its own recording alone. It warns like ``predict``."""
        return self._probabilities(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each trial. ``recognize`` also tells whether to trust it.

        A ``FlawedRecordingWarning`` names the recordings that are cut short, have gaps, or the like.
        """
        probabilities = self._probabilities(X)
        return self.classes_[likeliest(self.classes_.tolist(), probabilities, self.sensitivity)]

    def score(self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> float:
        """The share of trials that are recognised."""
        dataset = as_dataset(X, y)
        true, found = labels.labels_of(dataset, y), self.predict(dataset)
        numbers = partial(labels.class_numbers, self.classes_.tolist())
        right = numbers(true.tolist()) == numbers(found.tolist())
        return float(np.average(right, weights=None if sample_weight is None else np.asarray(sample_weight)))

    def recognize(self, recording: Capture | Recording | Trial | StrPath, *, cut: bool = False) -> Prediction:
        """One recording, at once and with nothing written to disk. A tuple has a capture per receiver.

        ``cut`` says that it is one motion cut from a stream, so that any length is right.

        Raises:
            NotApplicableError: It cannot be brought to the form of the training trials.
        """
        method, trial = self._fitted(), Dataset.from_captures([recording])[0]
        with no_fork(), blas.at_most(1):
            captures, flaw = load_conformed(trial, self.input_, cut=cut)
            (row,), shares = method.predict_familiar([method.without_augmentation().extract(captures)])
        familiarity = None if shares is None else float(shares[0])
        return judge(self.classes_.tolist(), row, familiarity, flaw, self.sensitivity)

    def recognize_each(self, recordings: Any) -> Iterator[tuple[str, Prediction | DorfError]]:
        """``recognize`` in parallel, on what ``adapt`` takes: each name in order, and its answer or error."""
        self._fitted()
        return ((trial.name, found) for trial, found in each_trial(self.recognize, as_recordings(recordings)))

    def save(self, path: StrPath) -> None:
        """Write the model as one file, whole or not at all, and never over a file of another kind."""
        method = self._fitted()
        facts = Facts(
            labels=self.classes_.tolist(),
            trial_s=self.trial_s_,
            input=self.input_,
            estimate=self.estimate_,
            pacing=self.pacing_,
            sensitivity=checked_sensitivity(self.sensitivity),
            notes=self.notes_,
            calibrated=self.calibrated_,
            adapted=self.adapted_,
        )
        write_model(path, method, facts)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """The model that ``save`` wrote."""
        method, facts = read_model(path)
        model = cls(dataclasses.replace(method), seed=method.seed, sensitivity=facts.sensitivity)
        model.method_, model.classes_, model.skipped_ = method, np.array(facts.labels), []
        model.input_, model.trial_s_, model.notes_ = facts.input, facts.trial_s, facts.notes
        model.estimate_, model.calibrated_, model.adapted_ = facts.estimate, facts.calibrated, facts.adapted
        model.pacing_ = facts.pacing
        return model

    def _probabilities(self, X: Any) -> NDArray[np.floating]:
        from dorf.features import extract_features

        method, dataset = self._fitted(), conformed(as_dataset(X), self.input_)
        flaw = self.input_.flaw if self.input_ else None
        features = extract_features(method.without_augmentation(), dataset, strict=True, describe=flaw)
        flaws = zip(dataset, features.descriptions, strict=True)
        if flawed := [f"{trial.name} ({reason})" for trial, reason in flaws if reason]:
            message = (
                f"the labels of {len(flawed):,} of {len(dataset):,} recordings cannot be trusted: "
                f"{abbreviate(flawed, 3)}. Recognizer.recognize judges each recording"
            )
            warnings.warn(message, FlawedRecordingWarning, stacklevel=3)
        return method.predict_proba(features)

    def _fitted(self) -> Method:
        if not hasattr(self, "method_"):
            raise not_fitted("this Recognizer is not fitted yet: call fit, or Recognizer.load")
        return self.method_


def _labelled(
    method: Method, dataset: Dataset, y: ArrayLike | None, progress: bool
) -> tuple[Dataset, "Features", NDArray[Any], list[Skipped]]:
    """The usable trials, their features and labels, and the others. The cache holds any number of them."""
    from dorf.features import extract_features

    given = labels.labels_of(dataset, y)
    features = extract_features(method, dataset, progress=progress, describe=Traits.of)
    usable = dataset[features.usable]
    odd = odd_clocks([bool(traits.rates_hz) for traits in features.descriptions])
    strays = [Skipped(usable[at].name, reason) for at, reason in odd.items()]
    kept = np.delete(np.arange(len(usable)), list(odd))
    skipped = [*dataset.skipped, *features.skipped, *strays]
    return usable[kept], features[kept], given[features.usable][kept], skipped

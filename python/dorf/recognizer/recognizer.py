"""The recogniser that users train, keep and personalise."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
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
from dorf.datasets.failures import none_usable
from dorf.datasets.names import abbreviate, numbered
from dorf.datasets.trial import InMemory
from dorf.errors import DorfError, FlawedRecordingWarning
from dorf.methods import Arrays, Extractor, Method
from dorf.recognizer import labels
from dorf.recognizer.conforming import conformed, load_conformed
from dorf.recognizer.detection.background import for_classifier, with_background
from dorf.recognizer.detection.detector import Course, Detector
from dorf.recognizer.detection.estimate import StreamEstimate
from dorf.recognizer.detection.fitting import calibrated_detector, fit_detector
from dorf.recognizer.detection.streams import Streams
from dorf.recognizer.estimate import Estimate
from dorf.recognizer.estimator import ClassifierEstimator, not_fitted
from dorf.recognizer.input_form import InputForm
from dorf.recognizer.model_file import Facts, forget_files, read_model, write_model
from dorf.recognizer.prediction import SENSITIVITY, Prediction, checked_sensitivity, judge, likeliest
from dorf.recognizer.unlabelled import as_recordings, each_trial

if TYPE_CHECKING:
    from dorf.features import Features

_KEPT_STREAM_BYTES = 300_000_000


class Recognizer(ClassifierEstimator):
    """A classifier of recordings. ``method`` is a name, as in ``dorf evaluate``, or a ``Method``.

    ``X`` is a ``Dataset``, a folder, or captures, paths or (link, subcarrier, time) arrays. A data set brings
    its own labels and people, which ``y`` and ``groups`` replace. A higher ``sensitivity``, from 0 to 1,
    misses fewer gestures and takes more other motion for one; it can be changed after training.
    ``streams=False`` skips learning where actions end in a stream, which takes most of a fit's time and
    changes no prediction for a trial.

    >>> model = Recognizer().fit("recordings")
    >>> model.recognize("wave.pcap").label
    'push-pull'

    The methods whose names end in ``_features`` are the same steps for trials that are already extracted. An
    evaluation calls those, so that all its folds share one extraction.
    """

    classes_: NDArray[Any]
    """The labels, in the order of ``predict_proba``'s columns."""
    method_: Method
    input_: InputForm | None
    """What it was trained on. ``None`` for a model of dorf 0.1, which did not keep that."""
    trial_s_: float | None
    """How long the training trials last. ``None`` if they have no clock."""
    detector_: Detector
    """How it finds its actions in a stream."""
    stream_estimate_: StreamEstimate | None
    """Its hits and false triggers in held-out streams. ``None`` if the method does not learn from streams."""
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
        self,
        method: str | Method = methods.DEFAULT,
        *,
        seed: int = 0,
        sensitivity: float = SENSITIVITY,
        streams: bool = True,
    ) -> None:
        super().__init__(method, seed=seed)
        self.sensitivity = sensitivity
        self.streams = streams

    def fit(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None, *, progress: bool = False
    ) -> Self:
        """Learn the labels. Name the people, so that the model is checked on some that it has not seen."""
        self._new_method()  # A method that cannot run fails before any file is listed.
        return self.fit_streams(as_dataset(X, y, groups), y, Streams(_KEPT_STREAM_BYTES), progress=progress)

    def fit_streams(
        self, dataset: Dataset, y: ArrayLike | None, streams: Streams, *, progress: bool = False
    ) -> Self:
        """``fit``, with streams that several folds share."""
        checked_sensitivity(self.sensitivity)
        if labels.labels_of(dataset, y).dtype.kind == "U":
            dataset, y = with_background(dataset), None
        extractor = self._new_method().for_training(len(dataset))
        kept, features, given, skipped = _labelled(extractor, dataset, y, progress)
        dataset = dataset[kept]
        people, is_learned = numbered(dataset.subjects)[1], for_classifier(dataset)

        def fitted_on(positions: NDArray[np.intp], model: Recognizer | None = None) -> Recognizer:
            at = positions[is_learned[positions]]
            return (model or Recognizer(self.method, seed=self.seed)).fit_features(
                features[at], given[at], people[at]
            )

        fitted_on(np.arange(len(dataset)), self)
        self.skipped_ = skipped
        classes, numbers = self.classes_.tolist(), self.classes_.searchsorted(given[is_learned])
        if (held_out := self.method_.held_out_probabilities) is not None:
            new_people = self.method_.held_out_people
            self.estimate_ = Estimate.of(
                classes, numbers, people[is_learned], held_out, new_people=new_people
            )
        if self.trial_s_:
            self.detector_, self.stream_estimate_ = fit_detector(
                self,
                dataset,
                features,
                streams,
                fitted_on=fitted_on if self.streams else None,
                progress=progress,
            )
            pairs = zip(classes, self.detector_.courses, strict=True)
            if still := [
                str(label) for label, course in pairs if not (course.seconds or labels.is_background(label))
            ]:
                self.notes_.append(
                    f"Hardly any motion shows in {abbreviate(still)}, so dorf live will seldom report that."
                )
        if dataset.simulated:
            self.notes_.append("It was trained on simulated data, which says nothing of real recordings.")
        return self

    def calibrate(self, X: Any, y: ArrayLike | None = None, *, progress: bool = False) -> Self:
        """Learn one user from a few labelled recordings of each gesture. A new label adds a last class.

        >>> model.calibrate("mine").save("mine.dorf")  # The folder holds LABEL/*.
        """
        extractor = self._fitted().without_augmentation()
        dataset = as_dataset(X, y)
        kept, features, given, skipped = _labelled(
            extractor, conformed(dataset, self.input_, cut=True), y, progress
        )
        self.calibrate_features(features, given)
        self.skipped_ = skipped
        if self.trial_s_:
            self.detector_ = calibrated_detector(self, dataset[kept], features)
        return self

    def adapt(self, recordings: Any, *, cut: bool = False, progress: bool = False) -> Self:
        """Learn one user from recordings without labels: a data set, or captures, files or folders.

        Each holds one gesture. They add to those of earlier calls. ``cut`` is as for ``recognize``.

        >>> model.adapt("unlabelled").save("mine.dorf")
        """
        extractor, dataset = self._fitted().without_augmentation(), as_recordings(recordings)

        def features_of(trial: Trial) -> Arrays:  # Not through the cache, which a stream would fill.
            recording, flaw = load_conformed(trial, self.input_, cut=cut)
            if flaw:
                raise DorfError(flaw)
            return extractor.extract(recording)

        title = f"{extractor.name}: features" if progress else ""
        outcomes = list(each_trial(features_of, dataset, progress=title))
        errors = [(trial, outcome) for trial, outcome in outcomes if isinstance(outcome, DorfError)]
        features = [outcome for _, outcome in outcomes if not isinstance(outcome, DorfError)]
        if not features:
            raise none_usable(errors)
        self._adapt(features)
        self.skipped_ = [*dataset.skipped, *(Skipped(trial.name, str(error)) for trial, error in errors)]
        return self

    def unadapt(self) -> Self:
        """Forget all that ``adapt`` learned. Calibration stays."""
        method = deepcopy(self._fitted())
        if self.adapted_:
            method.background = labels.background_of(self.classes_)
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
            (row,), p_values = method.predict_familiar([method.without_augmentation().extract(captures)])
        familiarity = None if p_values is None else float(p_values[0])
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
            detector=self.detector_,
            stream_estimate=self.stream_estimate_,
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
        model.detector_, model.stream_estimate_ = facts.detector, facts.stream_estimate
        return model

    def fit_features(self, features: "Features", y: NDArray[Any], people: NDArray[Any]) -> Self:
        """``fit``, without the estimates and what it learns of streams. No prediction depends on those."""
        forget_files(method := self._new_method())
        classes, numbers = np.unique(y, return_inverse=True)
        labels.checked(classes)
        form = InputForm.from_infos(features.infos, numbers.tolist())
        method.fit(features, numbers, np.unique(people, return_inverse=True)[1])
        self.method_, self.classes_, self.input_ = method, classes, form
        self.trial_s_ = form.lengths[1] if form.rate_hz else None
        self.detector_ = Detector.of([Course()] * len(classes), self.trial_s_)
        self.estimate_, self.stream_estimate_, self.skipped_ = None, None, []
        self.notes_, self.calibrated_, self.adapted_ = list(method.notes), 0, 0
        return self

    def convert_features(
        self, features: "Features", *, cut: bool = False
    ) -> tuple["Features", dict[int, str]]:
        """The features of the same trials in the form of the training trials, as the next three steps need.

        Only the trials that conversion changes are extracted again. Those that the model refuses stay as they
        are, and the second result gives their positions and the reasons.
        """
        from dorf.features import extract_together

        extractor, form, trials = self._fitted().without_augmentation(), self.input_, features.trials
        changed = [
            at for at, info in enumerate(features.infos) if not (form and form.takes_unchanged(info, cut=cut))
        ]
        if not changed:
            return features, {}
        dataset = conformed(Dataset(trials[at] for at in changed), form, cut=cut)
        (converted,) = extract_together([extractor], dataset, prune=False)
        refusals = {changed[at]: str(error) for at, error in converted.errors.items()}
        return features.updated(changed, converted), refusals

    def calibrate_features(self, features: "Features", y: NDArray[Any]) -> Self:
        """``calibrate``, for converted trials."""
        method, classes = deepcopy(self._fitted()), labels.extended(self.classes_, y)
        numbers = labels.class_numbers(classes.tolist(), y.tolist())
        method.background = labels.background_of(classes)
        method.calibrate(features, numbers)
        self.detector_ = self.detector_.updated([Course()] * len(classes))
        self.method_, self.classes_ = method, classes
        self.input_ = self.input_ and self.input_.extended(features.infos, numbers.tolist())
        self.calibrated_ += len(numbers)
        return self

    def adapt_features(self, features: "Features") -> Self:
        """``adapt``, for converted trials. It too leaves out the flawed ones."""
        if sound := features[[not flaw for flaw in self.flaws_in(features)]]:
            self._adapt(sound)
        return self

    def predict_proba_features(self, features: "Features") -> NDArray[np.floating]:
        """``predict_proba``, for converted trials. It checks what the method gives."""
        probabilities = np.asarray(self._fitted().predict_proba(features))
        if probabilities.shape != (shape := (len(features), len(self.classes_))):
            raise DorfError(
                f"predict_proba must give the shape (trial, class) = {shape}, got {probabilities.shape}"
            )
        if not np.isfinite(probabilities).all():
            raise DorfError("predict_proba gave NaN or infinity")
        if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > 0.01:
            raise DorfError(
                "predict_proba must give probabilities: none negative, and each row with a sum of 1"
            )
        return probabilities

    def _adapt(self, features: Sequence[Arrays]) -> None:
        method = deepcopy(self._fitted())  # A copy, so that a failure leaves the model as it was.
        method.background = labels.background_of(self.classes_)
        method.adapt(features)
        self.method_ = method
        self.adapted_ += len(features)

    def admit(self, recording: Recording) -> tuple[Recording, str | None]:
        """A window of a stream in the form of the training trials, and its flaw."""
        return load_conformed(Trial("", {}, InMemory(recording)), self.input_, cut=True)

    def flaws_in(self, features: "Features") -> list[str | None]:
        """For each converted trial, why its label cannot be trusted, if it cannot."""
        return [self.input_.flaw_in(info) if self.input_ else None for info in features.infos]

    def _probabilities(self, X: Any) -> NDArray[np.floating]:
        from dorf.features import extract_features

        method, dataset = self._fitted(), conformed(as_dataset(X), self.input_)
        features = extract_features(method.without_augmentation(), dataset, strict=True)
        flaws = zip(dataset, self.flaws_in(features), strict=True)
        if flawed := [f"{trial.name} ({reason})" for trial, reason in flaws if reason]:
            message = (
                f"the labels of {len(flawed):,} of {len(dataset):,} recordings cannot be trusted: "
                f"{abbreviate(flawed, 3)}. Recognizer.recognize judges each recording"
            )
            warnings.warn(message, FlawedRecordingWarning, stacklevel=3)
        return self.predict_proba_features(features)

    def _fitted(self) -> Method:
        if not hasattr(self, "method_"):
            raise not_fitted("this Recognizer is not fitted yet: call fit, or Recognizer.load")
        return self.method_


def _labelled(
    extractor: Extractor, dataset: Dataset, y: ArrayLike | None, progress: bool
) -> tuple[NDArray[np.intp], "Features", NDArray[Any], list[Skipped]]:
    """The usable trials' positions, features and labels, and the other trials."""
    from dorf.features import extract_features

    given = labels.labels_of(dataset, y)
    features = extract_features(extractor, dataset, progress=progress)
    reasons = features.errors | features.odd_clocks()
    skipped = [*dataset.skipped, *(Skipped(dataset[at].name, str(why)) for at, why in reasons.items())]
    kept = np.delete(np.arange(len(dataset)), list(reasons))
    return kept, features[kept], given[kept], skipped

"""An evaluation from start to end."""

import dataclasses
import platform
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import metadata
from typing import Any, TypeVar

import numpy as np

from dorf import __version__
from dorf._util.checks import check_int
from dorf._util.files import StrPath
from dorf.datasets import Dataset, Skipped, load_dataset
from dorf.datasets.names import abbreviate, in_order
from dorf.datasets.order import check_order_is_known, in_recording_order
from dorf.errors import DorfError
from dorf.evaluation.controls import static_only, static_swapped
from dorf.evaluation.folds import UNTESTED, Predictions, calibrates, cross_validate
from dorf.evaluation.report import CONTROLS, Prediction, Report, Result, Score
from dorf.evaluation.screening import screen, too_choosy
from dorf.evaluation.splits import Positions, Split
from dorf.evaluation.statistics import confusion_matrix
from dorf.features import Features, Store, extract_features, fingerprint, open_store
from dorf.methods import DEFAULT, Method
from dorf.methods.choice import Choice, choose

T = TypeVar("T")


def evaluate(
    data: Dataset | StrPath,
    methods: Choice | Iterable[Choice] = DEFAULT,
    *,
    by: str = "subject",
    calibrate: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    progress: bool = False,
) -> Report:
    """Hold out each value of the field ``by`` in turn, train on the rest, and score each method.

    ``methods`` are names, ``"all"``, or ``Method`` classes or instances; an instance keeps its own seed. With
    ``calibrate``, that many of the held-out person's earliest trials per label adapt the model, and the later
    ones are tested. ``scheduler`` is the address of a Dask scheduler.
    """
    seed = check_int(seed, "seed", 0, 2**32 - 1)
    calibrate = None if calibrate is None else check_int(calibrate, "calibrate", 1, 1_000_000)
    by = by.strip().lower()
    given = data if isinstance(data, Dataset) else load_dataset(data)
    named = given.field(by) != ""
    dataset = given[named]
    if calibrate:
        check_order_is_known(dataset)
        dataset = in_recording_order(dataset)
    Split(dataset, by, calibrate)  # Refuses an impossible split before any work is done.

    run = _Run(*choose(methods, seed), open_store(), progress)
    with _workers(scheduler):
        dataset, features, unusable = run.extract(dataset, by)
        split = Split(dataset, by, calibrate)
        results = run.each(lambda name: run.score(name, features[name], dataset, split, seed))
    run.store.prune()

    unnamed = [Skipped(trial.name, f"its {by} is empty") for trial in given[~named]]
    return Report(
        methods=results,
        not_run=run.not_run,
        data=given.name,
        data_options={name: _plain(value) for name, value in given.options.items()},
        simulated=given.simulated,
        trials=len(dataset),
        classes=split.classes,
        by=by,
        new_people=split.new_people,
        calibrate=calibrate,
        seed=seed,
        skipped=[*given.skipped, *unnamed, *unusable],
        notes=[*given.notes, *_vanished(given[named], dataset, by), *split.notes(), *run.notes],
        versions=_versions(),
    )


@dataclasses.dataclass
class _Run:
    """The methods that are still in the running."""

    methods: dict[str, Method]
    not_run: dict[str, str]
    store: Store
    progress: bool
    notes: list[str] = dataclasses.field(default_factory=list)

    def each(self, step: Callable[[str], T]) -> dict[str, T]:
        """Take a step with each method. One that cannot take it drops out, and the others go on."""
        outcomes, reasons = {}, {}
        for name in self.methods:
            try:
                outcomes[name] = step(name)
            except DorfError as error:
                reasons[name] = str(error)
            except MemoryError:
                reasons[name] = "there is not enough memory for it"
        self._drop(reasons)
        return outcomes

    def extract(self, dataset: Dataset, by: str) -> tuple[Dataset, dict[str, Features], list[Skipped]]:
        """The trials that all methods share, their features, and the trials left out."""
        for name, method in self.methods.items():
            if self.progress and fingerprint(method) != fingerprint(method):
                print(f"{name} cannot resume: the cache cannot see all that it depends on.", file=sys.stderr)
        features = self.each(lambda name: self._features(name, dataset, "features"))
        self._drop(too_choosy(features))
        features = {name: features[name] for name in self.methods}
        keep, skipped = screen(dataset, features, by)
        if keep.sum() < len(dataset) / 2:
            raise DorfError(
                f"most of the data set is unusable ({len(skipped):,} of {len(dataset):,} trials): "
                + "; ".join(f"{path}: {reason}" for path, reason in skipped[:3])
            )
        return dataset[keep], {name: each[keep[each.usable]] for name, each in features.items()}, skipped

    def score(self, name: str, features: Features, dataset: Dataset, split: Split, seed: int) -> Result:
        if split.calibrate:
            result = self._score_calibrated(name, features, dataset, split, seed)
        else:
            result = _result(
                self.methods[name], dataset, split, self._folds(name, split, features, {}, "folds")
            )
        if self.progress and len(self.methods) > 1:  # The table may be an hour away.
            print(f"{name}: {result.mean:.1%}", file=sys.stderr)
        return result

    def _score_calibrated(
        self, name: str, features: Features, dataset: Dataset, split: Split, seed: int
    ) -> Result:
        method = self.methods[name]
        swapped = {}
        with suppress(DorfError):
            altered = static_swapped(dataset, split, seed)
            swapped["static_swapped"] = self._features(name, altered, "swapped control")
        predictions = self._folds(name, split, features, swapped, "folds")
        try:
            still = self._features(name, static_only(dataset, seed), "static control")
            predictions["static_only"] = self._folds(name, split, still, {}, "static folds")["real"]
        except DorfError as error:
            self.notes.append(f"{name} could not run on the static channel alone: {error}")
        if not calibrates(method):
            self.notes.append(f"{name} has no calibration step, so it was trained again with those trials.")
        result = _result(method, dataset, split, predictions)
        for key, title in CONTROLS.items():
            tested = result.controls[key].trials if key in result.controls else 0
            if tested < result.trials:
                self.notes.append(f"{name}, {title}: only {tested:,} of {result.trials:,} were tested.")
        return result

    def _features(self, name: str, dataset: Dataset, task: str) -> Features:
        description = f"{name}: {task}" if self.progress else False
        return extract_features(self.methods[name], dataset, progress=description, prune=False)

    def _folds(
        self, name: str, split: Split, features: Features, other_tests: dict[str, Features], task: str
    ) -> Predictions:
        return cross_validate(
            self.methods[name],
            split,
            features,
            other_tests,
            store=self.store,
            description=f"{name}: {task}",
            progress=self.progress,
        )

    def _drop(self, reasons: dict[str, str]) -> None:
        self.not_run |= reasons
        self.methods = {name: method for name, method in self.methods.items() if name not in reasons}
        if not self.methods:
            whom = {reason: name for name, reason in self.not_run.items()}
            same = len(whom) == 1 and len(self.not_run) > 1
            raise DorfError("; ".join(why if same else f"{name}: {why}" for why, name in whom.items()))


def _workers(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    from dorf._jobs.cluster import on_cluster

    return on_cluster(scheduler)


def _result(method: Method, dataset: Dataset, split: Split, predictions: Predictions) -> Result:
    predicted, confidence = predictions["real"]["label"], predictions["real"]["confidence"].tolist()
    tested = np.flatnonzero(predicted != UNTESTED)
    controls = {key: _score(split, predictions[key]["label"]) for key in CONTROLS if key in predictions}
    score = _score(split, predicted)
    return Result(
        score.folds,
        score.trials,
        confusion=confusion_matrix(split.labels[tested], predicted[tested], len(split.classes)),
        predictions=[
            Prediction(
                trial.name,
                trial.fields[split.by],
                trial.fields["label"],
                split.classes[predicted[at]],
                confidence[at],
            )
            for at, trial in zip(tested, dataset[tested], strict=True)
        ],
        settings={f.name: _plain(getattr(method, f.name)) for f in dataclasses.fields(method) if f.init},
        reconstruction=method.reconstruction,
        controls={key: control for key, control in controls.items() if control.trials},
    )


def _score(split: Split, predicted: Positions) -> Score:
    tested = {fold.name: fold.test[predicted[fold.test] != UNTESTED] for fold in split.folds()}
    folds = {
        name: float(np.mean(predicted[at] == split.labels[at])) for name, at in tested.items() if len(at)
    }
    return Score(folds, sum(map(len, tested.values())))


def _plain(setting: Any) -> Any:
    """A setting as JSON can hold it."""
    is_plain = setting is None or isinstance(setting, bool | int | str)
    return setting if is_plain or (isinstance(setting, float) and np.isfinite(setting)) else repr(setting)


def _vanished(given: Dataset, kept: Dataset, by: str) -> list[str]:
    lost = {name: in_order(set(given.field(name)) - set(kept.field(name))) for name in (by, "label")}
    return [
        f"No usable trial is left of {name} {abbreviate(values)}." for name, values in lost.items() if values
    ]


def _versions() -> dict[str, str]:
    versions = {"dorf": __version__, "python": platform.python_version()}
    for package in ("numpy", "scipy", "scikit-learn", "torch"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions

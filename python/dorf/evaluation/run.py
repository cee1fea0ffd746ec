"""An evaluation from start to end."""

import platform
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import metadata
from typing import NamedTuple

import numpy as np

from dorf._core import __version__
from dorf._util.checks import check_int
from dorf._util.files import StrPath
from dorf._util.types import Indices
from dorf.datasets import Dataset, Skipped, load_dataset
from dorf.datasets.names import abbreviate, in_order, numbered
from dorf.datasets.order import check_order_is_known, recording_order
from dorf.errors import DorfError
from dorf.evaluation.benchmark import Benchmark
from dorf.evaluation.privacy import anonymised
from dorf.evaluation.protocols import CrossDataset, HoldOut, InOrder, PredefinedSplit, Protocol
from dorf.evaluation.report import Report
from dorf.evaluation.scoring import plain, shortcuts_of
from dorf.evaluation.screening import copied_trials, refused_trials
from dorf.evaluation.splits import Split
from dorf.evaluation.survey import Survey, unlike
from dorf.features import Features
from dorf.methods import DEFAULT
from dorf.methods.choice import Choice
from dorf.recognizer.detection.background import with_background

_MOST_VALUES = 100
_EXAMPLES = 40
_SIDE = "side of the split"


class _Screened(NamedTuple):
    kept: Indices
    skipped: list[Skipped]
    overlaps: Indices
    """As positions among the kept trials."""


def evaluate(
    data: Dataset | StrPath,
    methods: Choice | Iterable[Choice] = DEFAULT,
    *,
    by: str | Sequence[str] | Protocol | None = None,
    folds: int | None = None,
    test: Dataset | StrPath | None = None,
    calibrate: int | Iterable[int] | None = None,
    adapt: bool = False,
    stream: bool = False,
    seed: int | Iterable[int] = 0,
    scheduler: str | None = None,
    progress: bool = False,
) -> Report:
    """Hold out each person in turn, train on the others, and score each method.

    A data set whose field ``split`` names ``train`` and ``test`` is split by that instead.

    Args:
        methods: Names, ``"all"``, or ``Method`` classes or instances. An instance keeps its own seed.
        by: Another field to hold out, several to hold out at once, or a ``Protocol``.
        folds: Split each person's own trials into this many blocks of time. With ``by``, group its values.
        test: Train on all of ``data``, and test on this data set.
        calibrate: The held-out person's earliest trials per label that the model learns. Several numbers give
            a learning curve.
        adapt: Adapt on half of the held-out person's trials without their labels, and score the other half.
        stream: Also score events. Marked recordings are played as they are, and pre-cut trials are joined.
        seed: With several, each score is the mean over them.
        scheduler: The address of a Dask scheduler.

    >>> report = evaluate("recordings", ["dorf", "cmap"], seed=[0, 1])
    >>> report.save("table.tex")
    """
    seeds = _numbers(seed, "seed", 0, 2**32 - 1)
    sizes = () if calibrate is None else tuple(sorted(_numbers(calibrate, "calibrate", 1, 1_000_000)))
    protocol = _protocol(by, folds, has_test=test is not None)
    if sizes and isinstance(protocol, InOrder):
        raise DorfError("calibration is for a person who was not trained on, so it does not go with folds")
    if stream and (adapt or len(seeds) > 1):
        raise DorfError("streams are scored with one seed, and without adapting")
    trained = _loaded(data, allow_one_person=isinstance(protocol, InOrder))
    tested = None if test is None else _loaded(test)
    given = trained if tested is None else _sides(trained, tested)
    # With one label, the unmarked time is all that it can be told from.
    given = with_background(given, unmarked=stream and len(set(given.labels)) == 1)
    names_no_other = tested is None and folds is None and by in (None, "split", ["split"])
    if names_no_other and PredefinedSplit.applies_to(given):
        protocol = PredefinedSplit()
    listed, unnamed = _named(given, (*protocol.fields, "label"))
    listed, unused = _in_use(listed, protocol) if isinstance(protocol, PredefinedSplit) else (listed, [])
    if sizes:
        check_order_is_known(listed)
        listed = listed[recording_order(listed)]
    planned = Split(listed, protocol, sizes)  # Refuses an impossible split before any work is done.

    benchmark = Benchmark(methods, seeds, adapt=adapt, stream=stream, progress=progress)
    with _workers(scheduler):
        survey, features = benchmark.extract(listed, planned)
        kept, unusable, overlaps = _screen(listed, survey, features, protocol)
        # The one renumbering: from here on, a position counts only the trials that are scored.
        dataset, survey = listed[kept], survey[kept]
        features = {name: each[kept] for name, each in features.items()}
        split = Split(dataset, protocol, sizes, overlaps)
        results = benchmark.score(dataset, split, features)

    notes = [*given.notes, *_vanished(listed, dataset, protocol.fields), *split.notes()]
    if isinstance(protocol, HoldOut):
        notes += _confounded(dataset, split, protocol.fields)
    has_test_set = isinstance(protocol, CrossDataset | PredefinedSplit)
    if has_test_set and (
        differences := unlike(survey.settings(split.tested), survey.settings(split.folds[0].train))
    ):
        notes.append(f"The test trials have {', '.join(differences)}.")
    report = Report(
        methods=results,
        not_run=benchmark.not_run,
        shortcuts=shortcuts_of(survey.static, survey.properties, split),
        data=trained.name,
        test=None if tested is None else tested.name,
        data_options={name: plain(value) for name, value in given.options.items()},
        simulated=given.simulated,
        trials=len(dataset),
        classes=split.classes,
        protocol=type(protocol).__name__,
        statement=protocol.statement(split.new_people),
        by="dataset" if tested is not None else ",".join(protocol.fields) or "recording order",
        unit=split.unit,
        new_people=split.new_people,
        calibrate=list(sizes) if len(sizes) > 1 else max(sizes, default=None),
        adapt=bool(adapt),
        seed=list(seeds) if len(seeds) > 1 else seeds[0],
        skipped=[*given.skipped, *unnamed, *unused, *unusable],
        notes=notes + benchmark.notes,
        versions=_versions(),
        examples=_examples(dataset, split),
    )
    return anonymised(report, given)


def _numbers(values: int | Iterable[int], name: str, least: int, most: int) -> tuple[int, ...]:
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    numbers = tuple(dict.fromkeys(check_int(value, name, least, most) for value in listed))
    if not 1 <= len(numbers) <= _MOST_VALUES:
        raise DorfError(f"{name} takes 1 to {_MOST_VALUES} numbers, got {len(numbers):,}")
    return numbers


def _protocol(by: str | Sequence[str] | Protocol | None, folds: int | None, *, has_test: bool) -> Protocol:
    if has_test:
        if by is not None or folds is not None:
            raise DorfError("a data set to test on is a split of its own, so it takes neither by nor folds")
        return CrossDataset("test", _SIDE)
    if isinstance(by, Protocol):
        if folds is not None:
            raise DorfError(f"{by} sets its own folds")
        return by
    if by is None:
        return HoldOut() if folds is None else InOrder(folds)
    return HoldOut(by, folds)


def _loaded(data: Dataset | StrPath, *, allow_one_person: bool = False) -> Dataset:
    return data if isinstance(data, Dataset) else load_dataset(data, allow_one_person=allow_one_person)


def _sides(trained: Dataset, tested: Dataset) -> Dataset:
    return trained.join(tested).with_fields(**{_SIDE: ["training"] * len(trained) + ["test"] * len(tested)})


def _named(dataset: Dataset, fields: tuple[str, ...]) -> tuple[Dataset, list[Skipped]]:
    """The trials that have a value of each field, and the others."""
    lacking = {at: name for name in fields for at in np.flatnonzero(dataset.field(name) == "").tolist()}
    skipped = [Skipped(dataset[at].name, f"its {name} is empty") for at, name in sorted(lacking.items())]
    return dataset[np.delete(np.arange(len(dataset)), list(lacking))], skipped


def _in_use(dataset: Dataset, protocol: PredefinedSplit) -> tuple[Dataset, list[Skipped]]:
    """The trials that train or are tested, and the others, such as those for validation."""
    is_used = np.isin(np.arange(len(dataset)), np.concatenate(protocol.partitions(dataset)[0]))
    reason = "its split is neither train nor test"
    return dataset[is_used], [Skipped(trial.name, reason) for trial in dataset[~is_used]]


def _screen(dataset: Dataset, survey: Survey, features: dict[str, Features], protocol: Protocol) -> _Screened:
    """The trials that every method can use and no split can leak."""
    reasons = refused_trials({"the survey": survey.features}) | refused_trials(features)
    reasons = survey.features.odd_clocks() | reasons
    copies = survey.copies()
    usable = ([at for at in group if at not in reasons] for group in copies.groups)
    reasons |= copied_trials(dataset, list(usable), survey.column("frames"), protocol.fields)
    skipped = [Skipped(dataset[position].name, reason) for position, reason in sorted(reasons.items())]
    kept = np.delete(np.arange(len(dataset)), list(reasons))
    if len(kept) < len(dataset) / 2:
        raise DorfError(
            f"most of the data set is unusable ({len(skipped):,} of {len(dataset):,} trials): "
            + "; ".join(f"{path}: {reason}" for path, reason in skipped[:3])
        )
    overlaps = copies.overlaps[np.isin(copies.overlaps, kept).all(axis=1)]
    return _Screened(kept, skipped, np.searchsorted(kept, overlaps))


def _workers(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    from dorf._jobs.cluster import on_cluster

    return on_cluster(scheduler)


def _examples(dataset: Dataset, split: Split) -> Dataset:
    members = (np.flatnonzero(split.labels == label) for label in range(len(split.classes)))
    return dataset[np.concatenate([each[:: -(-len(each) // _EXAMPLES)] for each in members])]


def _vanished(given: Dataset, kept: Dataset, fields: tuple[str, ...]) -> list[str]:
    lost = {name: in_order(set(given.field(name)) - set(kept.field(name))) for name in (*fields, "label")}
    return [
        f"No usable trial is left of {name} {abbreviate(values)}." for name, values in lost.items() if values
    ]


def _confounded(dataset: Dataset, split: Split, fields: tuple[str, ...]) -> list[str]:
    """A note on other fields that change whenever the held-out one does, such as each person's own room."""
    names = []
    for name in set(dataset.field_names) - {*fields, "subject", "label", "trial"}:
        values, numbers = numbered(np.array([trial.fields.get(name, "") for trial in dataset]))
        # A field with a value for nearly every trial, such as a time stamp, names no condition.
        if "" not in values and 2 * len(values) <= len(dataset) and split.keeps_apart(numbers):
            names.append(name)
    return [
        f"Each held-out {split.unit} also has a new {name}, so the effects of the two cannot be told apart."
        for name in sorted(names)
    ]


def _versions() -> dict[str, str]:
    versions = {"dorf": __version__, "python": platform.python_version()}
    for package in ("numpy", "scipy", "scikit-learn", "torch"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions

"""Opening whatever the user has as a data set."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dorf._util.checks import check_positive
from dorf._util.files import StrPath
from dorf.capture import Capture, checked_carrier
from dorf.datasets import uthamo
from dorf.datasets.agreement import read_alike
from dorf.datasets.dataset import Dataset
from dorf.datasets.folder import DEFAULT_PATTERN, default_pattern, list_folder
from dorf.datasets.listing import assemble
from dorf.datasets.manifest import list_manifest
from dorf.datasets.roles import layout_hints
from dorf.datasets.simulated import are_marked_simulated
from dorf.datasets.trial import Trial
from dorf.errors import DorfError
from dorf.reading.files import check_options


def load_dataset(
    source: StrPath,
    pattern: str | None = None,
    *,
    allow_one_person: bool = False,
    access_points: uthamo.Wanted = None,
    orientation: uthamo.Wanted = None,
    simulated: bool = False,
    **read_options: Any,
) -> Dataset:
    """List the trials of a folder, a CSV manifest or UTHAMO's pickle. They are read when they are used.

    ``pattern`` says where the fields are in the paths below a folder; the default is ``{subject}/{label}/*``.
    Folders named ``train`` and ``test`` become the field ``split``.
    With ``allow_one_person`` and no pattern, a folder may also be laid out as ``{label}/*``.
    ``access_points`` and ``orientation`` choose from UTHAMO: a number, several, or ``"all"``. Other keywords,
    such as ``rate_hz``, ``carrier_hz`` and ``transmitter``, go to ``dorf.read``.

    >>> data = load_dataset("recordings", "{subject}/{label}/{trial}.npz")
    >>> ana = data[data.subjects == "ana"]
    """
    (dataset,) = load_datasets(
        [source],
        [pattern],
        allow_one_person=allow_one_person,
        access_points=access_points,
        orientation=orientation,
        **read_options,
    )
    dataset.simulated = dataset.simulated or simulated
    return dataset


def load_datasets(
    sources: Sequence[StrPath], patterns: Sequence[str | None] = (), **options: Any
) -> list[Dataset]:
    """Data sets that will be used together, and so are read alike.

    ``patterns`` has one for each source, or one for all folders. The options are those of ``load_dataset``.
    """
    if len(patterns) not in (0, 1, len(sources)):
        raise DorfError(
            f"give one pattern, or one for each of the {len(sources)} data sets; got {len(patterns)}"
        )
    if len(patterns) != len(sources):
        patterns = [patterns[0] if patterns and Path(source).is_dir() else None for source in sources]
    datasets = [_listed(*pair, **options) for pair in zip(sources, patterns, strict=True)]
    parts, notes = read_alike([list(dataset) for dataset in datasets])
    for dataset, part in zip(datasets, parts, strict=True):
        dataset.simulated = are_marked_simulated(part)
    return [dataset.with_trials(part, notes) for dataset, part in zip(datasets, parts, strict=True)]


def _listed(
    source: StrPath,
    pattern: str | None,
    *,
    allow_one_person: bool = False,
    access_points: uthamo.Wanted = None,
    orientation: uthamo.Wanted = None,
    **read_options: Any,
) -> Dataset:
    if not isinstance(source, str | os.PathLike):
        raise DorfError(
            f"expected the path of a folder, a manifest or UTHAMO's pickle, got {type(source).__name__}; "
            f"arrays become a data set through dorf.Dataset.from_arrays(csi, labels, subjects)"
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise DorfError(f"there is no folder or file {path}")
    if pattern is not None and not path.is_dir():
        raise DorfError(f"a pattern is for a folder, but {path} is a file")
    is_guessed = not pattern and path.is_dir()
    if is_guessed:
        pattern = default_pattern(path, allow_one_person=allow_one_person)
    check_options(read_options)  # A misspelt keyword fails now, not at the first read.
    options = {name: value for name, value in read_options.items() if value is not None}
    carrier_hz = checked_carrier(options.get("carrier_hz"))
    if "rate_hz" in options:
        options["rate_hz"] = check_positive(options["rate_hz"], "the rate")
    if path.is_file() and path.suffix.lower() in uthamo.SUFFIXES:
        if unused := options.keys() - {"carrier_hz", "rate_hz"}:
            raise DorfError(f"{', '.join(sorted(unused))} does not apply to UTHAMO's pickle")
        dataset = uthamo.load_uthamo(path, access_points, orientation, carrier_hz, options.get("rate_hz"))
    elif access_points is not None or orientation is not None:
        raise DorfError(
            f"access points and an orientation are chosen from UTHAMO's pickle, but {path} is none"
        )
    else:
        listing = list_folder(path, pattern) if pattern else list_manifest(path)
        dataset = assemble(path, *listing, options)
    if is_guessed and pattern == DEFAULT_PATTERN:
        dataset.notes += tuple(layout_hints(dataset.subjects, dataset.labels))
    dataset.options = {"pattern": pattern, **options} if path.is_dir() else options
    return dataset


def as_dataset(X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Dataset:
    """A data set, a folder, or one or many captures, paths, trials or arrays, as a ``Dataset``.

    ``y`` and ``groups`` replace the labels and the subjects.
    """
    if isinstance(X, Dataset):
        dataset = X
    elif isinstance(X, str | os.PathLike) and Path(X).is_dir():
        dataset = load_dataset(X, allow_one_person=True)
    elif isinstance(X, Capture | Trial | str | os.PathLike):
        dataset = Dataset.from_captures([X])
    elif isinstance(X, np.ndarray) and X.dtype.kind not in "OU":
        dataset = Dataset.from_arrays(X)
    elif np.iterable(X):
        items = list(X)
        are_arrays = bool(items) and isinstance(items[0], np.ndarray)
        dataset = Dataset.from_arrays(items) if are_arrays else Dataset.from_captures(items, y)
    else:
        raise DorfError(f"expected a data set, captures, paths or arrays, got {type(X).__name__}")
    return dataset if y is None and groups is None else dataset.with_fields(label=y, subject=groups)

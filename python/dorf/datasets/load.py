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
from dorf.datasets.listing import Listed, assemble
from dorf.datasets.manifest import is_manifest, list_manifest
from dorf.datasets.roles import layout_hints
from dorf.datasets.runs import Places, cut_into_runs, has_frame_labels, places_of
from dorf.datasets.simulated import are_marked_simulated
from dorf.datasets.trial import Skipped, Trial
from dorf.errors import DorfError
from dorf.reading.files import check_options

_UNUSED_LABELS = (
    "The recordings seem to have a label for each frame, but each file is read as one trial. To cut them by "
    "those labels, give a command a --pattern without {label}, or give frame_labels=True in Python."
)


def load_dataset(
    source: StrPath,
    pattern: str | None = None,
    *,
    allow_one_person: bool = False,
    access_points: uthamo.Wanted = None,
    orientation: uthamo.Wanted = None,
    simulated: bool = False,
    frame_labels: bool | str | int | None = None,
    **read_options: Any,
) -> Dataset:
    """List the trials of a folder, a CSV manifest or UTHAMO's pickle. They are read when they are used.

    ``pattern`` says where the fields are in the paths below a folder; the default is ``{subject}/{label}/*``.
    Folders named ``train`` and ``test`` become the field ``split``.
    With ``allow_one_person`` and no pattern, a folder may also be laid out as ``{label}/*``.
    With ``frame_labels``, the labels come from each frame: from a file beside the recording, from a column
    with a usual name, or from the column that it names.
    ``access_points`` and ``orientation`` choose from UTHAMO: a number, several, or ``"all"``. Other keywords,
    such as ``rate_hz``, ``carrier_hz`` and ``transmitter``, go to ``dorf.read``.

    >>> data = load_dataset("recordings", "{subject}/{label}/{trial}.npz")
    >>> ana = data[data.subjects == "ana"]
    """
    if frame_labels is None and pattern and not allow_one_person:
        frame_labels = False  # The caller may need no labels, and expect whole files.
    (dataset,) = load_datasets(
        [source],
        [pattern],
        allow_one_person=allow_one_person,
        access_points=access_points,
        orientation=orientation,
        frame_labels=frame_labels,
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
    listed = [_listed(*pair, **options) for pair in zip(sources, patterns, strict=True)]
    parts, notes = read_alike([list(dataset) for dataset, _ in listed])
    datasets = []
    for (dataset, places), part in zip(listed, parts, strict=True):
        dataset.simulated = are_marked_simulated(part)
        agreed = dataset.with_trials(part, notes)
        datasets.append(cut_into_runs(agreed, places) if places else agreed)
    return datasets


def _listed(
    source: StrPath,
    pattern: str | None,
    *,
    allow_one_person: bool = False,
    access_points: uthamo.Wanted = None,
    orientation: uthamo.Wanted = None,
    frame_labels: bool | str | int | None = None,
    **read_options: Any,
) -> tuple[Dataset, Places]:
    """The whole files or marks of a source, and where its frames' labels are if those are to be used."""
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
    places: Places = {}
    if path.is_file() and path.suffix.lower() in uthamo.SUFFIXES:
        if unused := options.keys() - {"carrier_hz", "rate_hz"}:
            raise DorfError(f"{', '.join(sorted(unused))} does not apply to UTHAMO's pickle")
        dataset = uthamo.load_uthamo(path, access_points, orientation, carrier_hz, options.get("rate_hz"))
    elif access_points is not None or orientation is not None:
        raise DorfError(
            f"access points and an orientation are chosen from UTHAMO's pickle, but {path} is none"
        )
    else:
        dataset, places = _of_files(path, pattern, frame_labels, options)
    if is_guessed and pattern == DEFAULT_PATTERN:
        dataset.notes += tuple(layout_hints(dataset.subjects, dataset.labels))
    dataset.options = {"pattern": pattern, **options} if path.is_dir() else options
    return dataset, places


def _of_files(
    path: Path, pattern: str | None, frame_labels: bool | str | int | None, options: dict[str, Any]
) -> tuple[Dataset, Places]:
    skipped: list[Skipped] = []
    column = None if isinstance(frame_labels, bool | None) else str(frame_labels)
    if pattern:
        files, skipped = list_folder(path, pattern)
    elif (column or has_frame_labels([str(path)])) and not is_manifest(path):
        files = [Listed(path.name, str(path.absolute()), {})]
    else:
        files, skipped = list_manifest(path)
    paths, has_label = [file.path for file in files], "label" in files[0].fields
    if any(file.span for file in files):
        return assemble(path, files, skipped, options), {}
    is_wanted = not has_label and (not pattern or (frame_labels is None and has_frame_labels(paths)))
    if not (frame_labels or is_wanted):
        dataset = assemble(path, files, skipped, options)
        if has_frame_labels(paths, fewest=2):
            dataset.notes += (_UNUSED_LABELS,)
        return dataset, {}
    places = places_of(files, column)
    label_files = {place.name for place in places.values() if isinstance(place, Path)}
    skipped = [entry for entry in skipped if Path(entry.path).name not in label_files]
    return assemble(path, [file for file in files if file.path in places], skipped, options), places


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

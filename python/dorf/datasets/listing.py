"""From a list of files and their fields to a data set: receivers joined, names unified, trials in order."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dorf._util.files import StrPath
from dorf._util.sorting import natural
from dorf.datasets.dataset import Dataset, unify_spellings
from dorf.datasets.marks import Marked, Span, mark_name
from dorf.datasets.names import abbreviate
from dorf.datasets.order import recording_order, sitting_order
from dorf.datasets.roles import is_split, split_role
from dorf.datasets.trial import Files, Skipped, Trial
from dorf.errors import DorfError

_RECEIVER = re.compile(r"(.*)\.rx([0-9]+)(?:\.\w+){0,2}", re.IGNORECASE | re.DOTALL)
"""How ``dorf record`` names the files of several receivers: 001.rx1.csv and 001.rx2.pcap."""


class Listed(NamedTuple):
    """One file of a folder or a manifest, or one mark in such a file."""

    name: str
    path: str
    fields: dict[str, str]
    wildcards: str = ""
    """What else tells its trial from others with the same fields."""
    span: Span | None = None
    marks: tuple[Span, ...] = ()
    origin: str = ""
    """These three are for ``Marked``."""
    labels: str | Path | None = None
    """The column or the file that a manifest names for the labels of its frames."""


def assemble(
    origin: Path, files: list[Listed], skipped: list[Skipped], options: Mapping[str, Any]
) -> Dataset:
    """The data set of ``files``, which ``dorf.read`` will open with ``options``."""
    files, renamed = _without_false_subjects(files)
    trials, notes = unify_spellings([Trial(f.name, f.fields, Files((f.path,), options)) for f in files])
    files = [file._replace(fields=dict(trial.fields)) for file, trial in zip(files, trials, strict=True)]
    # Where a field holds the ".rx1" of a name, it tells the files apart, and they stay trials of their own.
    groups = _by_trial(files) if "receiver" in files[0].fields else _by_name(files)
    notes += _incomplete(groups)
    groups.sort(key=lambda group: (natural(name := _name(group)), name, group[0].span or ()))
    dataset = Dataset(
        _joined(groups, options), skipped=sorted(skipped), notes=renamed + notes, name=str(origin)
    )
    # Marks stay in their order in time, so that a pass over the trials reads each recording once.
    return dataset[sitting_order(dataset) if any(file.span for file in files) else recording_order(dataset)]


def files_by_recording(paths: Iterable[StrPath]) -> list[tuple[Path, ...]]:
    """The files of each recording: those named like ``001.rx1.csv`` and ``001.rx2.csv`` are together."""
    groups = _by_name([Listed(os.fspath(path), os.fspath(path), {}) for path in paths])
    return [tuple(Path(file.path) for file in group) for group in groups]


def _without_false_subjects(files: list[Listed]) -> tuple[list[Listed], list[str]]:
    """Subjects named train and test are no people, so they become the field ``split``, with a note."""
    subjects = {file.fields.get("subject", "") for file in files}
    are_split = 2 * sum(bool(split_role(file.fields.get("subject", ""))) for file in files) > len(files)
    if "split" in files[0].fields or not (are_split and is_split(subjects)):
        return files, []
    renamed = [
        file._replace(fields={"split" if name == "subject" else name: v for name, v in file.fields.items()})
        for file in files
    ]
    return renamed, [f"The subjects {abbreviate(sorted(subjects))} are read as a split, and not as people."]


def _by_name(files: list[Listed]) -> list[list[Listed]]:
    """Group the files whose fields agree, and whose names differ only from their receiver's number on."""
    groups: dict[object, list[Listed]] = defaultdict(list)
    for position, file in enumerate(files):
        match = _RECEIVER.fullmatch(file.name)
        groups[(match[1], file.span, *file.fields.values()) if match else position].append(file)
    return [sorted(group, key=lambda file: natural(file.name)) for group in groups.values()]


def _by_trial(files: list[Listed]) -> list[list[Listed]]:
    """Group the files that differ in nothing but their receiver."""
    groups: dict[object, dict[str, Listed]] = defaultdict(dict)
    for file in files:
        shared = (file.wildcards, file.span, *(v for name, v in file.fields.items() if name != "receiver"))
        first = groups[shared].setdefault(file.fields["receiver"], file)
        if first is not file:
            raise DorfError(
                f"{first.name!r} and {file.name!r} have the same receiver and the same other fields, so "
                f"the files of a trial cannot be joined. Tell trials apart with a field named trial"
            )
    if len(groups) == len(files) and len({file.fields["receiver"] for file in files}) > 1:
        raise DorfError(
            "the field receiver joins the files of one trial, but no two files agree in everything else. "
            "If each file is a trial of its own, give that field another name"
        )
    return [[group[receiver] for receiver in sorted(group, key=natural)] for group in groups.values()]


def _name(group: list[Listed]) -> str:
    return " + ".join(file.name for file in group)


def _joined(groups: list[list[Listed]], options: Mapping[str, Any]) -> Iterator[Trial]:
    marks_in = {file.path: file.marks for group in groups for file in group}

    @cache
    def marks(paths: tuple[str, ...]) -> tuple[Span, ...]:
        return tuple(sorted({span for path in paths for span in marks_in[path]}))

    for group in groups:
        fields = {name: value for name, value in group[0].fields.items() if name != "receiver"}
        files = Files(tuple(file.path for file in group), options)
        if span := group[0].span:
            source = Marked(files, *span, marks(files.paths), group[0].origin)
            yield Trial(mark_name(_name(group), span), fields, source)
        else:
            yield Trial(_name(group), fields, files)


def _incomplete(groups: list[list[Listed]]) -> list[str]:
    usual = Counter(map(len, groups)).most_common(1)[0][0]
    short = sorted(group[0].name for group in groups if len(group) < usual)
    return [f"Trials with fewer than the usual {usual} receivers: {abbreviate(short)}."] if short else []

"""From a list of files and their fields to a data set: receivers joined, names unified, trials in order."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dorf.datasets.dataset import Dataset, unify_spellings
from dorf.datasets.names import abbreviate, natural
from dorf.datasets.order import in_recording_order
from dorf.datasets.trial import Files, Skipped, Trial
from dorf.errors import DorfError


class Listed(NamedTuple):
    """One file of a folder or a manifest."""

    name: str
    path: str
    fields: dict[str, str]
    wildcards: str = ""
    """What else tells its trial from others with the same fields."""


def assemble(
    origin: Path, files: list[Listed], skipped: list[Skipped], options: Mapping[str, Any]
) -> Dataset:
    """The data set of ``files``, which ``dorf.read`` will open with ``options``."""
    trials, notes = unify_spellings([Trial(f.name, f.fields, Files((f.path,), options)) for f in files])
    if "receiver" in files[0].fields:
        unified = [
            file._replace(fields=dict(trial.fields)) for file, trial in zip(files, trials, strict=True)
        ]
        groups = _by_trial(unified)
        trials = [_joined(group, options) for group in groups]
        notes += _incomplete(groups)
    trials.sort(key=lambda trial: (natural(trial.name), trial.name))
    return in_recording_order(Dataset(trials, skipped=sorted(skipped), notes=notes, name=str(origin)))


def _by_trial(files: list[Listed]) -> list[list[Listed]]:
    """Group the files that differ in nothing but their receiver."""
    groups: dict[tuple[str, ...], dict[str, Listed]] = defaultdict(dict)
    for file in files:
        shared = (file.wildcards, *(value for name, value in file.fields.items() if name != "receiver"))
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


def _joined(group: list[Listed], options: Mapping[str, Any]) -> Trial:
    fields = {name: value for name, value in group[0].fields.items() if name != "receiver"}
    source = Files(tuple(file.path for file in group), options)
    return Trial(" + ".join(file.name for file in group), fields, source)


def _incomplete(groups: list[list[Listed]]) -> list[str]:
    usual = Counter(map(len, groups)).most_common(1)[0][0]
    short = sorted(group[0].name for group in groups if len(group) < usual)
    return [f"Trials with fewer than the usual {usual} receivers: {abbreviate(short)}."] if short else []

"""Trials that a person should look at before they are trained on."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dorf import fast
from dorf._util.files import StrPath
from dorf._util.types import Arrays, Indices
from dorf.capture import Recording
from dorf.datasets import Dataset, load_dataset
from dorf.datasets.names import numbered
from dorf.errors import DorfError
from dorf.evaluation.screening import copied_trials, refused_trials
from dorf.evaluation.survey import SETTINGS, Survey, SurveyExtractor, unlike
from dorf.evaluation.wrong_labels import other_labels
from dorf.features import Features, extract_together
from dorf.methods import DEFAULT
from dorf.methods.choice import create_method

_CERTAIN, _LIKELY, _POSSIBLE = 1.0, 0.9, 0.2
"""What findings are ranked by. They are on the scale of the margins from ``other_labels``."""
_LEAST_MARGIN = 0.25
_LEAST_PEERS = 3
_SHORT = 0.6
"""A trial is cut short below this share of the median length."""
_GAPPY = 0.2
"""A trial is reported if gaps take this share of its duration."""
_STILL_DB = 10.0
"""A still trial lies this far below the median motion, and at less than half its height above the noise."""


class Suspect(NamedTuple):
    """A trial, and what seems wrong with it."""

    path: str
    reason: str


class _Finding(NamedTuple):
    position: int
    weight: float
    reason: str


@dataclass
class _MotionExtractor(SurveyExtractor):
    """Adds how far the strongest motion rises above the noise."""

    def extract(self, recording: Recording) -> Arrays:
        motion_db = np.nan
        with suppress(DorfError):  # The method says why.
            (spectrogram,) = fast.spectrogram([recording], signed=False, top_hz=25, bins=16, static_s=0.25)
            motion_db = 10 * np.log10(np.percentile(spectrogram.power[0].mean(axis=0), 95) + 1e-9)
        return {**super().extract(recording), "motion_db": np.array(motion_db)}


def check(data: Dataset | StrPath, *, progress: bool = False) -> list[Suspect]:
    """The suspect trials of a data set, the most suspect first.

    A trial may be unusable, a copy, from another radio, cut short, full of gaps, without motion, or like the
    trials of another label. Each is judged beside the same person's other trials.

    >>> for path, reason in dorf.check("recordings"):
    ...     print(path, reason)
    """
    dataset = data if isinstance(data, Dataset) else load_dataset(data, allow_one_person=True)
    classes, labels = numbered(dataset.labels)
    people = numbered(dataset.subjects)[1]
    method = create_method(DEFAULT).without_augmentation()
    inspected, features = extract_together([_MotionExtractor(), method], dataset, progress=progress)
    survey = Survey(inspected.checked())
    misfits = [*_copies(dataset, survey), *_foreign(survey, people)]
    findings = [*misfits, *_damaged(survey, people, labels), *_still(inspected, people, labels)]
    refusals = refused_trials({DEFAULT: features.checked()})
    findings += [_Finding(position, _CERTAIN, f"unusable: {why}") for position, why in refusals.items()]
    judged = np.setdiff1d(
        np.flatnonzero(features.usable), [each.position for each in misfits if each.weight >= _LIKELY]
    )
    rivals, margins = other_labels(
        lambda at: method.feature_vector(features[judged[at]]), labels[judged], people[judged]
    )
    findings += [
        _Finding(position, min(margin, _LIKELY), f"probably another label: it looks like {classes[rival]}")
        for position, rival, margin in zip(judged.tolist(), rivals, margins, strict=True)
        if margin >= _LEAST_MARGIN
    ]
    return _ranked(dataset, findings)


def _ranked(dataset: Dataset, findings: list[_Finding]) -> list[Suspect]:
    reasons = defaultdict(list)
    for position, _, reason in sorted(findings, key=lambda finding: (-finding.weight, finding.position)):
        reasons[position].append(reason)
    return [Suspect(dataset[position].name, "; ".join(each)) for position, each in reasons.items()]


def _copies(dataset: Dataset, survey: Survey) -> Iterator[_Finding]:
    copies = survey.copies()
    for position, reason in copied_trials(dataset, copies.groups, survey.column("frames"), ()).items():
        yield _Finding(position, _CERTAIN, f"a copy: {reason}")
    names = np.stack([dataset.subjects, dataset.labels], axis=1)
    pairs = copies.overlaps[(names[copies.overlaps[:, 0]] != names[copies.overlaps[:, 1]]).any(axis=1)]
    for one, other in dict([*pairs.tolist(), *pairs[:, ::-1].tolist()]).items():
        yield _Finding(one, _LIKELY, f"partly a copy: it shares frames with {dataset[other].name}")


def _foreign(survey: Survey, people: Indices) -> Iterator[_Finding]:
    """Trials that were recorded unlike most of their person's."""
    has_clock = ~np.isnan(survey.column("seconds"))
    for members, peers in _groups(np.flatnonzero(survey.features.usable), people):
        common, mostly_timed = survey.settings(peers), has_clock[peers].mean() >= 0.5
        for position in members.tolist():
            own = {name: float(survey.column(name)[position]) for name in SETTINGS}
            differences = unlike(own, common)
            if has_clock[position] != mostly_timed:
                differences.append("a clock" if has_clock[position] else "no clock")
            if differences:
                # A link that drops to one stream now and then is ordinary for Wi-Fi.
                is_ordinary = len(differences) == 1 and own["links"] != common["links"]
                reason = f"another radio or setting: {', '.join(differences)}"
                yield _Finding(position, _POSSIBLE if is_ordinary else _LIKELY, reason)


def _damaged(survey: Survey, people: Indices, labels: Indices) -> Iterator[_Finding]:
    seconds, lost = survey.column("seconds"), np.nan_to_num(survey.column("lost_s"))
    is_timed = ~np.isnan(seconds)
    frames = survey.column("frames")
    for kind, lengths, unit in (
        (is_timed, seconds, "{:.1f} s"),
        (~is_timed, frames, "{:.0f} frames"),
    ):
        for members, peers in _groups(np.flatnonzero(kind & survey.features.usable), people, labels):
            median = np.median(lengths[peers])
            for position in members[lengths[members] < _SHORT * median].tolist():
                own = lengths[position]
                reason = f"cut short: {unit.format(own)}, where {unit.format(median)} is usual"
                yield _Finding(position, _LIKELY * (1 - own / median), reason)
    for position in np.flatnonzero(lost > _GAPPY * seconds).tolist():
        reason = f"gaps: {lost[position]:.1f} of its {seconds[position]:.1f} s are lost"
        yield _Finding(position, _LIKELY * lost[position] / seconds[position], reason)


def _still(inspected: Features, people: Indices, labels: Indices) -> Iterator[_Finding]:
    """Trials at the noise floor, of a label whose other trials move."""
    motion_db = np.full(len(people), np.nan)
    motion_db[inspected.usable] = [trial["motion_db"] for trial in inspected[inspected.usable]]
    for members, peers in _groups(np.flatnonzero(~np.isnan(motion_db)), people, labels):
        median = np.median(motion_db[peers])
        for position in members[motion_db[members] < min(median / 2, median - _STILL_DB)].tolist():
            own = max(0, motion_db[position])
            reason = f"no motion: {own:.0f} dB above the noise, where {median:.0f} dB is usual"
            yield _Finding(position, _LIKELY * (1 - own / max(median, _STILL_DB)), reason)


def _groups(positions: Indices, *keys: Indices) -> Iterator[tuple[Indices, Indices]]:
    """The positions that agree in all ``keys``, and their peers: themselves, or if few, a wider group."""
    groups = defaultdict(list)
    for position in positions.tolist():
        groups[tuple(key[position] for key in keys)].append(position)
    for members in map(np.array, groups.values()):
        if len(members) >= _LEAST_PEERS:
            yield members, members
        else:
            agree = [key[positions] == key[members[0]] for key in keys[1:]]
            yield members, positions[np.all(agree, axis=0)] if agree else positions

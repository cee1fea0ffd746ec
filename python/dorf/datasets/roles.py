"""What the names of folders and fields stand for: a split, a person, an activity or a setting."""

import re
from collections.abc import Iterable

from dorf.datasets.names import abbreviate, in_order

TRAIN, TEST, VALIDATION = "train", "test", "validation"

_SPLIT_WORDS = {
    TRAIN: {"train", "training", "trainset"},
    TEST: {"test", "testing", "testset"},
    VALIDATION: {"val", "valid", "validation", "dev"},
}
_PERSON = re.compile(r"(user|subject|subj|sub|person|participant|volunteer|p|s|u)[\W_]*[0-9]+", re.IGNORECASE)
_SETTING = re.compile(
    r"(room|env|environment|location|position|height|distance|day|session|take)[\W_]*[0-9]+", re.IGNORECASE
)
_ACTIVITY = re.compile(
    r"(walk|run|jump|fall|sit|stand|squat|wave|waving|push|pull|swipe|circle|clap|kick|empty|still|background)"
    r"(.?ing)?(up|down)?|gesture|activity|action"
)
_CLEAR_LEAD = 0.3
"""A third of the names must suggest a layout, so that one person called Run causes no hint."""


def split_role(name: str) -> str | None:
    """``TRAIN``, ``TEST`` or ``VALIDATION`` for a name such as ``Training`` or ``test_amp``."""
    return next((role for role, words in _SPLIT_WORDS.items() if words & _words(name)), None)


def is_split(names: Iterable[str]) -> bool:
    """Whether one of these names stands for training, and another for testing or validation."""
    roles = [split_role(name) for name in set(names)]
    return roles.count(TRAIN) == 1 and (TEST in roles or VALIDATION in roles)


def layout_hints(subjects: Iterable[str], labels: Iterable[str]) -> list[str]:
    """A note if the names in a folder that was read as ``PERSON/LABEL/*`` suggest another layout."""
    subjects, labels = in_order(subjects), in_order(labels)
    if is_split(labels):
        options = "--pattern '{label}/{split}/*'"
    elif _person_score(labels) > _person_score(subjects) + _CLEAR_LEAD:
        options = "--pattern '{label}/{subject}/*'"
    elif (setting := _SETTING.fullmatch(subjects[0])) and all(map(_SETTING.fullmatch, subjects)):
        field = setting[1].lower()
        options = f"--pattern '{{{field}}}/{{label}}/*', and evaluate with --by {field}"
    else:
        return []
    return [
        f"The folders were read as the people {abbreviate(subjects, 3)} and the labels "
        f"{abbreviate(labels, 3)}. If that is wrong, give {options}."
    ]


def _person_score(names: list[str]) -> float:
    """The share of names like ``user3``, less the share of names like ``walking``."""
    people = sum(bool(_PERSON.fullmatch(name)) for name in names)
    activities = sum(any(map(_ACTIVITY.fullmatch, _words(name))) for name in names)
    return (people - activities) / len(names)


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_0-9]+", name.lower()))

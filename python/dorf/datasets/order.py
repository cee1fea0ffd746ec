"""The order in which trials were recorded."""

import re
from functools import cache

import numpy as np

from dorf._util.sorting import natural
from dorf._util.types import Indices
from dorf.datasets.dataset import Dataset
from dorf.errors import DorfError

_SITTINGS = ("date", "day", "session")
_SORTS_BY_TIME = re.compile(r"\D*[0-9]+\D*|\D*[0-9]{4}.*")


def recording_order(dataset: Dataset) -> Indices:
    """Positions: each person's trials of each label together, from the earliest on. Ties keep their order."""
    return _sorted(_keys(dataset, ["subject", "label", *_sittings(dataset), "trial"]))


def sitting_order(dataset: Dataset) -> Indices:
    """Positions: each person's trials of each sitting together. Ties keep their order."""
    return _sorted(_keys(dataset, ["subject", *_SITTINGS]))


def check_order_is_known(dataset: Dataset) -> None:
    """Refuse dates such as 01/02/2024, if the order rests on them."""
    for name in [name for name in _sittings(dataset) if name != "session"]:
        values = sorted(set(dataset.field(name).tolist()) - {""})
        unclear = [value for value in values if not _SORTS_BY_TIME.fullmatch(value)]
        if unclear and len(values) > 1:
            raise DorfError(
                f"the earliest trials cannot be told from the {name} {unclear[0]!r}. Write it as a number "
                f"or as 2024-01-31, or number all of a person's trials in a field named trial"
            )


def _sittings(dataset: Dataset) -> list[str]:
    """The fields that come before the trial number, unless that never starts again."""
    names = dataset.field_names
    sittings = [name for name in _SITTINGS if name in names]
    if (
        sittings
        and "trial" in names
        and len(set(_keys(dataset, ["subject", "label", "trial"]))) == len(dataset)
    ):
        return []
    return sittings


def _sorted(keys: list[tuple[str, ...]]) -> Indices:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def _keys(dataset: Dataset, names: list[str]) -> list[tuple[str, ...]]:
    key = cache(natural)
    return [tuple([key(trial.fields.get(name, "")) for name in names]) for trial in dataset]

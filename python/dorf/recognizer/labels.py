"""Matching labels to a model's classes, however they are spelled or typed."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf.datasets import Dataset
from dorf.datasets.dataset import MAX_CLASSES
from dorf.datasets.names import abbreviate, canonical_name
from dorf.errors import DorfError

BACKGROUND = "background"
"""The label of everyday motion. It is learned like a gesture, but it is never ``familiar``."""

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")
_TRUTH = {"false": "0", "true": "1"}


def is_background(label: object) -> bool:
    return _spelling(label) == BACKGROUND


def background_of(classes: NDArray[Any]) -> int | None:
    """The place of the background among ``classes``."""
    return next((number for number, label in enumerate(classes.tolist()) if is_background(label)), None)


def labels_of(dataset: Dataset, y: ArrayLike | None) -> NDArray[Any]:
    """Each trial's label. Those that ``y`` gives as numbers stay numbers."""
    if "label" not in dataset.field_names:
        raise DorfError("the trials have no labels: pass y, or name {label} in the pattern")
    given = np.array(np.asarray([] if y is None else y).tolist())
    return given if given.size and given.dtype.kind in "biuf" else dataset.labels


def class_numbers(classes: Sequence[Any], labels: Sequence[Any]) -> NDArray[np.intp]:
    """Each label's place among ``classes``, or -1. ``01`` and ``1.0`` match ``1``, if they are no class."""
    by_value = {_value(label): number for number, label in enumerate(classes)}
    by_spelling = {_spelling(label): number for number, label in enumerate(classes)}
    found = {
        label: by_spelling.get(_spelling(label), by_value.get(_value(label), -1)) for label in set(labels)
    }
    return np.array([found[label] for label in labels], np.intp)


def extended(classes: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """``classes``, and after them the labels that match none. Numbers stay numbers if the new ones can."""
    distinct = np.unique(labels).tolist()
    numbers = class_numbers(classes.tolist(), distinct)
    added = [label for label, number in zip(distinct, numbers, strict=True) if number < 0]
    values = [value for value in map(_value, added) if isinstance(value, Decimal)]
    if classes.dtype.kind in "biuf" and len(values) == len(added):
        added = [int(value) if value == int(value) else float(value) for value in values]
    return checked(np.array([*classes.tolist(), *added]))


def checked(classes: NDArray[Any]) -> NDArray[Any]:
    """``classes``, if a model can tell that many apart."""
    if not 2 <= len(classes) <= MAX_CLASSES:
        hint = (
            f". For one gesture, add everyday motion under the label {BACKGROUND}"
            if len(classes) == 1
            else ""
        )
        raise DorfError(
            f"a model tells 2 to {MAX_CLASSES:,} labels apart, but the usable trials have {len(classes):,}: "
            f"{abbreviate(map(str, classes))}{hint}"
        )
    return classes


def _spelling(label: object) -> str:
    return canonical_name("label", str(label))


def _value(label: object) -> Decimal | str:
    text = _spelling(label)
    text = _TRUTH.get(text, text)
    return Decimal(text) if _NUMBER.fullmatch(text) else text

"""Comparing and ordering the names that people type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dorf._util.sorting import natural
from dorf._util.types import Indices

_LEADING_ZEROS = re.compile(r"(?<![0-9.,])0+(?=[0-9])")


def in_order(names: Iterable[str]) -> list[str]:
    """The distinct names, with numbers in numeric order."""
    return sorted({str(name) for name in names}, key=lambda name: (natural(name), name))


def numbered(values: NDArray[np.str_]) -> tuple[list[str], Indices]:
    """The distinct names in order, and each value's place among them."""
    names = in_order(set(values.tolist()))
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array([numbers[value] for value in values.tolist()], np.intp)


def respellings(field: str, values: Iterable[str]) -> dict[str, str]:
    """Map each rarer spelling of a name to its commonest.

    Left apart, ``Ana`` would be trained on while ``ana`` is held out.
    """
    chosen: dict[str, str] = {}
    changes = {}
    for value, _ in sorted(Counter(values).items(), key=lambda item: (-item[1], item[0])):
        spelling = chosen.setdefault(canonical_name(field, value), " ".join(value.split()))
        if spelling != value:
            changes[value] = spelling
    return changes


def canonical_name(field: str, value: str) -> str:
    """What all spellings of one name share."""
    text = "".join(unicodedata.normalize("NFKC", value).split())
    if field != "label":
        return _LEADING_ZEROS.sub("", text.casefold())
    # Letters drawn in the air are a common task, and there "a" is not "A".
    return text if len(text) == 1 else text.casefold()


def abbreviate(names: Iterable[str], most: int = 5) -> str:
    """The first few names, for a message."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest

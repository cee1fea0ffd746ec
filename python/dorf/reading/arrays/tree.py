"""A file's arrays under dotted names, however its groups, structs and cells nest them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf.errors import DorfError

MOST_VARIABLES = 10_000
DEEPEST = 8
_NUMERIC = "iufc"


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    kind: str
    """NumPy's letter for the type of its values."""
    load: Callable[[], NDArray[Any]]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Variable":
        return cls(array.shape, array.dtype.kind, lambda: array)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.kind in _NUMERIC


Variables = Mapping[str, Variable]


def check_count(count: int) -> None:
    if count > MOST_VARIABLES:
        raise DorfError(
            f"it holds more than the limit of {MOST_VARIABLES:,} arrays; save one recording to a file"
        )


def flattened(content: Mapping[str, Any]) -> dict[str, Variable]:
    """The arrays in nested structs and cells, under dotted names."""
    variables: dict[str, Variable] = {}

    def add(name: str, value: Any, depth: int) -> None:
        check_count(len(variables))
        if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.hasobject):
            value = _stacked(value if isinstance(value, list) else value.ravel().tolist())
        if isinstance(value, Variable) and value.kind == "V":
            value = _fields(value.load())
        if isinstance(value, Variable):
            variables[name] = value
        elif isinstance(value, Mapping) and depth < DEEPEST:
            for field, item in value.items():
                add(f"{name}.{field}".removeprefix("."), item, depth + 1)
        elif isinstance(value, np.ndarray | np.number | int | float):
            variables[name] = Variable.of(np.asarray(value))

    add("", content, 0)
    return variables


def _fields(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The fields of a structured array. Those whose names differ only in a number become one matrix."""
    families = defaultdict(list)
    for name in records.dtype.names or ():
        families[re.sub(r"[-_]*\d+", "", name), records.dtype[name]].append(name)
    fields = {names[0]: records[names[0]] for names in families.values() if len(names) == 1}
    joined = {stem or "array": names for (stem, _), names in families.items() if len(names) > 1}
    return fields | {stem: np.stack([records[name] for name in names], 1) for stem, names in joined.items()}


def _stacked(items: Sequence[Any]) -> Any:
    """A cell or a struct for each frame, as arrays over the frames of the commonest shape."""

    def shape_of(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.number | int | float | complex):
            return (
                None if np.asarray(item).dtype.kind not in _NUMERIC or not np.size(item) else np.shape(item)
            )
        fields = item if isinstance(item, Mapping) else {}
        arrays = [
            (np.size(value), name, shape) for name, value in fields.items() if (shape := shape_of(value))
        ]
        return max(arrays)[1:] if arrays else None

    # SciPy leaves the structs in cells of two dimensions as objects.
    items = [vars(item) if hasattr(item, "_fieldnames") else item for item in items]
    shapes = list(map(shape_of, items))
    counts = Counter(shape for shape in shapes if shape is not None)
    if not counts:
        return None
    commonest = counts.most_common(1)[0][0]
    kept = [item for item, shape in zip(items, shapes, strict=True) if shape == commonest]
    if not isinstance(kept[0], Mapping):
        return np.array(kept)
    return {name: [item.get(name) for item in kept] for name in kept[0] if not name.startswith("_")}

"""The numeric arrays in a file, by name. Their size is checked before anything is unpacked."""

import math
import struct
import threading
import tokenize
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dorf.errors import DorfError
from dorf.reading.arrays import mat_elements
from dorf.reading.limits import check_unpacked

MOST_VARIABLES = 10_000
_DEEPEST = 8
_NUMERIC = "iufc"
# NumPy parses headers with the ast module, which is not thread-safe in some releases of Python 3.11 and 3.12.
_PARSING = threading.Lock()
# The libraries raise whatever a damaged field happens to cause.
_DAMAGE = (
    ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError,
    UnboundLocalError, ValueError, struct.error, tokenize.TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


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


@contextmanager
def opened(file: IO[bytes], format: str, packed: int) -> Iterator[Variables]:
    """The variables of a ``file`` that took ``packed`` bytes on disk. They load inside the block only."""
    try:
        with _OPENERS[format](file, packed) as variables:
            yield variables
    except DorfError:
        raise
    except _DAMAGE as error:
        raise DorfError(f"it is a damaged {format} file: {error}") from None


def _check_count(count: int) -> None:
    if count > MOST_VARIABLES:
        raise DorfError(
            f"it holds more than the limit of {MOST_VARIABLES:,} arrays; save one recording to a file"
        )


def _npy_variable(open_stream: Callable[[], IO[bytes]], name: str, size: int, packed: int) -> Variable:
    """One array, whose header is checked against its ``size``: NumPy allocates what the header claims."""
    npy = np.lib.format
    with _PARSING:
        stream = open_stream()
        is_first = npy.read_magic(stream) == (1, 0)
        shape, is_fortran, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            stream
        )
    start = stream.tell()

    def load() -> NDArray[Any]:
        if not 0 <= math.prod(shape) * dtype.itemsize <= size - start:
            raise ValueError(f"{name} claims the shape {shape} but has {size:,} bytes")
        check_unpacked(size, packed)
        stream = open_stream()
        stream.seek(start)
        array = np.empty(math.prod(shape), dtype)
        view = array.view(np.uint8).data
        for first in range(0, len(view), 1 << 20):
            view[first : first + (1 << 20)] = stream.read(min(1 << 20, len(view) - first))
        # A zip archive checks its sum at the end.
        stream.read(1)
        return array.reshape(shape, order="F" if is_fortran else "C")

    return Variable(shape, "O" if dtype.hasobject else dtype.kind, load)


@contextmanager
def _npy(file: IO[bytes], packed: int) -> Iterator[Variables]:
    def rewound() -> IO[bytes]:
        file.seek(0)
        return file

    yield {"array": _npy_variable(rewound, "it", file.seek(0, 2), packed)}


@contextmanager
def _npz(file: IO[bytes], packed: int) -> Iterator[Variables]:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        _check_count(len(members))
        yield {
            name: _npy_variable(partial(archive.open, member), name, member.file_size, packed)
            for name, member in members.items()
            if member.filename.endswith(".npy")
        }


@contextmanager
def _mat(file: IO[bytes], packed: int) -> Iterator[Variables]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with warnings.catch_warnings(action="ignore"):
            content = loadmat(mat_elements.checked(file, packed), simplify_cells=True)
    except MatReadError as error:
        raise ValueError(error) from None
    yield _flattened({name: value for name, value in content.items() if not name.startswith("__")})


def _flattened(content: Mapping[str, Any]) -> dict[str, Variable]:
    """The arrays in nested structs and cells, under dotted names."""
    variables: dict[str, Variable] = {}

    def add(name: str, value: Any, depth: int) -> None:
        _check_count(len(variables))
        if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.hasobject):
            value = _stacked(value if isinstance(value, list) else value.ravel().tolist())
        if isinstance(value, Variable):
            variables[name] = value
        elif isinstance(value, Mapping) and depth < _DEEPEST:
            for field, item in value.items():
                add(f"{name}.{field}".removeprefix("."), item, depth + 1)
        elif isinstance(value, np.ndarray | np.number | int | float):
            variables[name] = Variable.of(np.asarray(value))

    add("", content, 0)
    return variables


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


@contextmanager
def _hdf5(file: IO[bytes], packed: int) -> Iterator[Variables]:
    import h5py

    is_matlab = file.seek(0) == 0 and file.read(6) == b"MATLAB"
    unpacked = 0

    def values(dataset: Any) -> NDArray[Any]:
        nonlocal unpacked
        # Each visit counts for something, so that references in a ring come to an end.
        unpacked += max(dataset.nbytes, math.prod(dataset.chunks or ()) * dataset.dtype.itemsize, 64)
        check_unpacked(unpacked, packed)
        if dataset.external or dataset.is_virtual:
            raise DorfError(f"{dataset.name} is stored in other files, which are never opened")
        array = np.asarray(dataset[()])
        if array.dtype.names == ("real", "imag"):
            parts, array = array, np.empty(array.shape, np.result_type(array.dtype["real"], np.complex64))
            array.real, array.imag = parts["real"], parts["imag"]
        return array.T.squeeze() if is_matlab else array

    def variable(dataset: Any) -> Variable:
        shape = tuple(length for length in dataset.shape[::-1] if length != 1) if is_matlab else dataset.shape
        kind = "c" if dataset.dtype.names == ("real", "imag") else dataset.dtype.kind
        return Variable(
            shape, "U" if dataset.attrs.get("MATLAB_class") == b"char" else kind, partial(values, dataset)
        )

    visits = 0

    def content(node: Any, depth: int, is_cell: bool) -> Any:
        nonlocal visits
        visits += 1
        # An object takes a few hundred bytes of the file, unless many links lead to it.
        if depth > _DEEPEST or visits > max(MOST_VARIABLES, packed // 16):
            raise DorfError(f"its groups lead in a ring, or lie over {_DEEPEST} deep")
        if isinstance(node, h5py.Group):
            _check_count(len(node))
            names = [
                name
                for name in node
                if name[0] != "#" and isinstance(node.get(name, getlink=True), h5py.HardLink)
            ]
            return _numbers_in(node.attrs) | {name: content(node[name], depth + 1, is_cell) for name in names}
        if not isinstance(node, h5py.Dataset) or node.shape is None or "MATLAB_empty" in node.attrs:
            return None
        if is_matlab and h5py.check_ref_dtype(node.dtype):
            return [content(root[cell], depth + 1, True) for cell in values(node).ravel()]
        if is_cell:
            return values(node)
        attributes.update(_numbers_in(node.attrs))
        return variable(node)

    attributes: dict[str, Any] = {}
    with h5py.File(file, "r") as root:
        tree = content(root, 0, False)
        yield _flattened(attributes | tree)


def _numbers_in(attributes: Any) -> dict[str, Any]:
    """The single numbers among HDF5 attributes, such as a rate."""
    described = (
        (name, attributes.get_id(name)) for name in attributes if not name.startswith(("MATLAB", "H5"))
    )
    return {
        name: attributes[name]
        for name, about in described
        if about.shape in ((), (1,)) and about.dtype.kind in "iuf"
    }


_OPENERS = {"npy": _npy, "npz": _npz, "mat": _mat, "mat 7.3": _hdf5, "hdf5": _hdf5}

"""The numeric arrays in a file, by name. Their size is checked before anything is unpacked."""

import math
import struct
import threading
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dorf.errors import DorfError
from dorf.reading.arrays import hdf5, mat_elements
from dorf.reading.arrays.tree import Variable, Variables, check_count, flattened
from dorf.reading.limits import check_unpacked

# NumPy parses headers with the ast module, which is not thread-safe in some releases of Python 3.11 and 3.12.
_PARSING = threading.Lock()
# The libraries raise whatever a damaged field happens to cause.
_DAMAGE = (
    ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError,
    UnboundLocalError, ValueError, struct.error, tokenize.TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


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

    yield flattened({"array": _npy_variable(rewound, "it", file.seek(0, 2), packed)})


@contextmanager
def _npz(file: IO[bytes], packed: int) -> Iterator[Variables]:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        check_count(len(members))
        yield flattened(
            {
                name: _npy_variable(partial(archive.open, member), name, member.file_size, packed)
                for name, member in members.items()
                if member.filename.endswith(".npy")
            }
        )


@contextmanager
def _mat(file: IO[bytes], packed: int) -> Iterator[Variables]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with warnings.catch_warnings(action="ignore"):
            content = loadmat(mat_elements.checked(file, packed), simplify_cells=True)
    except MatReadError as error:
        raise ValueError(error) from None
    yield flattened({name: value for name, value in content.items() if not name.startswith("__")})


_OPENERS = {"npy": _npy, "npz": _npz, "mat": _mat, "mat 7.3": hdf5.opened, "hdf5": hdf5.opened}

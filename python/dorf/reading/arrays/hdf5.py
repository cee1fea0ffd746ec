"""The arrays in an HDF5 file, which a MATLAB 7.3 file is too."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dorf.errors import DorfError
from dorf.reading.arrays.tree import DEEPEST, MOST_VARIABLES, Variable, Variables, check_count, flattened
from dorf.reading.limits import check_unpacked


@contextmanager
def opened(file: IO[bytes], packed: int) -> Iterator[Variables]:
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
        creation = dataset.id.get_create_plist()
        for code, _, _, name in map(creation.get_filter, range(creation.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise DorfError(
                    f"{dataset.name} is compressed with {name.decode(errors='replace') or code}, which "
                    "needs a plugin: import hdf5plugin before reading it, or save it again with gzip"
                )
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
        if depth > DEEPEST or visits > max(MOST_VARIABLES, packed // 16):
            raise DorfError(f"its groups lead in a ring, or lie over {DEEPEST} deep")
        if isinstance(node, h5py.Group):
            check_count(len(node))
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
        attributes.update(
            {
                f"{node.name[1:].replace('/', '.')}.{name}": number
                for name, number in _numbers_in(node.attrs).items()
            }
        )
        return variable(node)

    attributes: dict[str, Any] = {}
    with h5py.File(file, "r") as root:
        tree = content(root, 0, False)
        yield flattened(attributes | tree)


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

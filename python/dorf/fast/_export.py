"""The npz file of ``dorf extract``. docs/reference.md describes it."""

import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from dorf._core import __version__
from dorf._util.files import atomic_write
from dorf.errors import DorfError
from dorf.fast._input import check_size, flat
from dorf.fast.extract import Motion
from dorf.fast.sphere import project_sphere

FORMAT_VERSION = 1
_BLOCK_VALUES = 2**20


def export(
    path: Path,
    files: Sequence[Path],
    motions: Iterable[Motion],
    settings: Mapping[str, Any],
    *,
    with_field: bool,
) -> None:
    """Write each file's motion, holding one at a time. With several, names start with the file's number."""
    _check_destination(path)
    with atomic_write(path) as output, zipfile.ZipFile(output, "w") as archive:

        def member(name: str) -> IO[bytes]:
            return archive.open(f"{name}.npy", "w", force_zip64=True)

        def write(prefix: str, values: Mapping[str, Any]) -> None:
            for name, value in values.items():
                with member(prefix + name) as stream:
                    np.save(stream, np.nan if value is None else value, allow_pickle=False)

        write("", {"format_version": FORMAT_VERSION, "dorf_version": __version__})
        write("", {"settings": json.dumps(settings), "files": [str(file) for file in files]})
        for number, motion in enumerate(motions):
            prefix = f"{number}/" if len(files) > 1 else ""
            write(prefix, vars(motion))
            if with_field:
                with member(f"{prefix}field") as stream:
                    _write_field(stream, motion)


def _check_destination(path: Path) -> None:
    """An export must not destroy a recording, such as the first match of ``-o *.pcap``."""
    if not (path.is_file() and path.stat().st_size):
        return
    names = []
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if "format_version.npy" not in names and (path.suffix.lower() != ".npz" or "csi.npy" in names):
        raise DorfError(f"{path} exists and is no export, so it will not be replaced")


def _write_field(stream: IO[bytes], motion: Motion) -> None:
    """Block by block, since a long capture's field may not fit in memory."""
    shape = (*motion.velocity.shape[:-1], motion.grid, 2 * motion.grid)
    check_size(shape, "the field, which --no-field leaves out,")
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    velocity, steps = flat(motion.velocity, 1), _BLOCK_VALUES // (2 * motion.grid**2)
    for start in range(0, len(velocity), steps):
        stream.write(project_sphere(velocity[start : start + steps], grid=motion.grid).data.cast("B"))

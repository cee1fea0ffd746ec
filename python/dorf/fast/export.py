"""The npz file of ``dorf extract``. docs/reference.md describes it."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from dorf._core import __version__
from dorf._util.digests import zip_comment
from dorf._util.file_kinds import EXPORT
from dorf._util.files import guarded_write
from dorf.fast._arrays import check_size, flat
from dorf.fast.extract import Motion
from dorf.fast.sphere import project_sphere

FORMAT_VERSION = 1
_BLOCK_VALUES = 2**20


def write_export(
    path: Path, motions: Iterator[tuple[Path, Motion]], settings: Mapping[str, Any], *, with_field: bool
) -> None:
    """Write each file's motion as it comes. With several, names start with the file's number."""
    first_two = list(islice(motions, 2))
    with guarded_write(path, EXPORT) as output, zipfile.ZipFile(output, "w") as archive:

        def member(name: str) -> IO[bytes]:
            return archive.open(f"{name}.npy", "w", force_zip64=True)

        def write(prefix: str, values: Mapping[str, Any]) -> None:
            for name, value in values.items():
                with member(prefix + name) as stream:
                    np.save(stream, np.nan if value is None else value, allow_pickle=False)

        write("", {"format_version": FORMAT_VERSION, "dorf_version": __version__})
        files = []
        for number, (file, motion) in enumerate(chain(first_two, motions)):
            files.append(str(file))
            prefix = f"{number}/" if len(first_two) > 1 else ""
            write(prefix, vars(motion))
            if with_field:
                with member(f"{prefix}field") as stream:
                    _write_field(stream, motion)
        write("", {"settings": json.dumps(settings), "files": files})
        archive.comment = zip_comment(archive)


def _write_field(stream: IO[bytes], motion: Motion) -> None:
    """Block by block, since a long capture's field may not fit in memory."""
    shape = (*motion.velocity.shape[:-1], motion.grid, 2 * motion.grid)
    check_size(shape, "the field, which --no-field leaves out,")
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    velocity, steps = flat(motion.velocity, 1), _BLOCK_VALUES // (2 * motion.grid**2)
    for start in range(0, len(velocity), steps):
        stream.write(project_sphere(velocity[start : start + steps], grid=motion.grid).data.cast("B"))

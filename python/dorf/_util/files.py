"""Writing files so that a full disk or an interrupt leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath, *, sync: bool = True) -> Iterator[BinaryIO]:
    """Open a hidden file beside ``path``, and rename it to ``path`` once the block has ended well.

    Without ``sync`` that is much faster, but a power cut may leave the file short.
    """
    if Path(path).exists() and not Path(path).is_file():
        # Renaming would replace a pipe or a device, in place of writing to it.
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".dorf-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):
                shutil.copymode(target, draft)
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise

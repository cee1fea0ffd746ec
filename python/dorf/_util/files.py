"""Writing files so that nobody's file is lost, and a full disk or a signal leaves the old one whole."""

import io
import os
import shutil
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from dorf._util.file_kinds import RECORDING, Kind
from dorf.errors import DorfError

StrPath = str | os.PathLike[str]

_drafts: dict[Path, int] = {}
"""The files being written, each with its process: a forked child must leave its parent's alone."""
_is_overwriting = ContextVar("overwriting", default=False)


@contextmanager
def overwriting() -> Iterator[None]:
    """In this block, dorf also replaces its own files that were edited, calibrated or adapted since.

    Recordings and other programs' files are still never replaced.

    >>> with dorf.overwriting():
    ...     model.save("mine.dorf")
    """
    token = _is_overwriting.set(True)
    try:
        yield
    finally:
        _is_overwriting.reset(token)


def check_destination(path: StrPath, kind: Kind) -> None:
    """Refuse a path that ``guarded_write`` would refuse. Call it before long work.

    Links are followed. What may be replaced is an empty file, or one that dorf wrote as this ``kind`` and
    that holds no work of the user's.
    """
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        status = None
    if status and (stat.S_ISFIFO(status.st_mode) or stat.S_ISCHR(status.st_mode)):
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise DorfError(f"there is no folder {target.parent} for the {kind.name}")
    if target.is_dir():
        raise DorfError(f"{path} is a folder; name a file for the {kind.name}")
    if status and not (target.is_file() and (status.st_size == 0 or _is_ours(target, kind))):
        what = "" if kind is RECORDING else f" and is no {kind.name} that dorf wrote"
        raise DorfError(f"{path} exists{what}, so it will not be replaced; choose another name")
    if status and not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise DorfError(f"{path} is read-only, so it will not be replaced; choose another name")
    if status and status.st_size and not _is_overwriting.get():
        with target.open("rb") as file:
            if work := kind.user_work(file):
                raise DorfError(
                    f"{path} {work}, so it will not be replaced; choose another name, or give --overwrite "
                    "(in Python, use dorf.overwriting)"
                )
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise DorfError(f"the folder {target.parent} is read-only, so the {kind.name} cannot go there")


@contextmanager
def guarded_write(path: StrPath, kind: Kind) -> Iterator[BinaryIO]:
    """Open a file that the user named. It is written whole or not at all, and never over another kind.

    The block writes to a hidden file beside ``path``, which is renamed once the block has ended well.
    """
    with _replacing(path, kind) as file:
        if kind.comment:
            content = io.BytesIO()
            yield content
            file.write(kind.comment.added_to(content.getvalue()))
        else:
            yield file


@contextmanager
def _replacing(path: StrPath, kind: Kind) -> Iterator[BinaryIO]:
    check_destination(path, kind)
    if Path(path).exists() and not Path(path).is_file():
        # Renaming would replace a pipe or a device, in place of writing to it.
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".dorf-{os.urandom(6).hex()}.part")
    _drafts[draft] = os.getpid()
    try:
        with _no_drafts_after_termination():
            with draft.open("xb") as file:
                with suppress(OSError):
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            check_destination(path, kind)  # Something else may have taken the name meanwhile.
            draft.replace(target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        del _drafts[draft]


def remove_drafts() -> None:
    """Delete what any thread is still writing. For a process that is about to end without unwinding."""
    for draft, process in _drafts.copy().items():
        if process == os.getpid():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def _no_drafts_after_termination() -> Iterator[None]:
    """SIGTERM in this block ends the process only after ``remove_drafts``. A program's handler stays."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def terminate(number: int, frame: object) -> None:
        remove_drafts()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _is_ours(path: Path, kind: Kind) -> bool:
    with path.open("rb") as file:
        return kind.is_ours(file)

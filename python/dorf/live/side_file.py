"""The file beside a model in which ``dorf live --adapt`` keeps the adapted model."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from dorf._util.file_kinds import MODEL
from dorf._util.files import check_destination
from dorf.datasets.trial import file_digest
from dorf.errors import DorfError
from dorf.recognizer import Recognizer

_LOCK_TIMEOUT_S = 10


class SideFile:
    """It is named after the original's content, so a model that was trained again gets a new one."""

    def __init__(self, original: Path) -> None:
        self.path = original.with_name(f"{original.stem}.adapted-{file_digest(original)[:8]}.dorf")
        self.damage: str | None = None
        """Why the last ``read`` failed."""
        self._mode = stat.S_IMODE(original.stat().st_mode) | stat.S_IWUSR

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other programs from writing the file between a ``read`` and a ``write``."""
        from filelock import FileLock

        with FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=_LOCK_TIMEOUT_S):
            yield

    def read(self) -> Recognizer | None:
        """The adapted model, or ``None`` if the file is missing, empty or damaged."""
        self.damage = None
        try:
            return Recognizer.load(self.path) if self.path.stat().st_size else None
        except FileNotFoundError:
            return None
        except DorfError as error:
            self.damage = str(error)
            return None

    def check_writable(self) -> None:
        """Raise a ``DorfError`` now if ``write`` would refuse."""
        check_destination(self._spare_name() if self.damage else self.path, MODEL)

    def write(self, model: Recognizer) -> None:
        """Save with no wider permissions than the original has. A damaged file is renamed, not replaced."""
        if self.damage:
            self.path.rename(self._spare_name())
        # Saving keeps the permissions of the file that it replaces, so they are set first.
        self.path.touch(self._mode)
        if (mode := stat.S_IMODE(self.path.stat().st_mode)) & ~self._mode:
            self.path.chmod(mode & self._mode)
        try:
            model.save(self.path)
        finally:
            if not self.path.stat().st_size:
                self.path.unlink()

    def _spare_name(self) -> Path:
        names = (self.path.with_suffix(f".damaged-{number}.dorf") for number in count(1))
        return next(name for name in names if not name.exists())

"""What tells one build of dorf from another, for the cache and for the workers of a cluster."""

import hashlib
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from dorf._util import IMPORTED_AT


def key_of(*parts: str) -> str:
    """One hash of many parts."""
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def code_digest() -> str | None:
    """A hash of dorf's modules and extension. None once they differ from those that were imported."""
    root = Path(__file__).parents[1]
    files = tuple(sorted(p for p in root.rglob("*") if p.name.endswith((".py", *EXTENSION_SUFFIXES))))
    try:
        changed_at = max(max(status.st_mtime, status.st_ctime) for status in map(Path.stat, files))
        return _contents(root, files) if changed_at < IMPORTED_AT else None
    except (OSError, ValueError):
        return None


@cache
def _contents(root: Path, files: tuple[Path, ...]) -> str:
    return key_of(
        *(file.relative_to(root).as_posix() + hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    )

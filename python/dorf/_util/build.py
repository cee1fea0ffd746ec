"""What tells one build of dorf from another, for the cache and for the workers of a cluster."""

import hashlib
import os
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
    # As text, which is quicker: an evaluation asks after each fold.
    found = (f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names)
    files = tuple(sorted(file for file in found if file.endswith((".py", *EXTENSION_SUFFIXES))))
    try:
        changed_at = max(max(status.st_mtime, status.st_ctime) for status in map(os.stat, files))
        return _contents(root, files) if changed_at < IMPORTED_AT else None
    except (OSError, ValueError):
        return None


@cache
def _contents(root: Path, files: tuple[str, ...]) -> str:
    digests = {
        file.relative_to(root).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in map(Path, files)
    }
    return key_of(*(name + digest for name, digest in sorted(digests.items())))

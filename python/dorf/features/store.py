"""A folder of entries, each some named arrays under a key."""

import json
import math
import os
import random
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from dorf._util.types import Arrays
from dorf.errors import DorfError

DEFAULT_LIMIT_GB = 10.0
_CLOCK_SLACK_S = 2  # The coarsest file times in use.


def encode(arrays: Arrays) -> bytes:
    """A line of JSON with each array's name, type and shape, and then their bytes. Decoding runs no code."""
    if not isinstance(arrays, Mapping):
        raise DorfError(f"extract must return a dict of arrays, got {type(arrays).__name__}")
    values = {name: np.asarray(value) for name, value in arrays.items()}
    for name, value in values.items():
        if not isinstance(name, str) or value.dtype.kind not in "biufc":
            raise DorfError(f"extract must return numeric arrays by name, got {value.dtype} for {name!r}")
    header = json.dumps([(name, value.dtype.str, value.shape) for name, value in values.items()])
    return b"".join([header.encode(), b"\n", *(value.tobytes() for value in values.values())])


def decode(entry: bytes) -> Arrays:
    """Fresh copies of the arrays, so that no fold can change what another sees."""
    offset = entry.index(b"\n") + 1
    arrays = {}
    for name, dtype, shape in json.loads(entry[:offset]):
        arrays[name] = np.frombuffer(entry, dtype, math.prod(shape), offset).reshape(shape).copy()
        offset += arrays[name].nbytes
    return arrays


@dataclass(frozen=True, eq=False)
class Store:
    """A missing, damaged or unwritable entry is never an error: the caller computes it again."""

    folder: Path
    limit_bytes: float
    opened_at: float = field(default_factory=time.time)

    def get(self, key: str, *, renew: bool = False) -> bytes | None:
        """The entry, if it is whole. ``renew`` marks it as just used."""
        path = self._path(key)
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                stored = file.read()
        except OSError:
            return None
        entry = stored[:-4]
        if stored[-4:] != _checksum(key, entry):
            return None
        if renew:
            with suppress(OSError):
                os.utime(path)
        return entry

    def put(self, key: str, entry: bytes) -> bool:
        """Whether the entry could be written. It goes straight in place: the checksum shows a torn one."""
        path = self._path(key)
        try:
            if not os.path.isdir(shard := os.path.dirname(path)):  # noqa: PTH112, PTH120
                Path(shard).mkdir(parents=True, exist_ok=True)
            with open(path, "wb") as file:  # noqa: PTH123
                file.write(entry + _checksum(key, entry))
        except OSError:
            self.discard([key])
            return False
        return True

    def discard(self, keys: Iterable[str]) -> None:
        """Remove these entries."""
        for key in keys:
            with suppress(OSError):
                Path(self._path(key)).unlink()

    def prune(self) -> None:
        """Remove the longest unused entries until the rest fit, but none used since the store was opened."""
        entries = []
        for shard in self.folder.glob("[0-9a-f][0-9a-f]"):
            with suppress(OSError), os.scandir(shard) as files:
                for file in files:
                    if file.name.endswith((".entry", ".part")):
                        status = file.stat()
                        entries.append((status.st_mtime, status.st_size, file.path))
        excess = sum(size for _, size, _ in entries) - self.limit_bytes
        for used_at, size, path in sorted(entries) if excess > 0 else ():
            if excess <= 0 or used_at >= self.opened_at - _CLOCK_SLACK_S:
                break
            with suppress(OSError):
                Path(path).unlink()
            excess -= size

    def prune_after(self, written_bytes: int) -> None:
        """Prune once in about each hundredth of the limit that is written, since it lists every entry."""
        if random.Random().random() * self.limit_bytes / 100 < written_bytes:
            self.prune()

    def _path(self, key: str) -> str:
        """As text, since making a ``Path`` costs as much as reading a small entry."""
        return f"{self.folder}/{key[:2]}/{key}.entry"


def open_store() -> Store:
    """The user's cache."""
    root = Path(os.environ.get("DORF_CACHE") or user_cache_path("dorf")).expanduser().absolute()
    return Store(root / "entries", _limit_bytes())


def _limit_bytes() -> float:
    text = os.environ.get("DORF_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise DorfError(f"DORF_CACHE_GB must be a number of gigabytes, got {text!r}")


def _checksum(key: str, entry: bytes) -> bytes:
    return zlib.crc32(entry, zlib.crc32(key.encode())).to_bytes(4)

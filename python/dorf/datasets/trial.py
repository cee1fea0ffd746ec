"""One trial: its fields, and where its recording comes from."""

import hashlib
import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dorf.capture import Capture, Recording
from dorf.errors import AmbiguousError
from dorf.reading import read
from dorf.reading.options import Readings

_FAINT = 0.05
"""A transmitter with a smaller share of the commonest one's frames was only overheard."""


class Skipped(NamedTuple):
    """A file or trial that was left out, and why."""

    path: str
    reason: str


class Identity(NamedTuple):
    """What a recording holds at this moment."""

    contents: tuple[str, ...]
    """A hash of each receiver's data. Equal hashes are copies."""
    digest: str
    """A hash of the contents and of all that decides how they are read."""

    @classmethod
    def of(cls, contents: tuple[str, ...], reading: object) -> "Identity":
        return cls(contents, hashlib.sha256("".join(contents).encode() + pickle.dumps(reading)).hexdigest())


class Source(ABC):
    """Gives a recording on demand. Subclass it to keep recordings somewhere else."""

    __slots__ = ()

    @abstractmethod
    def load(self) -> Recording:
        """A capture from each receiver."""

    def identify(self) -> Identity:
        """Never remembered, since files and arrays can change."""
        recording = self.load()
        contents = tuple(hashlib.sha256(np.ascontiguousarray(c.csi).data).hexdigest() for c in recording)
        return Identity.of(contents, [vars(capture) | {"csi": capture.csi.shape} for capture in recording])

    def held(self) -> "Source":
        """A source to identify and then load, without producing the recording twice."""
        return InMemory(self.load()) if type(self).identify is Source.identify else self


@dataclass(frozen=True, slots=True)
class Files(Source):
    """A capture file from each receiver, and the options of ``dorf.read``."""

    paths: tuple[str, ...]
    options: Mapping[str, Any]
    transmitters: tuple[str, ...] = ()
    """The data set's. The first of them that a file holds is read, in place of the file's commonest."""
    keeps_clock: bool = False
    """Whether ``rate_hz`` is only for files without a clock."""
    like: Readings = field(default_factory=dict)
    """How the data set's tables and arrays are read."""

    @property
    def is_chosen(self) -> bool:
        """Whether the options name the frames to read."""
        return any(self.options.get(name) is not None for name in ("transmitter", "group"))

    def load(self) -> Recording:
        return tuple(map(self._read, self.paths))

    def identify(self) -> Identity:
        reading = repr((sorted(self.options.items()), self.transmitters, self.keeps_clock, self.like))
        return Identity.of(tuple(map(file_digest, self.paths)), reading)

    def _read(self, path: str) -> Capture:
        options = {**self.options, "like": {**self.like, **(self.options.get("like") or {})}}
        if self.keeps_clock:
            with suppress(AmbiguousError):  # A clock of unknown unit is replaced by the rate too.
                capture = self._read_with(path, options | {"rate_hz": None})
                if capture.times is not None:
                    return capture
        return self._read_with(path, options)

    def _read_with(self, path: str, options: dict[str, Any]) -> Capture:
        capture = read(path, **options)
        heard = {} if self.is_chosen else heard_well(capture.info.transmitters)
        wanted = next((address for address in self.transmitters if address in heard), None)
        if wanted not in (None, capture.info.transmitter):
            capture = read(path, **{**options, "transmitter": wanted})
        return capture


@dataclass(frozen=True, slots=True)
class InMemory(Source):
    """Captures that the caller already has."""

    recording: Recording

    def load(self) -> Recording:
        return self.recording


@dataclass(frozen=True, slots=True)
class Trial:
    """One performance of one gesture or activity."""

    name: str
    """Its path within the data set, or its position among arrays."""
    fields: Mapping[str, str]
    """``label``, ``subject`` and whatever else is known of it."""
    source: Source

    def load(self) -> Recording:
        """Read a capture from each of its receivers."""
        return self.source.load()

    @property
    def digest(self) -> str:
        """A hash of its present content and read options."""
        return self.source.identify().digest


def heard_well(transmitters: Mapping[str, int]) -> dict[str, int]:
    """The transmitters with enough frames in a file to be the intended one, with their counts."""
    most = max(transmitters.values(), default=0)
    return {address: frames for address, frames in transmitters.items() if frames >= _FAINT * most}


def file_digest(path: str | Path) -> str:
    """The SHA-256 of a file."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as hashing 30 kB)
        return hashlib.file_digest(file, "sha256").hexdigest()

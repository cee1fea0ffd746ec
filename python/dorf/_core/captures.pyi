from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "FEWEST_NUMBERS",
    "MOST_NUMBERS",
    "NEXMON_CHIPS",
    "SAMPLE_ROWS",
    "Findings",
    "Parser",
    "Reading",
    "Stream",
    "read_clock",
    "role_of",
]

NEXMON_CHIPS: list[str]
SAMPLE_ROWS: int
FEWEST_NUMBERS: int
MOST_NUMBERS: int

_Fields: TypeAlias = dict[str, Any]
_Known: TypeAlias = tuple[str | None, bool | None, bool | None, float | None]
_Arrivals: TypeAlias = tuple[_Fields, NDArray[np.int64], _Fields | None] | None

@final
class Parser:
    def __new__(cls, known: _Known, size: int) -> Parser: ...
    def feed(self, data: bytes) -> None: ...
    def finish(self) -> None: ...
    def summary(self) -> _Fields: ...
    def capture(
        self, transmitter: bytes | None, antennas: tuple[int, int] | None, group: int | None
    ) -> tuple[_Fields, _Fields, list[_Fields], dict[str, int]]: ...
    def __len__(self) -> int: ...
    def times(self) -> NDArray[np.float64] | None: ...
    def fields(self, index: int) -> list[_Fields]: ...

@final
class Stream:
    def __new__(
        cls,
        known: _Known,
        transmitter: bytes | None,
        antennas: tuple[int, int] | None,
    ) -> Stream: ...
    def feed(self, data: bytes) -> _Arrivals: ...
    def flush(self) -> _Arrivals: ...
    def check(self) -> None: ...
    def source(self) -> _Fields: ...
    def header(self) -> bytes: ...
    def skipped(self) -> dict[str, int]: ...
    def left_out(self) -> dict[str, int]: ...

@final
class Findings:
    evidence: int
    coherence: float
    is_plausible: bool
    doubts: list[str]
    links: int
    tones: list[int]
    spacing_hz: float
    has_phase: bool
    imaginary_first: bool
    parts: str
    layout: str

@final
class Reading:
    def __new__(cls, sample: NDArray[np.float32], parts: str | None, upper_first: bool | None) -> Reading: ...
    def findings(self, are_parts_named: bool) -> Findings: ...
    def unpack(
        self, rows: NDArray[np.float32], imaginary_first: bool, out: NDArray[np.complex64]
    ) -> None: ...

def role_of(name: str) -> str | None: ...
def read_clock(name: str, readings: NDArray[np.float64]) -> tuple[NDArray[np.float64] | None, str] | None: ...

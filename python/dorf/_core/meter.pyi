from collections.abc import Sequence
from typing import Self, final

from dorf.fast._trial import CoreCapture

__all__ = ["LONGEST_WINDOW_S", "WINDOW_FRAMES", "WINDOW_S", "Meter"]

WINDOW_S: float
WINDOW_FRAMES: int
LONGEST_WINDOW_S: float

_Movement = tuple[float, float, float]
_Reading = tuple[bool, float, float, float, float | None, str | None, bool]
_Look = tuple[float, list[_Movement], _Movement | None, float, _Reading | None]

@final
class Meter:
    def __new__(cls, receivers: int, start_s: float, pause_s: float) -> Self: ...
    @property
    def due_s(self) -> float: ...
    def advance(
        self, receivers: Sequence[tuple[CoreCapture, float] | None], until_s: float, is_last: bool
    ) -> list[_Look]: ...

"""The recent frames of one receiver."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from dorf.capture import Capture, Recording

_MERGED_FRAMES = 24


class History:
    """Frames of one transmitter and shape. Their clock must never run backwards."""

    def __init__(self) -> None:
        self._pieces: list[Capture] = []
        self._firsts: list[float] = []
        self.latest_s = -math.inf

    def snapshot(self) -> "History":
        """A copy that later frames leave alone. It shares the arrays."""
        twin = copy(self)
        twin._pieces, twin._firsts = self._pieces.copy(), self._firsts.copy()
        return twin

    @property
    def transmitter(self) -> str | None:
        return self._pieces[-1].info.transmitter if self._pieces else None

    def fits(self, capture: Capture) -> bool:
        """Whether its frames can stand beside the earlier ones."""
        if not self._pieces or (old := self._pieces[-1].info) is (new := capture.info):
            return True
        names = ("transmitter", "links", "carrier_hz", "has_phase")
        same = all(getattr(old, name) == getattr(new, name) for name in names)
        return same and np.array_equal(old.subcarriers, new.subcarriers)

    def add(self, capture: Capture) -> None:
        """Frames that do not fit replace the earlier ones."""
        if not self.fits(capture):
            self._pieces, self._firsts = [], []
        piece = _part(capture, self.latest_s)
        if piece.csi.shape[-1]:
            self.latest_s = float(_times(piece)[-1])
            if self._pieces and self._pieces[-1].csi.shape[-1] + piece.csi.shape[-1] <= _MERGED_FRAMES:
                self._pieces[-1] = _joined([self._pieces[-1], piece])
            else:
                self._pieces.append(piece)
                self._firsts.append(float(_times(piece)[0]))

    def forget(self, before_s: float) -> None:
        count = max(bisect_left(self._firsts, before_s) - 1, 0)
        del self._pieces[:count], self._firsts[:count]

    def next_s(self, time_s: float) -> float:
        """The time of the first frame at or after ``time_s``."""
        for piece in self._pieces[max(bisect_left(self._firsts, time_s) - 1, 0) :]:
            if (times := _times(piece))[-1] >= time_s:
                return float(times[times.searchsorted(time_s)])
        return math.inf

    def count(self, start_s: float, end_s: float) -> int:
        return sum(part.csi.shape[-1] for part in self._parts(start_s, end_s))

    def between(self, start_s: float, end_s: float) -> Capture | None:
        """The frames from ``start_s`` to ``end_s``, or ``None`` if there are none."""
        parts = self._parts(start_s, end_s)
        return _joined(parts) if parts else None

    def rssi_dbm(self, time_s: float) -> float | None:
        """That of the last frame up to ``time_s``."""
        at = bisect_right(self._firsts, time_s) - 1
        if at < 0 or (levels := self._pieces[at].rssi_dbm) is None:
            return None
        level = float(levels[_times(self._pieces[at]).searchsorted(time_s, "right") - 1])
        return level if math.isfinite(level) else None

    def _parts(self, start_s: float, end_s: float) -> list[Capture]:
        first, stop = max(bisect_left(self._firsts, start_s) - 1, 0), bisect_right(self._firsts, end_s)
        parts = (_part(piece, start_s, end_s) for piece in self._pieces[first:stop])
        return [part for part in parts if part.csi.shape[-1]]


def recording_between(histories: Sequence[History], start_s: float, end_s: float) -> Recording | None:
    """Each receiver's frames, or ``None`` if one has none."""
    captures = [history.between(start_s, end_s) for history in histories]
    found = tuple(capture for capture in captures if capture is not None)
    return found if len(found) == len(captures) else None


def _times(capture: Capture) -> NDArray[np.float64]:
    return np.asarray(capture.times)


def _part(capture: Capture, start_s: float, end_s: float = math.inf) -> Capture:
    times, levels = _times(capture), capture.rssi_dbm
    if not len(times) or (start_s <= times[0] and times[-1] <= end_s):
        return capture
    frames = slice(times.searchsorted(start_s), times.searchsorted(end_s, "right"))
    levels = None if levels is None else levels[frames]
    return Capture.unchecked(capture.csi[..., frames], times[frames], capture.info, levels)


def _joined(parts: list[Capture]) -> Capture:
    csi = np.empty((*parts[0].csi.shape[:-1], sum(part.csi.shape[-1] for part in parts)), np.complex64)
    np.concatenate([part.csi for part in parts], axis=-1, out=csi)
    levels = [part.rssi_dbm for part in parts if part.rssi_dbm is not None]
    rssi_dbm = np.concatenate(levels) if len(levels) == len(parts) else None
    return Capture.unchecked(csi, np.concatenate([_times(part) for part in parts]), parts[-1].info, rssi_dbm)

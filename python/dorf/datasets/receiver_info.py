"""The antennas and tones of one receiver, and how another capture is reduced to them."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from dorf.capture import Capture, CaptureInfo, Link

_FIRMWARE_FORMATS = ("nexmon", "esp32", "intel5300", "atheros", "feitcsi", "picoscenes")
"""Formats that tell the kind of radio. An array or a table may come from any."""
_LEAST_SHARED_TONES = 0.75
"""Captures of one radio have this share of their tones in common: 52 or 56, by the kind of frame."""
_BAND_RATIO = 1.3
"""Carriers that differ by more than this factor lie in different bands."""


@dataclass(frozen=True)
class ReceiverInfo:
    """What a receiver's captures look like. ``None`` means that they do not record it."""

    links: tuple[Link, ...]
    subcarriers: tuple[int, ...]
    spacing_hz: float
    has_phase: bool
    carrier_hz: float | None
    format: str | None
    chip: str | None

    @staticmethod
    def of(info: CaptureInfo) -> "ReceiverInfo":
        firmware = info.format if info.format in _FIRMWARE_FORMATS else None
        tones = tuple(info.subcarriers.tolist())
        carrier_hz, spacing_hz = info.carrier_hz and float(info.carrier_hz), float(info.spacing_hz)
        links = tuple((int(rx), int(tx)) for rx, tx in info.links)
        return _interned(
            ReceiverInfo(links, tones, spacing_hz, bool(info.has_phase), carrier_hz, firmware, info.chip)
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ReceiverInfo":
        links, tones = tuple((rx, tx) for rx, tx in stored["links"]), tuple(stored["subcarriers"])
        return _interned(replace(cls(**stored), links=links, subcarriers=tones))

    def __str__(self) -> str:
        band = f"{self.carrier_hz / 1e9:.3g} GHz" if self.carrier_hz else None
        values = None if self.has_phase else "amplitudes only"
        return ", ".join(filter(None, (self.format, self._antennas(), self._tones(), band, values)))

    def mismatch(self, other: "ReceiverInfo") -> str | None:
        """Why captures of ``other`` cannot be brought to this form, and what to do; or ``None``."""
        retrain = "Train on recordings from this radio"
        if not self._is_same_kind(other):
            return (
                f"the recording comes from another kind of radio ({other}) "
                f"than the model knows ({self}). {retrain}"
            )
        if self.has_phase and not other.has_phase:
            return f"the recording has only amplitudes, and the model needs the phase too. {retrain}"
        if self._positions(other) is None:
            return (
                f"the recording has {other._antennas()}, and the model needs {self._antennas()}. "
                f"Record with those, or train on recordings like this one"
            )
        return None

    def merged(self, other: "ReceiverInfo") -> "ReceiverInfo | None":
        """One description of both, if they differ only in a few tones or in the channel."""
        if self.mismatch(other) or other.mismatch(self):
            return None
        return replace(self, subcarriers=tuple(sorted({*self.subcarriers, *other.subcarriers})))

    def covers(self, other: "ReceiverInfo") -> bool:
        """Whether ``conform`` has nothing to drop from captures of ``other``."""
        return (
            other.links == self.links
            and other.has_phase == self.has_phase
            and set(other.subcarriers) <= set(self.subcarriers)
        )

    def conform(self, capture: Capture) -> Capture:
        """A capture with no ``mismatch``, without the antennas, tones and phase that this radio lacks."""
        csi, info = capture.csi, capture.info
        if info.links != self.links:
            csi, info = csi[self._positions(ReceiverInfo.of(info))], replace(info, links=self.links)
        if spare := set(info.subcarriers.tolist()).difference(self.subcarriers):
            kept = ~np.isin(info.subcarriers, list(spare))
            csi, info = csi.compress(kept, axis=1), replace(info, subcarriers=info.subcarriers[kept])
        if info.has_phase and not self.has_phase:
            csi, info = np.abs(csi).astype(np.complex64), replace(info, has_phase=False)
        return Capture.unchecked(csi, capture.times, info, capture.rssi_dbm)

    def _is_same_kind(self, other: "ReceiverInfo") -> bool:
        own, theirs = set(self.subcarriers), set(other.subcarriers)
        carriers = [radio.carrier_hz for radio in (self, other) if radio.carrier_hz]
        # Two tools may log one card.
        same_chip = self.chip is not None and self.chip == other.chip
        return (
            (same_chip or len({self.format, other.format} - {None}) < 2)
            and self.spacing_hz == other.spacing_hz
            and len(own & theirs) >= _LEAST_SHARED_TONES * len(own | theirs)
            and max(carriers, default=1) <= _BAND_RATIO * min(carriers, default=1)
        )

    def _positions(self, other: "ReceiverInfo") -> list[int] | None:
        """Where ``other`` has each of this radio's links: the same antennas, or else the first ones."""
        for own, theirs in ((self.links, other.links), (_ranked(self.links), _ranked(other.links))):
            if set(own) <= set(theirs):
                return [theirs.index(link) for link in own]
        if len(self.links) == len(other.links) and (self._is_unnumbered() or other._is_unnumbered()):
            return list(range(len(self.links)))
        return None

    def _is_unnumbered(self) -> bool:
        """An array that does not name its links gives each an antenna of its own."""
        return self.format is None and self.links == tuple((rx, 0) for rx in range(len(self.links)))

    def _antennas(self) -> str:
        antennas, streams = (len(set(numbers)) for numbers in zip(*self.links, strict=True))
        if len(self.links) == 1:
            return "1 antenna"
        if antennas * streams != len(self.links):
            return f"{len(self.links)} links on {antennas} antennas"
        return f"{antennas} antennas" if streams == 1 else f"{antennas} x {streams} antennas"

    def _tones(self) -> str:
        span_mhz = (self.subcarriers[-1] - self.subcarriers[0]) * self.spacing_hz / 1e6
        return f"{len(self.subcarriers)} tones over {span_mhz:.0f} MHz"


def _ranked(links: tuple[Link, ...]) -> tuple[Link, ...]:
    """The links with their antennas and streams numbered from 0, without gaps."""
    antennas, streams = (sorted(set(numbers)) for numbers in zip(*links, strict=True))
    return tuple((antennas.index(rx), streams.index(tx)) for rx, tx in links)


@lru_cache(maxsize=64)
def _interned(receiver: ReceiverInfo) -> ReceiverInfo:
    """One object for all equal descriptions, since a data set has one for each trial."""
    return receiver

"""The receiver: what it measures, and what it gets wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import check_int, check_positive
from dorf.capture import Capture, CaptureInfo
from dorf.errors import DorfError
from dorf.tones import MAX_TONE, SPACING_HZ, USED_TONES, bandwidth_hz

MAX_VALUES = 2**28


@dataclass(frozen=True, kw_only=True)
class Faults:
    """What spoils a recording. The defaults are those of a good one."""

    snr_db: float = 30.0
    """Mean power of the still channel over the noise, per tone."""
    random_phase: bool = True
    """Whether each packet has a phase of its own, shared by the antennas."""
    timing_ns: float = 20.0
    """Standard deviation of each packet's timing offset, which tilts its phase over the tones."""
    gain_db: float = 1.0
    """Standard deviation of the gain control's levels."""
    gain_steps_hz: float = 0.5
    """How often the gain control picks a new level."""
    gain_per_chain: bool = False
    """Whether each receive chain has a gain control of its own."""
    jitter: float = 0.0
    """How late a packet can be, as a share of the interval between packets."""
    loss: float = 0.0
    """Share of packets that never arrive."""
    glitches: float = 0.0
    """Share of packets that hold junk."""
    drift: float = 0.0
    """Relative change of each static path's gain, over half a minute to five minutes."""

    def __post_init__(self) -> None:
        for name in ("jitter", "loss", "glitches", "drift"):
            if not 0 <= getattr(self, name) < 1:
                raise DorfError(f"{name} must be at least 0 and below 1, got {getattr(self, name)!r}")
        for name in ("timing_ns", "gain_db", "gain_steps_hz"):
            if not 0 <= getattr(self, name) < math.inf:
                raise DorfError(f"{name} must be zero or a positive number, got {getattr(self, name)!r}")
        if not self.snr_db >= -100:
            raise DorfError(f"snr_db must be at least -100, got {self.snr_db!r}")


PERFECT = Faults(snr_db=math.inf, random_phase=False, timing_ns=0, gain_db=0)


@dataclass(frozen=True, kw_only=True)
class Radio:
    """The band, the packet rate and the faults. The defaults are the paper's setting."""

    subcarriers: int | Sequence[int] = 52
    """Tone numbers, or their count: 30, 52, 56, 114 and 242 are Wi-Fi's sets, any other a centred run."""
    rate_hz: float = 100.0
    carrier_hz: float = 2.437e9
    faults: Faults = Faults()

    def __post_init__(self) -> None:
        check_positive(self.rate_hz, "rate_hz")
        check_positive(self.carrier_hz, "carrier_hz")

    @cached_property
    def tones(self) -> NDArray[np.int32]:
        if np.ndim(self.subcarriers):
            tones = np.asarray(self.subcarriers, np.int32)
            if tones.ndim != 1 or len(tones) < 2 or np.any(np.diff(tones) <= 0):
                raise DorfError("subcarriers= must be a count, or at least two ascending tone numbers")
            return tones
        count = check_int(self.subcarriers, "subcarriers", 2, 2 * MAX_TONE)  # type: ignore[arg-type]
        return USED_TONES.get(count, np.arange(count, dtype=np.int32) - count // 2)

    @property
    def offsets_hz(self) -> NDArray[np.float64]:
        """Each tone's distance from the carrier."""
        return self.tones * np.float64(SPACING_HZ)

    def clock(self, frames: int, links: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """When the packets arrive, of ``frames`` that are sent. The first comes at 0."""
        check_int(frames, "frames", 1, MAX_VALUES // (links * len(self.tones)))
        ticks = np.arange(frames) + self.faults.jitter * rng.random(frames)
        arrived = rng.random(frames) >= self.faults.loss
        ticks[0], arrived[0] = 0, True
        return ticks[arrived] / self.rate_hz

    def add_faults(self, channel: NDArray[np.complex64], level: float, rng: np.random.Generator) -> None:
        """Turn a (rx, tx, tone, time) channel of RMS ``level`` into what the receiver reports, in place."""
        faults, frames = self.faults, channel.shape[-1]
        if faults.snr_db < math.inf:
            channel += _noise(channel.shape, level * 10 ** (-faults.snr_db / 20), rng)
        junk = np.flatnonzero(rng.random(frames) < faults.glitches)
        channel[..., junk] = _noise((*channel.shape[:-1], len(junk)), level, rng)

        late_s = faults.timing_ns * 1e-9 * rng.standard_normal(frames)
        channel *= phasor(faults.random_phase * rng.random(frames) - np.outer(self.offsets_hz, late_s))

        chains = len(channel) if faults.gain_per_chain else 1
        steps = np.cumsum(
            rng.random((chains, frames)) < faults.gain_steps_hz / self.rate_hz, axis=1, dtype=int
        )
        gains = 10 ** (faults.gain_db / 20 * rng.standard_normal((chains, frames + 1), np.float32))
        channel *= np.take_along_axis(gains, steps, axis=1)[:, None, None]

    def capture(self, csi: NDArray[np.complex64], times: NDArray[np.float64]) -> Capture:
        """Wrap (rx, tx, tone, time) CSI."""
        info = CaptureInfo(
            format="simulated",
            bandwidth_hz=bandwidth_hz(self.tones),
            carrier_hz=self.carrier_hz,
            subcarriers=self.tones,
            links=tuple((rx, tx) for rx in range(csi.shape[0]) for tx in range(csi.shape[1])),
        )
        return Capture(csi.reshape(-1, *csi.shape[2:]), times, info)


def phasor(turns: ArrayLike) -> NDArray[np.complex64]:
    """``exp(2j pi turns)``. Whole turns go first, so that single precision is enough for the rest."""
    angles = (turns - np.rint(turns)).astype(np.float32)
    angles *= np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def _noise(shape: tuple[int, ...], rms: float, rng: np.random.Generator) -> NDArray[np.complex64]:
    # Box-Muller vectorises, and takes half the time of the generator's own normal numbers.
    size, turns = rng.random((2, *shape), np.float32)
    return phasor(turns) * (np.float32(rms) * np.sqrt(-np.log(1 - size)))

"""From a recording to what moves in it, in units of the receiver's noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._util.types import Complexes, Floats
from dorf.capture import Capture, Recording
from dorf.errors import DorfError
from dorf.fast import NOMINAL_RATE_HZ
from dorf.methods.default.gain import TINY, across_static, is_coupled, levelled, power

MAX_SECONDS = 600
TOP_RATE_HZ = 100.0
"""Faster recordings are averaged down to this rate."""
COMPONENTS = 8
SUB_BANDS = 6
CHANGE_S = 0.04

_BINS = 8
_CHANNELS = 96
"""Many links get fewer bins each, since whitening is cubic in their total."""
_SHRINKAGE = 0.3


@dataclass(frozen=True, eq=False)
class Paths:
    """Series on one even clock, with time last."""

    rate_hz: float
    components: Complexes
    """The principal components of all links' moving paths, strongest first."""
    share: float
    """What turns their power into a share of the channel's."""
    signed: Complexes
    """The same, of the part whose direction of turning is known."""
    velocity: Floats
    """Each link's fit to its rate of change, shaped (link, 3, time)."""
    ripples: Complexes
    """Each link's amplitude (real) and phase (imaginary), shaped (link, sub-band, time)."""
    antennas: tuple[tuple[int, ...], ...]
    """The links of each receive antenna."""

    @classmethod
    def of(cls, recording: Recording) -> "Paths":
        rate_hz = min(TOP_RATE_HZ, *map(_rate, recording))
        cleaned = [levelled(capture, rate_hz) for capture in recording]
        count = int(np.clip(_CHANNELS // sum(len(capture.csi) for capture in cleaned), 2, _BINS))
        bins = [_moving_bins(capture, count, rate_hz) for capture in cleaned]
        whitened = _joined([_whitened(each) for each in bins])
        components = signed = _principal(whitened, rate_hz)
        if not all(map(is_coupled, recording)):
            parts = [_whitened(across_static(*pair)) for pair in zip(bins, cleaned, strict=True)]
            signed = _principal(_joined(parts), rate_hz)
        moving, heard = (power(changes(each, rate_hz)).sum() for each in (_joined(bins), whitened))
        receivers = [(number, rx) for number, each in enumerate(cleaned) for rx, _ in each.info.links]
        return cls(
            rate_hz=rate_hz,
            components=components,
            share=float(moving / len(whitened) / (heard + TINY)),
            signed=signed,
            velocity=_velocity(changes(whitened, rate_hz, 0)),
            ripples=_joined([_ripples(capture.csi) for capture in cleaned]),
            antennas=tuple(
                tuple(link for link, own in enumerate(receivers) if own == antenna)
                for antenna in sorted(set(receivers))
            ),
        )

    def varied(self, speed: float, random: np.random.Generator) -> "Paths":
        """As another person might give it: at another speed, with other paths strong, and with more noise."""
        noise = random.standard_normal((*self.components.shape, 2), np.float32).view(np.complex64)[..., 0]
        noise *= random.uniform(0, 1.2) * np.median(np.abs(np.diff(self.components)))
        gains = np.exp(0.6 * random.standard_normal((len(noise), 1), np.float32))
        components, signed = gains * (self.components + noise), gains * (self.signed + noise)
        return replace(self, rate_hz=self.rate_hz * speed, components=components, signed=signed)

    def between(self, start_s: float, end_s: float) -> "Paths":
        """A stretch of the time."""
        part = slice(max(0, round(start_s * self.rate_hz)), round(end_s * self.rate_hz))
        names = ("components", "signed", "velocity", "ripples")
        return replace(self, **{name: getattr(self, name)[..., part] for name in names})


def changes(series: NDArray[Any], rate_hz: float, smoothing_s: float = CHANGE_S) -> NDArray[Any]:
    """The smoothed change from frame to frame."""
    return fast.smooth(series, max(smoothing_s * rate_hz, 0.7), order=1)


def _rate(capture: Capture) -> float:
    fast.check_clock(capture)
    rate_hz = fast.frame_rate(capture) or NOMINAL_RATE_HZ
    seconds = capture.csi.shape[-1] / rate_hz if capture.times is None else np.ptp(capture.times)
    if seconds > MAX_SECONDS:
        raise DorfError(
            f"the recording lasts {seconds:,.0f} s, and a trial may last {MAX_SECONDS} s: "
            f"dorf predict --segment finds the gestures in a long one"
        )
    return rate_hz


def _moving_bins(capture: Capture, count: int, rate_hz: float) -> Complexes:
    """The delay bins of each link that change most."""
    profile = fast.delay_profile(capture)
    lag = max(1, round(2 * CHANGE_S * rate_hz))
    moved = power(profile[..., lag:] - profile[..., :-lag]).sum(axis=-1)
    # A profile with fewer bins than the count repeats some.
    order = np.argsort(-moved, axis=1).take(np.arange(count), axis=1, mode="wrap")
    return profile[np.arange(len(profile))[:, None], order]


def _whitened(bins: Complexes) -> Complexes:
    """What jitters from frame to frame is the receiver's doing, so its directions are turned down."""
    series = bins.reshape(-1, bins.shape[-1])
    series, jitter = series - series.mean(axis=-1, keepdims=True), np.diff(series, 2)
    size = power(jitter).sum(axis=0)
    weighted = jitter * np.minimum(1, np.median(size) / (size + TINY))  # Fast motion must not count as noise.
    values, vectors = np.linalg.eigh(weighted @ jitter.conj().T / (6 * len(size)))
    gains = (np.maximum(values, 0) + _SHRINKAGE * values.mean() + TINY) ** -0.5
    return np.asarray((vectors * gains) @ vectors.conj().T @ series).reshape(bins.shape)


def _principal(bins: Complexes, rate_hz: float) -> Complexes:
    series = bins.reshape(-1, bins.shape[-1])
    change = changes(series, rate_hz)
    axes = np.linalg.eigh(change @ change.conj().T)[1][:, : -COMPONENTS - 1 : -1]
    return np.asarray(axes.conj().T @ series)


def _velocity(change: Complexes) -> Floats:
    projections = np.concatenate([change.real, change.imag], axis=1)
    weights = np.mean(projections**2, axis=-1) + TINY
    # A direction has unit length, so a bin's strength goes into its weight.
    scaled = projections * np.sqrt(weights.mean(axis=1, keepdims=True) / weights)[..., None]
    return fast.fit_motion(scaled.swapaxes(1, 2), weights=weights).velocity.swapaxes(1, 2)


def _ripples(csi: Complexes) -> Complexes:
    tones = csi.shape[1]
    centres = np.linspace(0, tones, SUB_BANDS, endpoint=False) + tones / SUB_BANDS / 2
    members = np.abs(np.arange(tones) + 0.5 - centres[:, None]) <= max(tones / SUB_BANDS / 2, 0.5)
    average = (members / members.sum(axis=1, keepdims=True)).astype(np.float32)
    static = csi.mean(axis=-1, keepdims=True)
    across = (csi * (static.conj() / (np.abs(static) + TINY))).imag
    return np.asarray(average @ np.abs(csi) + 1j * (average @ across), np.complex64)


def _joined(parts: list[Complexes]) -> Complexes:
    """The links of all receivers. One that stopped early holds its last value."""
    frames = np.arange(max(part.shape[-1] for part in parts))
    return parts[0] if len(parts) == 1 else np.concatenate([p.take(frames, -1, mode="clip") for p in parts])

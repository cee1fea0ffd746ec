"""The front ends of DoRF and MORIC: from a capture to the series that their kernels see, at 100 Hz."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf.capture import Capture
from dorf.methods.baselines.series import (
    PAPER_RATE_HZ,
    Series,
    cleaned,
    hampel,
    phase_about_mean,
    rate_of,
    require_phase,
    retime,
    standard_scores,
)

_WINDOW_S = 0.32
_GATE_DB = 2.0
_CHANGE_SMOOTHING_S = 0.01
_ACTIVITY_SMOOTHING = 5.0
"""In frames."""
_STILL_SHARE = 0.15
"""This share of a trial is taken to be still."""
_MARGIN = 5
"""Frames added to each end of a segment."""


@dataclass(frozen=True)
class FrontEnd:
    """The defaults are the literal reading of the papers."""

    moving: Literal["doppler", "change"] | None = None
    """Which projections of the moving delay bins stand in for the plain spectral peak of every bin."""
    segments: int = 0
    """Into how many parts the motion is cut, each pooled apart from the whole trial."""
    spread: float = 1.0
    """The standard deviation of what the kernels see."""

    def velocity(self, capture: Capture) -> Series:
        """Algorithm 1's result for each link, shaped (link, 3, time)."""
        motion = self._motion(capture)
        axes = retime(motion.velocity.swapaxes(1, 2), motion.rate_hz or PAPER_RATE_HZ, PAPER_RATE_HZ)
        axes = axes - axes.mean(axis=-1, keepdims=True)
        # One factor for all three axes keeps the motion's shape.
        return self.spread * standard_scores(axes.reshape(len(axes), -1)).reshape(axes.shape)

    def projections(self, capture: Capture) -> Series:
        """Those of all links that hold motion, shaped (projection, time). There is at least one."""
        if not self.moving:
            peaks = _plain_peaks(capture)
            return self.spread * standard_scores(peaks[noise_gate(peaks)])
        motion = self._motion(capture)
        kept = (motion.weights > 0) | (motion.weights == motion.weights.max())
        series = retime(
            motion.projections.swapaxes(1, 2)[kept], motion.rate_hz or PAPER_RATE_HZ, PAPER_RATE_HZ
        )
        return self.spread * standard_scores(series)

    def windows(self, series: Series) -> list[Series]:
        """(..., time) ``series`` whole, and then in segments that hold equal shares of the activity."""
        power = fast.smooth(np.square(series).reshape(-1, series.shape[-1]).sum(axis=0), _ACTIVITY_SMOOTHING)
        # The square root keeps one burst from taking all the segments.
        activity = np.maximum(power - 2 * np.quantile(power, _STILL_SHARE), 1e-4 * np.abs(power)) ** 0.75
        progress = np.cumsum(activity)
        cuts = np.searchsorted(progress, progress[-1] * np.linspace(0.01, 0.99, self.segments + 1))
        return [
            series,
            *(series[..., max(0, start - _MARGIN) : end + _MARGIN] for start, end in pairwise(cuts)),
        ]

    def _motion(self, capture: Capture) -> fast.Motion:
        if self.moving != "change":
            require_phase(capture, "a Doppler shift")
        if not self.moving:
            return fast.extract_dorf(capture, preset="paper", search_hz=None)
        return fast.extract_dorf(capture, projections=self.moving, smoothing_s=_CHANGE_SMOOTHING_S)


BY_DEPARTURES = (
    FrontEnd(),
    FrontEnd("doppler"),
    FrontEnd("change"),
    FrontEnd("change", segments=3),
    FrontEnd("change", segments=3, spread=0.4),
)
"""Each departs from the papers in one more way than the one before."""
DEPARTURES = (
    "it cleans the CSI differently, and removes the static path and the empty delay bins",
    "it uses each bin's rate of change in place of its Doppler shift",
    "its kernels also pool over each third of the motion",
    "their input is scaled to a standard deviation of 0.4",
)
"""Those ways in words."""


def _plain_peaks(capture: Capture) -> Series:
    """MORIC's Doppler peak in every delay bin of every link."""
    require_phase(capture, "a Doppler shift")
    fast.check_clock(capture, window_s=_WINDOW_S)
    even = cleaned(capture, "paper")
    rate_hz = rate_of(even)
    profile = fast.delay_profile(_without_phase_spikes(even.csi))
    peaks = fast.doppler_peaks(profile, rate_hz=rate_hz, window_s=_WINDOW_S).swapaxes(1, 2)
    return retime(peaks.reshape(-1, peaks.shape[-1]), rate_hz, PAPER_RATE_HZ)


def noise_gate(projections: Series) -> NDArray[np.bool_]:
    """Which (projection, time) rows vary over 2 dB more in the middle than in the first and last tenth.

    The best one always passes.
    """
    edge = max(1, projections.shape[1] // 10)
    noise = np.hstack([projections[:, :edge], projections[:, -edge:]]).var(axis=1)
    ratio = projections[:, edge:-edge].var(axis=1) / (noise + 1e-20)
    passed: NDArray[np.bool_] = ratio > 10 ** (_GATE_DB / 10)
    passed[ratio.argmax()] = True
    return passed


def _without_phase_spikes(csi: NDArray[np.complex64]) -> NDArray[np.complex64]:
    phase = phase_about_mean(csi)
    correction = hampel(phase) - phase
    spikes = correction != 0
    mended = csi.copy()
    mended[spikes] *= np.exp(1j * correction[spikes])
    return mended

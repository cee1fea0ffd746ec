"""How much is moving, in decibels above the noise.

Echoes arrive within a few hundred nanoseconds of the strongest path, while noise spreads over all delays. The
channel's change at those near delays, over its change at far ones, is therefore about 0 dB in a still room,
whatever the gain, the noise level or the packet rate. Each radio spoils some such cues, so there are several.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._steps import without_steps
from dorf._util import blas
from dorf.capture import Capture

CUES = 6
SLOWEST_CUE = 0
"""The channel's plain rate of change. It follows a hand into a turn, but also sees a body sway."""

_NEAR_S = (-40e-9, 120e-9)
_ANY_ECHO_S = (-120e-9, 300e-9)
_NOISE_DIRECTIONS = 16
_SLOW_S = 0.04
_FAST_S = 0.02
_AVERAGE_S = 0.035
_NARROWEST_FRAMES = 0.7
_RESOLUTION = 1e-7
_POWER_RATE_HZ = 100
_POWER_LAG_S = 0.03
_STEP_VARIANCES = 32


@blas.at_most(1)
def motion_levels(window: Capture, instants: NDArray[np.float64]) -> NDArray[np.float64]:
    """The level of each cue at ``instants``, shaped (instant, cue); NaN where frames are missing.

    Raises ``DorfError`` if the window is too sparse for Doppler.
    """
    times = np.asarray(window.times)
    fast.check_clock(window)
    even = fast.clean(window)
    clock = np.asarray(even.times) + times.min()
    rate_hz = (len(clock) - 1) / (clock[-1] - clock[0])
    levels = [np.interp(instants, clock, cue) for cue in _echo_levels(even, rate_hz)]
    every = max(1, round(rate_hz / _POWER_RATE_HZ))
    power = _power_level(window.csi[..., ::every], rate_hz / every)
    levels.append(np.interp(instants, times[::every], power))
    is_near = np.abs(instants[:, None] - times).min(axis=1) <= max(_SLOW_S, 1 / rate_hz)
    return np.where(is_near, levels, np.nan).T


def _echo_levels(even: Capture, rate_hz: float) -> NDArray[np.float32]:
    """Three bands of Doppler for all links together, and the faster two for each link's shape alone."""
    echoes, directions = _directions(even.info.subcarriers.astype(np.int32).tobytes(), even.info.spacing_hz)
    parts = directions @ even.csi
    parts /= np.linalg.norm(parts, axis=1).mean() or 1
    parts = np.concatenate([_shapes(parts[:, :echoes]), parts], axis=1)

    bands, average = _filters(parts.shape[-1], round(rate_hz))
    power = (np.concatenate([parts.real, parts.imag]).reshape(-1, len(average)) @ bands) ** 2
    power = power.reshape(len(bands), -1, *parts.shape[1:]).mean(axis=1)
    groups = np.stack([group.mean(axis=1) for group in np.split(power, [echoes, 2 * echoes], axis=1)])
    shape, whole, noise = groups @ average + _RESOLUTION
    return 10 * np.log10(np.concatenate([whole / noise, (shape / noise)[1:]]))


def _shapes(parts: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Hold each link at a steady power and phase, which undoes whatever its own chain did."""
    gains = parts.mean(axis=-1, keepdims=True).conj().transpose(0, 2, 1) @ parts
    norms = np.linalg.norm(parts, axis=1, keepdims=True)
    inverse = gains.conj() * norms.mean(axis=-1, keepdims=True)
    return parts * (inverse / (np.abs(gains) * norms + _RESOLUTION**2))


def _power_level(csi: NDArray[np.complex64], rate_hz: float) -> NDArray[np.float64]:
    """How steadily the received power rises or falls. With one antenna this is most of what a hand does.

    Gain control moves the power too, but in steps. Clear steps are taken out, and against the others only
    the least of three changes in a row counts.
    """
    sizes = np.abs(csi)
    power = ((sizes / (sizes.max() or 1)) ** 2).mean(axis=1, dtype=float)
    logs, level = np.log(power + _RESOLUTION), np.zeros(csi.shape[-1])
    lags = {1, max(1, round(_POWER_LAG_S * rate_hz))}
    if len(level) <= 4 * max(lags):
        return level
    jitter = np.sort(np.diff(logs, 3) ** 2)
    # The 80th percentile of a squared third difference is 33 variances.
    variance = jitter[:, [jitter.shape[1] * 4 // 5]] / 33 + _RESOLUTION
    sums = without_steps(logs, np.sqrt(_STEP_VARIANCES * variance))[0].cumsum(axis=1)
    for lag in lags:
        steps = sums[:, 2 * lag :] - 2 * sums[:, lag:-lag] + sums[:, : -2 * lag]
        runs = np.stack([steps[:, : -2 * lag], steps[:, lag:-lag], steps[:, 2 * lag :]])
        steady = np.maximum(runs.min(axis=0), 0) + np.minimum(runs.max(axis=0), 0)
        level[2 * lag : -2 * lag] += (steady**2 / variance).mean(axis=0) / lag
    return 10 * np.log10(0.5 + level @ _gaussian(len(level), round(max(_AVERAGE_S * rate_hz, 2), 1)) / 0.6)


@lru_cache(maxsize=64)
def _filters(frames: int, rate_hz: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The three bands' filters, and the average that follows them."""
    slow, quick, average = (max(s * rate_hz, _NARROWEST_FRAMES) for s in (_SLOW_S, _FAST_S, _AVERAGE_S))
    slower = [_gaussian(frames, slow, order) * slow**order for order in (1, 2)]
    rest = np.eye(frames, dtype=np.float32) - _gaussian(frames, quick)
    return np.stack([*slower, rest]), _gaussian(frames, average)


@lru_cache(maxsize=64)
def _gaussian(frames: int, sigma: float, order: int = 0) -> NDArray[np.float32]:
    """``fast.smooth`` as a matrix, which is quicker on many short series."""
    return fast.smooth(np.eye(frames), sigma, order=order)


@lru_cache(maxsize=8)
def _directions(tones: bytes, spacing_hz: float) -> tuple[int, NDArray[np.complex64]]:
    """Orthonormal rows over the tones: a count of them that span the near echoes, then some that miss all."""
    offsets_hz = np.frombuffer(tones, np.int32) * spacing_hz
    near, every = _span(offsets_hz, _NEAR_S, 0.1), _span(offsets_hz, _ANY_ECHO_S, 0.01)
    others = np.random.default_rng(0).standard_normal((len(offsets_hz), _NOISE_DIRECTIONS))
    noise = np.linalg.qr(np.c_[every, others]).Q[:, every.shape[1] :]
    return near.shape[1], np.c_[near, noise].conj().T.astype(np.complex64)


def _span(
    offsets_hz: NDArray[np.floating], delays_s: tuple[float, float], least: float
) -> NDArray[np.complex128]:
    """Columns that span the paths with these delays, down to ``least`` of the strongest."""
    paths = np.exp(-2j * np.pi * np.outer(offsets_hz, np.linspace(*delays_s, 128)))
    basis, weights, _ = np.linalg.svd(paths, full_matrices=False)
    return basis[:, : min(int(np.sum(weights > least * weights[0])), len(offsets_hz) // 2)]

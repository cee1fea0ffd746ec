"""Families of slow series that describe a motion. Each track has about zero mean and unit spread."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._core import cues
from dorf._util.types import Complexes, Floats
from dorf.methods.default.gain import TINY, power
from dorf.methods.default.paths import Paths, changes

RATE_HZ = 25.0
BANDS_HZ = np.array([0.7, 1.4, 2.8, 5.6, 11.0, 22.0])
PHASES = 3

_BAND_WIDTH = 0.4
_MARGIN_S = 0.3
_LAGS = np.array([[1], [2], [4], [8], [16]])


class Tracks:
    """One recording's tracks. Averages follow its activity, so stillness around it changes little."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._bands_hz = np.minimum(BANDS_HZ, 0.45 * paths.rate_hz).astype(np.float32)[:, None]
        self._activity = _activity(paths)

    def windows(self) -> Floats:
        """Weights over time, a row each: the phases of the motion, and then all of it with its weak parts."""
        progress = np.cumsum(self._activity) - self._activity / 2
        phases = np.exp(-2 * (PHASES * progress - np.arange(PHASES)[:, None] - 0.5) ** 2) * self._activity
        whole = fast.smooth(self._activity / (self._activity + 0.05 * self._activity.max()), 5.0)
        windows = np.vstack([phases, whole])
        return np.asarray(windows / windows.sum(axis=1, keepdims=True), np.float32)

    def field(self) -> Floats:
        """Products of each link's field with itself, averaged over the sphere and then over the links.

        Such an average is a dot product of velocities, so it needs no grid, nor the fit's unknown turn.
        """
        fine = self._paths.velocity
        velocity = fast.smooth(self._slow(fine), 0.7)
        scale = self._size(_length(velocity))[:, None]
        velocity, fine = velocity / scale, fine / np.sqrt(scale / scale.max())
        packed = np.concatenate([fine[:, 0] + 1j * fine[:, 1], fine[:, 2]])
        # A difference of frames is a poor derivative near the highest frequency.
        turns = 2 * np.pi * self._bands_hz / self._paths.rate_hz
        spectrum = self._bands(packed).sum(axis=0) * np.exp(0.49 * turns**2) / self._bands_hz**0.25

        heading = velocity / np.sqrt(_length(velocity) ** 2 + 0.1)[:, None]
        turning = np.multiply(*_around(heading)).sum(axis=1).mean(axis=0)
        place = np.cumsum(velocity, axis=-1)
        place -= self._mean(place)
        place /= self._size(_length(place))[:, None]
        chords = _length(np.subtract(*_around(place))).mean(axis=0)
        reaches = [_length(place - rest).mean(axis=0) for rest in (place[..., :1], place[..., -1:], 0)]
        shape = [3 * turning, 2 * (chords / self._size(chords) - 0.9), 2 * (np.array(reaches) - 1.1)]
        return np.vstack([self._levels(spectrum), *shape])

    def doppler(self) -> Floats:
        """Power and sign in each Doppler band, with the weak paths raised: they show the smaller limbs."""
        change = self._slow(power(changes(self._paths.signed, self._paths.rate_hz)))
        evened = self._paths.signed / (self._mean(change) + TINY) ** 0.25
        bands = self._bands(evened) * self._bands_hz**1.75
        return np.vstack([self._levels(bands.sum(axis=0)), 2 * self._signs(bands, 0.2)])

    def energy(self) -> Floats:
        """The same of the strong paths, above the noise."""
        total = self._above_noise.sum(axis=0)
        levels = 2 * (np.sqrt(total / (self._mean(total).mean() + TINY)) - 0.8)
        return np.vstack([levels, 3 * self._signs(self._above_noise, 0.5)])

    def strength(self) -> Floats:
        """The power in each band as a share of the channel's, which tells a hand from a body."""
        density = self._above_noise.sum(axis=0) * self._paths.share / self._paths.rate_hz
        return np.asarray(np.log(density + 1e-5) / 2 + 3.7)

    def ripples(self) -> Floats:
        """Amplitude and phase of each link at unit size, shaped (link, track, time): where the motion is."""
        parts = np.stack([self._ripples.real, self._ripples.imag], axis=1)
        parts = parts / self._size(np.sqrt(np.mean(parts**2, axis=2)))[:, :, None]
        return np.asarray(parts.reshape(len(parts), -1, parts.shape[-1]))

    def amplitude(self) -> Floats:
        """Each link's amplitude at its true size, shaped likewise. A link with noise alone gives zero."""
        amplitude = self._ripples.real
        steps = np.mean(np.diff(amplitude, prepend=amplitude[..., :1]) ** 2, axis=1)
        noise = np.minimum(_quiet(fast.smooth(steps, 8.0)), 1e-3)
        moving = np.maximum(1 - 2 * noise / (self._size(np.sqrt(np.mean(amplitude**2, axis=1))) ** 2), 0)
        return np.asarray(12 * amplitude * np.sqrt(moving)[:, None])

    @cached_property
    def _ripples(self) -> Complexes:
        ripples = self._slow(self._paths.ripples)
        return np.asarray(ripples - self._mean(ripples))

    @cached_property
    def _above_noise(self) -> Floats:
        bands = self._bands(self._paths.components)
        # Noise is about white. Where little is still, the slow bands are never quiet.
        noise = np.minimum(_quiet(bands), 4 * _quiet(bands).min())
        return np.asarray(np.maximum(bands - 1.5 * noise, 0) * self._bands_hz**1.5)

    def _bands(self, series: NDArray[Any]) -> Floats:
        """Shaped (sign, band, time)."""
        centres = (np.concatenate([self._bands_hz, -self._bands_hz])[:, 0] / self._paths.rate_hz).tolist()
        powers = cues.band_powers(series.astype(np.complex64, copy=False), centres, _BAND_WIDTH)
        return self._slow(powers).reshape(2, len(BANDS_HZ), -1)

    def _levels(self, bands: Floats) -> Floats:
        return np.asarray(np.log(bands / (self._mean(bands).mean() + TINY) + 0.02) + 1)

    def _signs(self, bands: Floats, doubt: float) -> Floats:
        total = bands.sum(axis=0)
        return np.asarray((bands[0] - bands[1]) / (total + doubt * self._mean(total) + TINY))

    def _slow(self, series: NDArray[Any]) -> NDArray[Any]:
        return _slowed(series, self._paths.rate_hz)

    def _mean(self, series: Floats) -> Floats:
        return np.asarray(series @ self._activity)[..., None]

    def _size(self, series: Floats) -> Floats:
        return np.asarray(np.sqrt(self._mean(series**2)) + 1e-9)


def trimmed(paths: Paths) -> Paths:
    """The stretch that holds the motion, as it would be cut from a stream."""
    start_s, end_s = np.searchsorted(np.cumsum(_activity(paths)), [0.005, 0.995]) / RATE_HZ
    return paths.between(start_s - _MARGIN_S, end_s + _MARGIN_S)


def _activity(paths: Paths) -> Floats:
    """How much moves at each instant, with sum 1."""
    change = power(changes(paths.components, paths.rate_hz)).sum(axis=0)
    energy = fast.smooth(_slowed(change, paths.rate_hz), 3.0)
    activity = np.maximum(energy - 2 * _quiet(energy), 1e-4 * energy) ** 0.75 + TINY
    return np.asarray(activity / activity.sum())


def _slowed(series: NDArray[Any], rate_hz: float) -> NDArray[Any]:
    return fast.resample(series, np.arange(series.shape[-1]) / rate_hz, rate_hz=RATE_HZ)


def _quiet(series: Floats) -> Floats:
    """The level of the quietest sixth of the time."""
    rank = series.shape[-1] // 6
    return np.partition(series, rank)[..., rank, None]


def _length(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.sum(vectors**2, axis=1)))


def _around(series: Floats) -> tuple[Floats, Floats]:
    """The values each lag after and before every instant, shaped (..., lag, time)."""
    frames = np.arange(series.shape[-1])
    return series.take(frames + _LAGS, -1, mode="clip"), series.take(frames - _LAGS, -1, mode="clip")

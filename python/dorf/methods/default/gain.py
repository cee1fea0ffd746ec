"""What levelling a receiver's gain takes from the motion, and how much of it can be had back."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._steps import without_steps
from dorf._util.types import Complexes, Floats
from dorf.capture import Capture
from dorf.fast._trial import Radio
from dorf.fast.clock import clock_of

TINY = 1e-12

_MOST_STEPS = 0.1
"""If more frames than this share hold a step, the gain control has drowned the received power."""


def levelled(capture: Capture, rate_hz: float) -> Capture:
    """The cleaned capture with a mean power of 1.

    A lone antenna gets its received power back: in a narrow band that is most of what a hand does to it.
    """
    cleaned = fast.clean(capture, rate_hz=rate_hz)
    csi = _unit(cleaned.csi)
    if len({rx for rx, _ in capture.info.links}) == 1 and not is_coupled(capture):
        level = fast.resample(_received_level(capture), clock_of(capture), rate_hz=rate_hz)
        csi *= np.exp(level - level.mean()).take(np.arange(csi.shape[-1]), mode="clip")
    return replace(cleaned, csi=csi)


def is_coupled(capture: Capture) -> bool:
    """Whether the card is known to scale each packet by one factor of its own."""
    return bool(Radio.of(capture.info, capture.info.subcarriers).is_coupled)


def across_static(bins: Complexes, capture: Capture) -> Complexes:
    """(link, bin, time) ``bins`` without what lies along each antenna's static channel.

    Cleaning may leave only the phase or only the size of that part, and a real series turns both ways alike.
    """
    rest, antennas = np.empty_like(bins), np.array([rx for rx, _ in capture.info.links])
    for antenna in np.unique(antennas):
        series = bins[antennas == antenna].reshape(-1, bins.shape[-1])
        static = series.mean(axis=-1)
        along = np.outer(static, static.conj() @ series / (power(static).sum() + TINY))
        rest[antennas == antenna] = (series - along).reshape(-1, *bins.shape[1:])
    return rest


def power(series: NDArray[Any]) -> Floats:
    return np.asarray(series.real**2 + series.imag**2)


def _unit(csi: Complexes) -> Complexes:
    # The peak goes first, since squares of raw values may overflow or vanish.
    parts = np.ascontiguousarray(csi).view(csi.real.dtype) / (np.abs(csi).max() or 1)
    return np.asarray(parts / np.float32(np.sqrt(2 * np.mean(parts**2)) + TINY)).view(csi.dtype)


def _received_level(capture: Capture) -> Floats:
    """The logarithm of each frame's amplitude, without the gain control's steps."""
    level = np.log(power(_unit(capture.csi)).mean(axis=(0, 1)) + TINY) / 2
    steady, is_step = without_steps(level, 3.5 * np.median(np.abs(np.diff(level, 2, prepend=level[0]))))
    return np.zeros_like(level) if is_step.mean() > _MOST_STEPS else np.asarray(steady.clip(-5, 5))

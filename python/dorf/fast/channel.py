"""Stages across the subcarriers: phase sanitisation and the delay profile."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import complex_array, one_of
from dorf.capture import Capture, array_info
from dorf.errors import DorfError
from dorf.fast._arrays import flat
from dorf.fast._trial import CoreCapture, Hardware, checked
from dorf.fast.clock import checked_rate
from dorf.fast.presets import Preset, is_paper
from dorf.tones import MAX_TONE, resolve_tones


@dataclass(frozen=True, eq=False, repr=False)
class CleanCapture(Capture):
    """A capture from ``clean``."""

    gain: NDArray[np.float32] | None = None
    """What levelling divided each link by, shaped (link, time): the gain control, and some of the motion."""


def sanitize_phase(
    csi: ArrayLike | Capture,
    *,
    method: Literal["align", "line"] = "align",
    subcarriers: ArrayLike | None = None,
) -> NDArray[np.complex64]:
    """Remove the phase and the timing offset that a receiver adds to each packet. Magnitudes stay.

    ``csi`` is shaped (..., link, subcarrier, time), and so is the result. ``"align"`` matches each packet to
    the static channel. The paper's ``"line"`` subtracts a line fitted to each packet's unwrapped phase.
    """
    paper = one_of(method, "method", ("align", "line")) == "line"
    if isinstance(csi, Capture):
        values, info = _own_tones(csi, subcarriers), csi.info
    else:
        values, tones = resolve_tones(csi, subcarriers)
        # A line belongs to one link alone, so no axis need mean links.
        info = array_info(tones, 1 if paper or values.ndim == 2 else values.shape[-3])
    trials = values.reshape(-1, len(info.links), *values.shape[-2:])
    return stages.sanitize_phase(trials, Hardware.of(info, info.subcarriers), paper).reshape(values.shape)


def clean(capture: Capture, *, preset: Preset = "default", rate_hz: float | None = None) -> CleanCapture:
    """A capture as the Doppler stage sees it: sanitised, and on an even clock at its own rate or ``rate_hz``.

    The default preset also levels the gain control's steps and drops glitches. A straight line bridges a gap.

    >>> amplitudes = np.abs(clean(dorf.read("wave.pcap")).csi)
    """
    trial = CoreCapture.of(checked(capture))
    csi, gain, rate_hz = stages.clean(
        trial, is_paper(preset), None if rate_hz is None else checked_rate(rate_hz)
    )
    times = None if capture.times is None else np.arange(csi.shape[-1]) / rate_hz
    info = replace(capture.info, subcarriers=np.array(trial.radio.tones, np.int32))
    return CleanCapture(csi, times, info, gain=gain)


def delay_profile(
    csi: ArrayLike | Capture, *, subcarriers: ArrayLike | None = None, bins: ArrayLike | None = None
) -> NDArray[np.complex64]:
    """Equation 3: (..., subcarrier, time) to (..., bin, time). A later path falls in a later bin.

    An array alone gets the paper's N-point IDFT. With a capture, ``subcarriers`` or ``bins`` it is the IDFT
    on the true tone numbers, where a bin is one over the bandwidth; its bins count up from 0, and the last
    quarter are the negative ones. ``bins`` picks some, such as ``range(-2, 6)``.
    """
    if isinstance(csi, Capture):
        values, tones = _own_tones(csi, subcarriers), csi.info.subcarriers.tolist()
    elif subcarriers is None and bins is None:
        values, tones = complex_array(csi, "csi", ("subcarrier", "time")), None
    else:
        values, numbers = resolve_tones(csi, subcarriers)
        tones = numbers.tolist()
    profile = stages.delay_profile(flat(values, 2), tones, None if bins is None else _checked_bins(bins))
    return profile.reshape(*values.shape[:-2], *profile.shape[1:])


def _own_tones(capture: Capture, subcarriers: ArrayLike | None) -> NDArray[np.complex64]:
    if subcarriers is not None and not np.array_equal(subcarriers, capture.info.subcarriers):
        raise DorfError("subcarriers= is for arrays: a capture has its own")
    return checked(capture).csi


def _checked_bins(bins: ArrayLike) -> list[int]:
    numbers = np.asarray(bins)
    if numbers.ndim != 1 or numbers.dtype.kind not in "iu" or not 0 < len(numbers) <= 4 * MAX_TONE:
        raise DorfError(f"bins must list 1 to {4 * MAX_TONE:,} whole numbers, got {bins!r}")
    return [int(number) for number in numbers]

"""What the core needs to know of a capture, and the checks that several stages share."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_positive, complex_array, one_of, real_array
from dorf.capture import Capture, CaptureInfo
from dorf.errors import DorfError
from dorf.tones import USED_TONES, carrying_tones

Preset = Literal["default", "paper"]

WINDOW_S = 0.32
NOMINAL_RATE_HZ = 100.0
"""Windows on an array without a clock span as many samples as at this rate."""

MAX_LINKS = 64
MAX_RATE_HZ = 100_000

_COUPLED_CHAINS = {"iwl5300": True, "ar9300": False, "qca9300": False}


@dataclass(frozen=True)
class Radio:
    tones: list[int]
    chains: list[int]
    is_coupled: bool | None
    """Whether the receive chains share one gain and one phase; ``None`` leaves it to the packets."""

    @classmethod
    def of(cls, info: CaptureInfo, tones: NDArray[np.int32]) -> "Radio":
        if len(info.links) > MAX_LINKS:
            raise DorfError(
                f"csi has {len(info.links):,} links, and the limit is {MAX_LINKS}. Is its axis order "
                f"(..., link, subcarrier, time)?"
            )
        chip = info.chip or ("iwl5300" if np.array_equal(tones, USED_TONES[30]) else "")
        return cls(tones.tolist(), [rx for rx, _ in info.links], _COUPLED_CHAINS.get(chip))


@dataclass(frozen=True)
class Trial:
    csi: NDArray[np.complex64]
    times: NDArray[np.float64]
    radio: Radio
    wavelength: float | None = None
    """The length of one Doppler cycle in the result's unit; ``None`` asks for cycles per frame."""

    @classmethod
    def of(cls, capture: Capture, wavelength: float | None = None) -> "Trial":
        """``capture`` must be ``checked``."""
        csi, tones = carrying_tones(capture.csi, capture.info.subcarriers)
        return cls(csi, clock_of(capture), Radio.of(capture.info, tones), wavelength)


def checked(capture: Capture) -> Capture:
    """A capture with sound CSI, which its owner may have changed since it was read."""
    csi = complex_array(capture.csi, "csi", ("link", "subcarrier", "time"))
    described = (len(capture.info.links), len(capture.info.subcarriers))
    if csi.shape[:-1] != described:
        raise DorfError(f"csi has shape {csi.shape}, but its info lists {described} links and subcarriers")
    return replace(capture, csi=csi)


def clock_of(capture: Capture) -> NDArray[np.float64]:
    frames = capture.csi.shape[-1]
    return (
        np.arange(frames) / NOMINAL_RATE_HZ if capture.times is None else checked_times(capture.times, frames)
    )


def checked_times(times: ArrayLike, frames: int) -> NDArray[np.float64]:
    seconds = real_array(times, "times", ("time",), np.float64)
    if seconds.shape != (frames,):
        raise DorfError(f"times has shape {seconds.shape}, but the last axis, time, has {frames} frames")
    return seconds


def checked_rate(rate_hz: float) -> float:
    if check_positive(rate_hz, "rate_hz") > MAX_RATE_HZ:
        raise DorfError(f"rate_hz is frames per second, at most {MAX_RATE_HZ:,}; got {rate_hz:g}")
    return float(rate_hz)


def is_paper(preset: Preset) -> bool:
    return one_of(preset, "preset", ("default", "paper")) == "paper"


def check_size(shape: tuple[int, ...], name: str) -> None:
    if math.prod(shape) > stages.MAX_VALUES:
        raise DorfError(f"{name} would be shaped {shape}, past the limit of {stages.MAX_VALUES:,} values")


def flat(array: NDArray[Any], kept_axes: int) -> NDArray[Any]:
    """``array`` with all but its last axes merged into one."""
    return array.reshape(-1, *array.shape[array.ndim - kept_axes :])

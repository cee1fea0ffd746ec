"""The tone numbers of a bare CSI array."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import complex_array
from dorf.errors import DorfError

LIGHT_M_S = 299_792_458.0
SPACING_HZ = 312_500.0
MAX_TONE = 4096


def _both_sides(first: int, last: int) -> NDArray[np.int32]:
    return np.r_[-last : -first + 1, first : last + 1].astype(np.int32)


USED_TONES = {
    30: np.r_[-28:-1:2, -1, 1:28:2, 28].astype(np.int32),
    52: _both_sides(1, 26),
    56: _both_sides(1, 28),
    114: _both_sides(2, 58),
    242: _both_sides(2, 122),
}
"""Tone numbers by tone count: the Intel 5300's at 20 MHz, then legacy 20 MHz and HT/VHT at 20 to 80 MHz."""

_USED_IN_FULL_FFT = {64: 56, 128: 114, 256: 242}
_AXES = "shaped (..., link, subcarrier, time)"


def resolve_tones(
    csi: ArrayLike, subcarriers: ArrayLike | None
) -> tuple[NDArray[np.complex64], NDArray[np.int32]]:
    """Check (..., subcarrier, time) CSI and number its tones, from ``subcarriers`` or from their count."""
    values = complex_array(csi, "csi", ("subcarrier", "time"))
    count = values.shape[-2]
    if subcarriers is not None:
        return values, _given_tones(subcarriers, values.shape)
    if count in USED_TONES:
        return values, USED_TONES[count]
    if count not in _USED_IN_FULL_FFT:
        known = ", ".join(str(n) for n in sorted(USED_TONES | _USED_IN_FULL_FFT))
        raise DorfError(
            f"csi must be {_AXES}, but shape {values.shape} has {count} subcarriers, which is none of "
            f"{known}. Check the axis order, or give the tone numbers as subcarriers="
        )
    if _is_in_fft_order(values):
        raise DorfError(
            f"the {count} subcarriers have their nulls in the middle, so they are in FFT order. csi must be "
            f"{_AXES} with tones ascending in frequency: apply np.fft.fftshift(csi, axes=-2), or sort the "
            f"tones and give their numbers as subcarriers="
        )
    return values, np.arange(-count // 2, count // 2, dtype=np.int32)


def is_own_layout(csi: NDArray[Any]) -> bool:
    """Whether ``resolve_tones`` can number the tones of (..., subcarrier, time) CSI from their count."""
    count = csi.shape[-2]
    return count in USED_TONES or (count in _USED_IN_FULL_FFT and not _is_in_fft_order(csi))


def carrying_tones(
    csi: NDArray[np.complex64], tones: NDArray[np.int32]
) -> tuple[NDArray[np.complex64], NDArray[np.int32]]:
    """CSI and its tones, less those of a full FFT that some frames leave empty or fill with junk."""
    count = len(tones)
    if count not in _USED_IN_FULL_FFT or (tones[0], tones[-1]) != (-count // 2, count // 2 - 1):
        return csi, tones
    used = USED_TONES[_USED_IN_FULL_FFT[count] if count > 64 else 52]
    return csi.take(used + count // 2, axis=-2), used


def bandwidth_hz(tones: NDArray[np.int32], spacing_hz: float = SPACING_HZ) -> float:
    """The narrowest Wi-Fi channel that holds the tones."""
    span = (int(tones[-1]) - int(tones[0]) + 1) * spacing_hz
    return 20e6 * 2.0 ** max(0, math.ceil(math.log2(span / 20e6)))


def _given_tones(subcarriers: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.int32]:
    tones = np.asarray(subcarriers)
    if tones.shape != (shape[-2],):
        raise DorfError(
            f"subcarriers= has shape {tones.shape}, but csi of shape {shape} has {shape[-2]} subcarriers "
            f"when read in the axis order (..., link, subcarrier, time)"
        )
    if tones.dtype.kind not in "iuf" or not np.all((tones == np.round(tones)) & (abs(tones) <= MAX_TONE)):
        raise DorfError(f"subcarriers= must be whole tone numbers from {-MAX_TONE} to {MAX_TONE}")
    tones = tones.astype(np.int32)
    if np.any(np.diff(tones) <= 0):
        raise DorfError("subcarriers= must ascend in frequency, with no tone twice")
    return tones


def _is_in_fft_order(csi: NDArray[Any]) -> bool:
    """In FFT order the guard tones lie in the middle; centred, they lie at both ends."""
    count = csi.shape[-2]
    guard = (count - _USED_IN_FULL_FFT[count] - 2) // 2 - 1
    sample = csi.reshape(-1, count, csi.shape[-1])[:16, :, :256]
    level = np.abs(sample).mean(axis=(0, 2))
    middle = np.r_[count // 2 - guard : count // 2, count // 2 + 1 : count // 2 + guard + 1]
    ends = np.r_[1 : guard + 1, count - guard : count]
    typical = np.median(level) + np.finfo(np.float32).tiny
    # Nulls are zero on most chips, and junk far above the signal on Broadcom's.
    middle_oddness, end_oddness = (
        np.abs(np.log10(level[tones] / typical + 1e-6)).mean() for tones in (middle, ends)
    )
    return bool(middle_oddness > 1 and middle_oddness > 2 * end_oddness)

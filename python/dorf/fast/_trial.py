"""What the core needs to know of a capture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import complex_array
from dorf.capture import Capture, CaptureInfo, Recording
from dorf.errors import DorfError
from dorf.fast.clock import clock_of
from dorf.tones import USED_TONES, carrying_tones

MAX_LINKS = 64

_COUPLED_CHAINS = {"iwl5300": True, "ar9300": False, "qca9300": False}


@dataclass(frozen=True)
class Hardware:
    tones: list[int]
    chains: list[int]
    is_coupled: bool | None
    """Whether the receive chains share one gain and one phase; ``None`` leaves it to the packets."""
    has_phase: bool

    @classmethod
    def of(cls, info: CaptureInfo, tones: NDArray[np.int32]) -> "Hardware":
        if len(info.links) > MAX_LINKS:
            raise DorfError(
                f"csi has {len(info.links):,} links, and the limit is {MAX_LINKS}. Is its axis order "
                f"(..., link, subcarrier, time)?"
            )
        chip = info.chip or ("iwl5300" if np.array_equal(tones, USED_TONES[30]) else "")
        return cls(tones.tolist(), [rx for rx, _ in info.links], _COUPLED_CHAINS.get(chip), info.has_phase)


@dataclass(frozen=True)
class CoreCapture:
    csi: NDArray[np.complex64]
    times: NDArray[np.float64]
    radio: Hardware
    wavelength: float | None = None
    """The length of one Doppler cycle in the result's unit; ``None`` asks for cycles per frame."""

    @classmethod
    def of(cls, capture: Capture, wavelength: float | None = None) -> "CoreCapture":
        """``capture`` must be ``checked``."""
        csi, tones = carrying_tones(capture.csi, capture.info.subcarriers)
        return cls(csi, clock_of(capture), Hardware.of(capture.info, tones), wavelength)


def trials_of(recording: Recording) -> list[CoreCapture]:
    """A recording's captures as the core takes them."""
    trials = [CoreCapture.of(checked(capture)) for capture in recording]
    if len({capture.times is None for capture in recording}) != 1:
        raise DorfError("a recording needs a capture from each receiver, all with a clock or all without")
    return trials


def checked(capture: Capture) -> Capture:
    """A capture with sound CSI, which its owner may have written to since it was made."""
    if not isinstance(capture, Capture):
        raise DorfError(f"a Capture is needed, as from dorf.read, but got a {type(capture).__name__}")
    complex_array(capture.csi, "csi", ("link", "subcarrier", "time"))
    return capture

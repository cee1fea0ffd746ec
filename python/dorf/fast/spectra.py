"""The Doppler spectrogram: what plots draw and networks train on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_int, check_positive
from dorf.capture import Capture, Recording
from dorf.errors import DorfError
from dorf.fast._arrays import flat
from dorf.fast._trial import trials_of
from dorf.fast.clock import MAX_RATE_HZ, NOMINAL_RATE_HZ
from dorf.fast.presets import WINDOW_S

MAX_BINS = 4096
MAX_STATIC_S = 100

_CHANNELS = ("signed, strongest", "signed, weaker", "amplitude, strongest", "amplitude, weaker")


@dataclass(frozen=True, eq=False, repr=False)
class Spectrogram:
    """Power through time and frequency, of the 3 strongest principal components and of the next 9."""

    power: NDArray[np.float32]
    """Shaped (..., channel, frequency, time). Noise alone gives about 1, and a gap exactly 1."""
    frequencies: NDArray[np.float64]
    """Ascending, in Hz, or in cycles per sample without a clock. They start at 0 unless ``is_signed``."""
    times: NDArray[np.float64]
    """Each column's centre: seconds from the first frame, or sample numbers without a clock."""

    @classmethod
    def of(cls, recording: Recording, arrays: tuple[NDArray[Any], ...]) -> "Spectrogram":
        """From the core's arrays, which count a recording without a clock at the nominal rate."""
        power, frequencies, times = arrays
        unit = NOMINAL_RATE_HZ if recording[0].times is None else 1.0
        return cls(power, frequencies / unit, times * unit)

    @property
    def is_signed(self) -> bool:
        """Whether the first two channels tell a path that shortens (positive) from one that lengthens."""
        return bool(self.frequencies[0] < 0)

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names. The amplitudes' come last, and are the same at both signs."""
        return _CHANNELS[-self.power.shape[-3] :]

    def __repr__(self) -> str:
        return f"<Spectrogram: power shaped {self.power.shape}{', signed' if self.is_signed else ''}>"


@dataclass(frozen=True, kw_only=True)
class SpectrogramSettings:
    """The options of ``spectrogram``."""

    window_s: float = WINDOW_S
    """The Hann window, which spans 8 frames at least."""
    hop_s: float = 0.04
    """From one column to the next, rounded to whole frames."""
    columns: int | None = None
    """A count of columns that span the recording, in place of ``hop_s``."""
    top_hz: float | None = None
    """By default half the frame rate, at most 50 Hz. Frequencies past half the rate hold 1."""
    bins: int = 32
    """How many frequencies lie above 0."""
    static_s: float | None = None
    """The static channel is what a Gaussian of this many seconds keeps; by default it is the mean."""
    signed: bool | None = None
    """Whether to add the signed channels, which need phase; by default, if several antennas share theirs."""
    link: int | None = None
    """One link, in place of all together."""

    def check(self, recording: Recording) -> None:
        """Raise a ``DorfError`` if the recording cannot give such a spectrogram."""
        if self.link is not None:
            check_int(self.link, "link", 0, sum(len(capture.csi) for capture in recording) - 1)
        if self.signed and not all(capture.info.has_phase for capture in recording):
            raise DorfError("a signed spectrogram needs phase, and the capture holds amplitudes only")

    def __post_init__(self) -> None:
        check_positive(self.window_s, "window_s")
        check_positive(self.hop_s, "hop_s")
        check_int(self.bins, "bins", 1, MAX_BINS)
        if self.columns is not None:
            check_int(self.columns, "columns", 1, 10**7)
        for name, least, most in (("top_hz", 0.1, MAX_RATE_HZ / 2), ("static_s", 0.01, MAX_STATIC_S)):
            if (value := getattr(self, name)) is not None and not least <= check_positive(
                value, name
            ) <= most:
                raise DorfError(f"{name} must be {least:g} to {most:,g}, got {value:g}")


@overload
def spectrogram(csi: Capture | NDArray[Any], **options: Any) -> Spectrogram: ...
@overload
def spectrogram(csi: Sequence[Capture | Recording], **options: Any) -> list[Spectrogram]: ...
def spectrogram(
    csi: Capture | NDArray[Any] | Sequence[Capture | Recording],
    *,
    rate_hz: float | None = None,
    subcarriers: ArrayLike | None = None,
    **options: Any,
) -> Spectrogram | list[Spectrogram]:
    """The spectrogram of a capture, of a (..., link, subcarrier, time) array, or of each item of a list.

    An item that is a tuple of captures is one recording from several receivers. ``rate_hz`` and
    ``subcarriers`` describe an array, and ``options`` are the fields of ``SpectrogramSettings``. The result
    is signed if the radio has phase, and several antennas that share it.

    >>> result = dorf.fast.spectrogram(dorf.simulate.gesture("push-pull").capture, top_hz=25)
    >>> decibels = 10 * np.log10(result.power[0])
    """
    settings = SpectrogramSettings(**options)
    items: Any = [csi] if isinstance(csi, Capture) else csi
    if isinstance(items, Sequence) and all(map(_is_recording, items[:1])):
        if rate_hz is not None or subcarriers is not None:
            raise DorfError("rate_hz= and subcarriers= are for arrays: a capture has its own")
        results = _spectrograms([item if isinstance(item, tuple) else (item,) for item in items], settings)
        return results[0] if isinstance(csi, Capture) else results
    if isinstance(csi, str | os.PathLike):
        raise DorfError(f"expected a capture or an array, got the path {csi}: open it with dorf.read")
    values = np.asarray(cast(ArrayLike, csi))
    trials = flat(values, 3) if values.ndim > 3 and values.size else [values]
    captures: list[Recording] = [
        (Capture.from_array(each, rate_hz=rate_hz, subcarriers=subcarriers),) for each in trials
    ]
    results = _spectrograms(captures, settings)
    if len({result.is_signed for result in results}) > 1:
        raise DorfError("some trials of the array have phase and others none: give signed=False")
    power = np.stack([result.power for result in results])
    return replace(results[0], power=power.reshape(values.shape[:-3] + power.shape[1:]))


def _is_recording(item: object) -> bool:
    return isinstance(item[0] if isinstance(item, tuple) and item else item, Capture)


def _spectrograms(recordings: list[Recording], settings: SpectrogramSettings) -> list[Spectrogram]:
    trials = [trials_of(recording) for recording in recordings]
    for recording in recordings:
        settings.check(recording)
    found = stages.spectrograms(trials, settings)
    return [Spectrogram.of(*pair) for pair in zip(recordings, found, strict=True)]

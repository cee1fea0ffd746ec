"""A recording's feature vector: random kernels on pairs of tracks, pooled over the phases of the motion."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._core import cues as features
from dorf.capture import Recording
from dorf.errors import DorfError

FAMILIES = ("field", "doppler", "energy", "strength", "ripples", "amplitude")
MAX_SECONDS = 600

_TAPS = 7
_TERMS = 2
_MAX_DILATION = 10
_BIASES = {"amplitude": 0.4, "ripples": 0.7}
_CHANGE_ONLY = ("amplitude",)
"""Families whose kernels sum to zero, so that no track's level counts."""


def kernel_features(
    recording: Recording, families: tuple[str, ...], kernels: int, seed: int, *, augment: bool
) -> NDArray[np.uint8]:
    """Each kernel's proportion of positive values under four windows, in 255ths.

    Shaped (copy, family, feature): the recording itself, and then its augmented copies.
    """
    return describe(recording, families, kernels, seed, augment=augment)[0]


def describe(
    recording: Recording,
    families: tuple[str, ...],
    kernels: int,
    seed: int,
    *,
    augment: bool,
    pictures: Sequence[fast.SpectrogramSettings] = (),
    restore_level: bool = True,
) -> tuple[NDArray[np.uint8], list[fast.Spectrogram]]:
    """``kernel_features``, and from the same cleaning a spectrogram, to 50 Hz, for each of ``pictures``.

    ``restore_level`` gives a lone antenna its received level back, as models of format 1 expect.
    """
    trials = fast.trials_of(recording)
    for capture, trial in zip(recording, trials, strict=True):
        if (seconds := np.ptp(trial.times)) > MAX_SECONDS and (timing := fast.timing_of(capture)):
            seconds = timing.duration_s
        if seconds > MAX_SECONDS:
            raise DorfError(
                f"the recording lasts {seconds:,.0f} s, and a trial may last {MAX_SECONDS} s: "
                f"dorf predict --segment finds the gestures in a long one"
            )
    copies_seed = seed << 32 | zlib.crc32(trials[0].csi[0, 0].tobytes()) if augment else None
    drawn = [_planned(family, kernels, seed) for family in families]
    found, spectra = features.describe(trials, drawn, copies_seed, list(pictures), restore_level)
    return found.reshape(3 if augment else 1, len(families), -1), [
        fast.Spectrogram.of(recording, arrays) for arrays in spectra
    ]


def draw(family: str, count: int, seed: int) -> tuple[NDArray[Any], ...]:
    """The kernels' taps (kernel, term, tap), dilations, biases and picks (kernel, term, 3).

    The remainders of the picks choose each term's track, antenna and stream, however many there are.
    """
    # NumPy promises that this generator's numbers never change, and saved models rely on that.
    random = np.random.RandomState([seed, *family.encode()])
    taps = random.standard_normal((count, _TERMS, _TAPS))
    centred = (random.uniform(size=(count, _TERMS, 1)) < 0.5) | (family in _CHANGE_ONLY)
    taps -= centred * taps.mean(axis=2, keepdims=True)
    taps /= np.linalg.norm(taps, axis=(1, 2), keepdims=True)
    dilations = ((_MAX_DILATION + 1) ** random.uniform(size=count)).astype(np.uint8)
    biases = _BIASES.get(family, 1.0) * random.standard_normal(count)
    picks = random.randint(2**30, size=(3, count, _TERMS), dtype=np.int64)
    return taps, dilations, biases, picks.transpose(1, 2, 0)


@lru_cache(maxsize=4 * len(FAMILIES))
def _planned(family: str, count: int, seed: int) -> features.Kernels:
    parts = (part.tolist() for part in draw(family, count, seed))
    return features.Kernels(family, list(zip(*parts, strict=True)))

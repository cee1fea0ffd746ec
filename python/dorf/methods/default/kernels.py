"""The random convolutional kernels of each family, and the features that they give a recording."""

import zlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._core import features
from dorf._util.types import Arrays
from dorf.capture import Recording
from dorf.errors import DorfError

MOTION = ("field", "doppler", "energy", "strength")
"""The families that say how something moves, wherever it is."""
LOG_SPECTROGRAM = "spectrogram"
PLACE = ("ripples", "amplitude", "bearing", "tones")
"""The families that depend on where the person and the antennas stand."""
LEVEL = "level"
FAMILIES = (*MOTION, LOG_SPECTROGRAM, *PLACE, LEVEL)
MAX_SECONDS = 600
WINDOWS = 4
"""Each kernel gives a feature for each of this many stretches of the motion."""

_TAPS = 7
_TERMS = 2
_MAX_DILATION = 10
_BIASES = {"amplitude": 0.4, "ripples": 0.7}
_CHANGE_ONLY = ("amplitude",)
"""Families whose kernels sum to zero, so that no channel's level counts."""

_LOG_SPECTROGRAM_TAPS = 5
_LOG_SPECTROGRAM_DILATIONS = (1, 2, 4, 8)
_LOG_SPECTROGRAM_BIAS = 1.0
_SLOW_ROW_CHANCE = 0.15
_SLOW_ROW_WEIGHT = 0.3

Drawn = tuple[NDArray[Any], ...]


@dataclass(frozen=True, eq=False)
class KernelBank:
    """The kernels of each family as arrays, in the order of the features."""

    families: dict[str, Drawn]
    _planned: list[features.FamilyKernels] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_planned", [_plan(*family) for family in self.families.items()])

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelBank, (self.families,)

    def __deepcopy__(self, _: object) -> "KernelBank":
        return self

    def describe(self, recording: Recording, *, copy_seed: int | None, restore_level: bool) -> Arrays:
        """``features`` (copy, family, feature) and, if a family reads them, ``log_spectrograms``.

        The first copy is the recording itself. With a ``copy_seed``, an augmented one follows.
        """
        trials = fast.trials_of(recording)
        for capture, trial in zip(recording, trials, strict=True):
            if (seconds := float(np.ptp(trial.times))) > MAX_SECONDS and (timing := fast.timing_of(capture)):
                seconds = timing.duration_s
            if seconds > MAX_SECONDS:
                raise DorfError(
                    f"the recording lasts {seconds:,.0f} s, and a trial may last {MAX_SECONDS} s: "
                    f"dorf predict --segment finds the gestures in a long one"
                )
        seed = None if copy_seed is None else copy_seed << 32 | zlib.crc32(trials[0].csi[0, 0].tobytes())
        rows, log_spectrograms = zip(
            *features.describe(trials, self._planned, seed, restore_level), strict=True
        )
        found = {"features": np.reshape(rows, (len(rows), len(self.families), -1))}
        if log_spectrograms[0] is None:
            return found
        # The features are bytes, which would hide an overflow in the spectrogram that they come from.
        if not np.abs(log_spectrograms).max() <= np.finfo(np.float16).max:
            raise DorfError("its spectrogram is not finite")
        return found | {"log_spectrograms": np.array(log_spectrograms, np.float16)}

    def state(self) -> Arrays:
        return {
            f"kernels.{name}.{at}": part
            for name, parts in self.families.items()
            for at, part in enumerate(parts)
        }

    @classmethod
    def restore(cls, state: Arrays, families: tuple[str, ...]) -> "KernelBank":
        def parts(name: str) -> Drawn:
            return tuple(state[key] for key in sorted(state) if key.startswith(f"kernels.{name}."))

        return cls({name: parts(name) for name in families})


@lru_cache(maxsize=4)
def draw_kernels(families: tuple[str, ...], count: int, seed: int) -> KernelBank:
    return KernelBank({family: draw(family, count, seed) for family in families})


def draw(family: str, count: int, seed: int) -> Drawn:
    # NumPy promises that this generator's numbers never change, and models of format 1 rely on that.
    random = np.random.RandomState([seed, *family.encode()])
    return (
        _on_log_spectrogram(random, count)
        if family == LOG_SPECTROGRAM
        else _on_channels(random, count, family)
    )


def _on_channels(random: np.random.RandomState, count: int, family: str) -> Drawn:
    """The taps (kernel, term, tap), dilations, biases and picks (kernel, term, 3).

    The remainders of the picks choose each term's channel, antenna and stream, however many there are.
    """
    taps = random.standard_normal((count, _TERMS, _TAPS))
    centred = (random.uniform(size=(count, _TERMS, 1)) < 0.5) | (family in _CHANGE_ONLY)
    taps -= centred * taps.mean(axis=2, keepdims=True)
    taps /= np.linalg.norm(taps, axis=(1, 2), keepdims=True)
    dilations = ((_MAX_DILATION + 1) ** random.uniform(size=count)).astype(np.uint8)
    biases = _BIASES.get(family, 1.0) * random.standard_normal(count)
    picks = random.randint(2**30, size=(3, count, _TERMS), dtype=np.int64).transpose(1, 2, 0)
    return taps.astype(np.float32), dilations, biases.astype(np.float32), picks.astype(np.uint32)


def _on_log_spectrogram(random: np.random.RandomState, count: int) -> Drawn:
    """The weights (kernel, tap, row) and biases. Each reads a smooth patch of bands and a few slow rows."""
    bands = np.arange(features.LOG_SPECTROGRAM_BANDS)
    spectra = random.standard_normal((count, _LOG_SPECTROGRAM_TAPS, 3, len(bands)))
    centres = len(bands) * random.uniform(size=(count, 1, 1, 1))
    widths = len(bands) * random.uniform(0.08, 0.4, (count, 1, 1, 1))
    spectra = spectra @ np.exp(-0.5 * (bands - bands[:, None]) ** 2)
    spectra *= np.exp(random.standard_normal((count, 1, 3, 1)) - 0.5 * ((bands - centres) / widths) ** 2)
    spectra = spectra.reshape(count, _LOG_SPECTROGRAM_TAPS, -1)
    spectra /= np.linalg.norm(spectra, axis=(1, 2), keepdims=True)
    slow = random.standard_normal(
        (count, _LOG_SPECTROGRAM_TAPS, features.LOG_SPECTROGRAM_ROWS - spectra.shape[2])
    )
    slow *= _SLOW_ROW_WEIGHT * (random.uniform(size=(count, 1, slow.shape[2])) < _SLOW_ROW_CHANCE)
    weights = np.concatenate([spectra, slow], axis=2)
    weights -= (random.uniform(size=(count, 1, 1)) < 0.5) * weights.mean(axis=1, keepdims=True)
    weights /= np.linalg.norm(weights, axis=(1, 2), keepdims=True)
    return weights.astype(np.float16), (_LOG_SPECTROGRAM_BIAS * random.standard_normal(count)).astype(
        np.float32
    )


def _plan(family: str, drawn: Drawn) -> features.FamilyKernels:
    if family != LOG_SPECTROGRAM:
        return features.FamilyKernels.on_channels(
            family, list(zip(*(part.tolist() for part in drawn), strict=True))
        )
    weights, biases = drawn
    parts = np.array_split(np.arange(len(biases)), len(_LOG_SPECTROGRAM_DILATIONS))
    columns = weights.reshape(len(weights), -1).T.astype(np.float32)
    return features.FamilyKernels.on_log_spectrogram(
        [
            (columns[:, part], biases[part], 1, step)
            for part, step in zip(parts, _LOG_SPECTROGRAM_DILATIONS, strict=True)
        ]
    )

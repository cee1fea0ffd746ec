"""A recording's feature vector: random kernels on pairs of tracks, pooled over the phases of the motion."""

import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dorf._core import cues
from dorf._util.types import Floats
from dorf.capture import Recording
from dorf.methods.default.paths import Paths
from dorf.methods.default.tracks import Tracks, trimmed

FAMILIES = ("field", "doppler", "energy", "strength", "ripples", "amplitude")

_TAPS = 7
_TERMS = 2
_MAX_DILATION = 10
_BIASES = {"amplitude": 0.4, "ripples": 0.7}
_CHANGE_ONLY = ("amplitude",)
"""Families whose kernels sum to zero, so that no track's level counts."""


def kernel_features(
    recording: Recording, families: tuple[str, ...], kernels: int, seed: int, *, augment: bool
) -> NDArray[np.uint8]:
    """Shaped (copy, family, feature): the recording itself, and then its augmented copies."""
    paths = Paths.of(recording)
    random = np.random.default_rng([seed, zlib.crc32(recording[0].csi[0, 0].tobytes())])
    copies = [paths]
    if augment:
        copies += [paths.varied(0.75, random), trimmed(paths).varied(1 / 0.75, random)]
    return np.array([describe(copy, families, kernels, seed) for copy in copies])


def describe(paths: Paths, families: tuple[str, ...], kernels: int, seed: int) -> NDArray[np.uint8]:
    """Each kernel's share of positive outputs under each window, in 255ths, shaped (family, feature)."""
    tracks = Tracks(paths)
    windows = tracks.windows()
    shares = [
        _draw(family, kernels, seed).shares(getattr(tracks, family)(), windows, paths.antennas)
        for family in families
    ]
    return np.rint(255 * np.reshape(shares, (len(families), -1))).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class _Kernels:
    taps: NDArray[np.float32]
    dilations: NDArray[np.uint8]
    biases: NDArray[np.float32]
    picks: NDArray[np.int64]
    """Large numbers whose remainders choose each term's track, antenna and stream, however many there are."""

    def shares(self, tracks: Floats, windows: Floats, antennas: tuple[tuple[int, ...], ...]) -> Floats:
        track, antenna, stream = self.picks
        chosen = track % tracks.shape[-2]
        if tracks.ndim == 3:
            antenna, streams = antenna % len(antennas), np.array([len(links) for links in antennas])
            first = np.cumsum(streams) - streams
            chosen += np.concatenate(antennas)[first[antenna] + stream % streams[antenna]] * tracks.shape[1]
        series = tracks.reshape(-1, tracks.shape[-1]).astype(np.float32, copy=False)
        return cues.shares(series, windows, self.taps, chosen.astype(np.uint32), self.dilations, self.biases)


@lru_cache(maxsize=4 * len(FAMILIES))
def _draw(family: str, count: int, seed: int) -> _Kernels:
    # NumPy promises that this generator's numbers never change, and saved models rely on that.
    random = np.random.RandomState([seed, *family.encode()])
    taps = random.standard_normal((count, _TERMS, _TAPS))
    centred = (random.uniform(size=(count, _TERMS, 1)) < 0.5) | (family in _CHANGE_ONLY)
    taps -= centred * taps.mean(axis=2, keepdims=True)
    taps /= np.linalg.norm(taps, axis=(1, 2), keepdims=True)
    return _Kernels(
        taps=taps.astype(np.float32),
        dilations=((_MAX_DILATION + 1) ** random.uniform(size=count)).astype(np.uint8),
        biases=(_BIASES.get(family, 1.0) * random.standard_normal(count)).astype(np.float32),
        picks=random.randint(2**30, size=(3, count, _TERMS), dtype=np.int64),
    )

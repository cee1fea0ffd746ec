"""Per-link time series, as the published methods use them, from recordings of any shape and rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._core import baselines
from dorf._util.types import Arrays
from dorf.capture import Capture
from dorf.errors import DorfError

Series = NDArray[np.float32]

PAPER_RATE_HZ = 100.0
"""The rate that the methods were published for. A recording without a clock is taken to have it."""
MOST_TONES = 64
LEAST_FRAMES = 9
_RATE_TOLERANCE = 0.02


@lru_cache(maxsize=4)
def paper_kernels(count: int, seed: int) -> fast.Kernels:
    """ROCKET kernels for series at 100 Hz, with the dilations of the paper's five seconds."""
    return fast.Kernels.draw(count, 500, seed=seed)


def rate_of(capture: Capture) -> float:
    """The rate of a capture on an even clock."""
    return fast.frame_rate(capture) or PAPER_RATE_HZ


def retime(series: Series, rate_hz: float, new_rate_hz: float) -> Series:
    """``series`` at another rate along its last axis. Rates that nearly agree count as one."""
    if abs(new_rate_hz / rate_hz - 1) < _RATE_TOLERANCE:
        return series
    return fast.resample(series, np.arange(series.shape[-1]) / rate_hz, rate_hz=new_rate_hz)


def resize(series: Series, size: int, axis: int = -1) -> Series:
    """``series`` stretched or averaged down to ``size`` samples along ``axis``."""
    if series.shape[axis] == size:
        return series
    if series.shape[axis] == 1:
        return series.repeat(size, axis)
    times = np.linspace(0, (size - 1) / PAPER_RATE_HZ, series.shape[axis])
    resized = fast.resample(np.moveaxis(series, axis, -1), times, rate_hz=PAPER_RATE_HZ)
    return np.moveaxis(_extend(resized, size), -1, axis)


def standard_scores(series: Series) -> Series:
    """Zero mean and unit variance along the last axis. What is constant up to rounding becomes zero."""
    mean = series.mean(axis=-1, keepdims=True)
    centred = series - mean
    spread = np.sqrt(np.mean(centred**2, axis=-1, keepdims=True))
    scores: Series = centred / np.where(spread > 1e-5 * np.abs(mean), spread, np.inf)
    return scores


def phase_about_mean(series: NDArray[np.complex64]) -> Series:
    """The phase measured from each series' own mean, where it is as far from wrapping as it can be."""
    phase: Series = np.angle(series * series.mean(axis=-1, keepdims=True).conj())
    return phase


def hampel(series: Series) -> Series:
    """``series`` without the outliers of each window of nine samples along its last axis."""
    return baselines.hampel(series.reshape(-1, series.shape[-1])).reshape(series.shape)


@dataclass(frozen=True, eq=False)
class Reception:
    """What one receiver gives."""

    series: Series
    """Shaped (link, tone, time)."""
    antennas: Sequence[tuple[int, ...]]
    """The antenna numbers that tell each link from the others."""
    rate_hz: float


def merge(receptions: dict[int, Reception]) -> Arrays:
    """One trial's features, from its receivers by number: at most 100 Hz and 64 tones."""
    if (shortest := min(part.series.shape[-1] for part in receptions.values())) < LEAST_FRAMES:
        raise DorfError(
            f"the capture is too short: a kernel spans {LEAST_FRAMES} frames, and it has {shortest}"
        )
    rate_hz = min(PAPER_RATE_HZ, max(part.rate_hz for part in receptions.values()))
    tones = min(MOST_TONES, max(part.series.shape[1] for part in receptions.values()))
    parts = [resize(retime(part.series, part.rate_hz, rate_hz), tones, 1) for part in receptions.values()]
    frames = max(part.shape[-1] for part in parts)
    return {
        "series": np.concatenate([_extend(part, frames) for part in parts]),
        "links": np.array([(number, *link) for number, part in receptions.items() for link in part.antennas]),
        "rate_hz": np.asarray(rate_hz),
    }


@dataclass(frozen=True, eq=False)
class Layout:
    """The shape of the typical training trial. Models with a weight per channel bring every trial to it."""

    links: NDArray[np.int64]
    """Each link's receiver and antenna numbers."""
    tones: int
    rate_hz: float
    frames: int

    @classmethod
    def typical(cls, features: Sequence[Arrays]) -> "Layout":
        """The commonest links, and the median of the rest, of trials that ``merge`` made."""
        seen = [(trial["links"], trial["series"].shape, float(trial["rate_hz"])) for trial in features]
        links, shapes, rates = zip(*seen, strict=True)
        _, tones, frames = np.transpose(shapes)
        tones, rate_hz, seconds = np.quantile([tones, rates, frames / rates], 0.5, axis=1, method="higher")
        return cls(commonest_links(links), int(tones), float(rate_hz), round(seconds * rate_hz))

    def conform(self, trial: Arrays) -> Series:
        """A trial as (link, tone, time) with these links, tones and rate. It keeps its duration."""
        series = trial["series"][nearest_links(self.links, trial["links"])]
        return retime(resize(series, self.tones, 1), float(trial["rate_hz"]), self.rate_hz)

    def state(self) -> Arrays:
        """The arrays for a model file."""
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def restore(cls, state: Arrays) -> "Layout":
        """The layout that gave ``state``."""
        return cls(state["links"], int(state["tones"]), float(state["rate_hz"]), int(state["frames"]))


def commonest_links(links: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """The set of links that most trials have."""
    return np.array(Counter(tuple(map(tuple, trial.tolist())) for trial in links).most_common(1)[0][0])


def nearest_links(wanted: NDArray[np.int64], present: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where each ``wanted`` link is in ``present``. A missing one's neighbour on its receiver stands in."""
    apart = np.abs(wanted[:, None] - present)
    nearest: NDArray[np.intp] = (1000 * apart[..., 0] + apart[..., 1:].sum(axis=-1)).argmin(axis=1)
    return nearest


def _extend(series: Series, length: int) -> Series:
    """``series`` cut to ``length``, or with its last sample repeated."""
    if series.shape[-1] >= length:
        return series[..., :length]
    return np.pad(series, [(0, 0)] * (series.ndim - 1) + [(0, length - series.shape[-1])], "edge")

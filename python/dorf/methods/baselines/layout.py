"""One shape for all trials, for the models that have a weight per link and tone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._util.types import Arrays
from dorf.errors import DorfError
from dorf.methods.baselines.series import PAPER_RATE_HZ, Series, resize, retime

MOST_TONES = 64
LEAST_FRAMES = 9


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
    return {
        "series": fast.join_receivers(parts),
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

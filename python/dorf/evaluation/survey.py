"""What can be told of each recording without a recogniser: its still channel, properties and signature."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from dorf import fast
from dorf._core import survey
from dorf._util.types import Arrays, Floats, Indices
from dorf.capture import Capture, Recording
from dorf.datasets import Dataset
from dorf.datasets.failures import odd_clocks
from dorf.errors import DorfError
from dorf.evaluation.copies import signature
from dorf.features import Features
from dorf.methods import Method

_MOST_LINKS = 16
_SAME_RATE = 1.5
"""Rates within this factor come from one set-up."""
_TINY = 1e-12


class Properties(NamedTuple):
    """What a recording is like, whatever happens in it. NaN is what was not recorded."""

    frames: float
    seconds: float
    rate_hz: float
    lost_s: float
    """The time in gaps."""
    links: float
    antennas: float
    tones: float
    carrier_hz: float
    has_phase: float
    noise_db: float
    """Relative to the channel."""
    gain_db: float
    rssi_dbm: float
    receivers: float


RADIO = {
    "receivers": "{:g} receivers",
    "links": "{:g} links",
    "tones": "{:g} tones",
    "rate_hz": "{:.0f} Hz",
    "has_phase": "",
}
"""The properties that are the same for all recordings of one set-up, and how each is written."""


@dataclass
class Survey(Method):
    """Passes for a method so that its features are cached, and computed wherever the methods' are."""

    name = "survey"

    def extract(self, recording: Recording) -> Arrays:
        statics, properties = zip(*map(_described, recording), strict=True)
        return {
            "static": np.concatenate(statics)[:_MOST_LINKS],
            "properties": np.append(np.mean(properties, axis=0), len(recording)),
            **signature(recording),
        }

    def fit(self, features: Sequence[Arrays], labels: Indices, groups: Indices) -> NoReturn:
        raise DorfError("a survey only describes recordings")

    def predict_proba(self, features: Sequence[Arrays]) -> NoReturn:
        raise DorfError("a survey only describes recordings")


class Surveyed:
    """The survey of a data set's readable trials, as arrays with a row for every trial."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.positions = np.flatnonzero(features.usable)
        count, names = len(features.usable), ("static", "properties", "hashes", "places")
        rows = [[trial[name] for name in names] for trial in features]
        statics, properties, self.hashes, self.places = zip(*rows, strict=True)
        self.properties = np.full((count, len(Properties._fields)), np.nan)
        self.properties[self.positions] = properties
        self.static = _padded(statics, self.positions, count)
        """The mean amplitude of each link and tone, in decibels about their mean."""

    def column(self, name: str) -> Floats:
        """Each trial's value of one of the ``Properties``."""
        return self.properties[:, Properties._fields.index(name)]

    def differences(self, train: Indices, test: Indices) -> list[str]:
        """How the usual test trial was recorded unlike the usual training trial, in words."""
        return unlike(self.radio(test), self.radio(train))

    def radio(self, positions: Indices) -> dict[str, float]:
        """The commonest value of each property in ``RADIO``, and the median rate."""
        columns = {name: np.sort(self.column(name)[positions]) for name in RADIO}
        return {
            name: float(values[len(values) // 2] if name == "rate_hz" else statistics.mode(values.tolist()))
            for name, values in columns.items()
        }

    def odd_clocks(self) -> dict[int, str]:
        """The positions of the few trials that differ from all others in having a clock, with the reason."""
        has_clock = ~np.isnan(self.column("seconds")[self.positions])
        return {int(self.positions[at]): reason for at, reason in odd_clocks(has_clock.tolist()).items()}

    def check_clocks(self, dataset: Dataset) -> None:
        """Refuse a mix of recordings with and without a clock, unless ``odd_clocks`` are all that differ."""
        is_bare = np.isnan(self.column("seconds")[self.positions])
        bare, timed = self.positions[is_bare], self.positions[~is_bare]
        if len(bare) and len(timed) and not self.odd_clocks():
            raise DorfError(
                f"{len(bare):,} of the trials have no clock, such as {dataset[bare[0]].name}, but "
                f"{len(timed):,} have one, such as {dataset[timed[0]].name}. Give the frames per second of "
                f"those without, as in --rate 100 or rate_hz=100"
            )


def unlike(own: Mapping[str, float], usual: Mapping[str, float]) -> list[str]:
    """Each difference in ``RADIO``, as in "3 links in place of 6 links"."""

    def written(name: str, value: float) -> str:
        text = RADIO[name].format(value) or ("phase" if value else "amplitudes alone")
        return text.removesuffix("s") if value == 1 else text

    limits = {name: _SAME_RATE if name == "rate_hz" else 1 for name in RADIO}
    return [
        f"{written(name, own[name])} in place of {written(name, usual[name])}"
        for name, limit in limits.items()
        if own[name] > limit * usual[name] or usual[name] > limit * own[name]
    ]


def _described(capture: Capture) -> tuple[Floats, list[float]]:
    """A capture's static channel in decibels, and its properties."""
    links, tones, frames = capture.csi.shape
    static, noise, level = survey.stillness(np.ascontiguousarray(capture.csi))
    info, rssi = capture.info, capture.rssi_dbm
    properties = [
        frames,
        *_timing(capture),
        links,
        len({rx for rx, _ in info.links}),
        tones,
        info.carrier_hz or np.nan,
        info.has_phase,
        _decibels(noise),
        2 * _decibels(level),
        np.nan if rssi is None else float(rssi.sum()) / frames,
    ]
    return 20 * np.log10(static + 1e-3), properties


def _timing(capture: Capture) -> tuple[float, float, float]:
    """The duration, the rate and the time in gaps."""
    try:
        timing = fast.timing_of(capture)
    except DorfError:  # A method that needs the clock says what is wrong with it.
        return 0, np.nan, np.nan
    return (np.nan, np.nan, np.nan) if timing is None else (timing.duration_s, timing.rate_hz, timing.lost_s)


def _decibels(power: float) -> float:
    return 10 * math.log10(power + _TINY)


def _padded(statics: Sequence[Floats], positions: Indices, count: int) -> Floats:
    table = np.zeros((count, *np.max([static.shape for static in statics], axis=0)), np.float32)
    for position, static in zip(positions, statics, strict=True):
        table[position, : static.shape[0], : static.shape[1]] = static
    return table.reshape(count, -1)

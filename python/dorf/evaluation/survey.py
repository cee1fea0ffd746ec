"""What can be told of each recording without a recogniser: its static channel, properties and copies."""

import math
import statistics
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dorf._core import survey
from dorf._util.types import Arrays, Floats, Indices
from dorf.capture import Capture, Recording
from dorf.datasets.dataset import select
from dorf.datasets.recording_info import RecordingInfo
from dorf.evaluation.copies import Copies, find_copies, signature
from dorf.features import Features
from dorf.methods import Extractor

_MOST_LINKS = 16
_SAME_RATE = 1.5
"""Rates within this factor come from one set-up."""
_TINY = 1e-12


class Properties(NamedTuple):
    """A ``RecordingInfo`` as a row of numbers, with the signal's levels. NaN is what was not recorded."""

    frames: float
    seconds: float
    rate_hz: float
    lost_s: float
    links: float
    antennas: float
    tones: float
    carrier_hz: float
    has_phase: float
    receivers: float
    noise_db: float
    """Relative to the channel."""
    gain_db: float
    rssi_dbm: float

    @classmethod
    def of(cls, info: RecordingInfo, levels: Floats) -> "Properties":
        """Several receivers are averaged."""
        receivers = [
            (
                len(each.links),
                len({rx for rx, _ in each.links}),
                len(each.subcarriers),
                each.carrier_hz or np.nan,
                each.has_phase,
            )
            for each in info.receivers
        ]
        clock = (info.length, statistics.fmean(info.rates_hz), info.lost_s) if info.rates_hz else [np.nan] * 3
        means = map(statistics.fmean, zip(*receivers, strict=True))
        return cls._make([info.frames, *clock, *means, len(receivers), *levels.tolist()])


SETTINGS = {
    "receivers": "{:g} receivers",
    "links": "{:g} links",
    "tones": "{:g} tones",
    "rate_hz": "{:.0f} Hz",
    "has_phase": "",
}
"""The properties that are the same for all recordings of one set-up, and how each is written."""


@dataclass
class SurveyExtractor(Extractor):
    """Extracts the static channel, the levels, and the signature by which copies are found."""

    name = "survey"

    def extract(self, recording: Recording) -> Arrays:
        statics, levels = zip(*map(_static_channel, recording), strict=True)
        return {
            "static": np.concatenate(statics)[:_MOST_LINKS],
            "levels": np.mean(levels, axis=0),
            **signature(recording),
        }


class Survey:
    """The features of a ``SurveyExtractor`` as tables, with a row for every trial of the data set."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.properties = np.full((len(features), len(Properties._fields)), np.nan)
        self._hashes = [np.empty(0, np.uint64)] * len(features)
        self._places = [np.empty((0, 2), np.int32)] * len(features)
        usable, statics = np.flatnonzero(features.usable), {}
        for at, info, trial in zip(usable.tolist(), features[usable].infos, features[usable], strict=True):
            self.properties[at] = Properties.of(info, trial["levels"])
            self._hashes[at], self._places[at], statics[at] = (
                trial["hashes"],
                trial["places"],
                trial["static"],
            )
        self.static = _padded(statics, len(features))
        """The mean amplitude of each link and tone, in decibels about their mean."""

    def __getitem__(self, positions: Indices) -> "Survey":
        """The survey of ``dataset[positions]``."""
        part = copy(self)
        part.features, part.properties = self.features[positions], self.properties[positions]
        part.static = self.static[positions]
        part._hashes, part._places = select(self._hashes, positions), select(self._places, positions)
        return part

    def column(self, name: str) -> Floats:
        """Each trial's value of one of the ``Properties``."""
        return self.properties[:, Properties._fields.index(name)]

    def settings(self, positions: Indices) -> dict[str, float]:
        """Among these trials, the commonest value of each property in ``SETTINGS``, and the median rate."""
        columns = {name: np.sort(self.column(name)[positions]) for name in SETTINGS}
        return {
            name: float(values[len(values) // 2] if name == "rate_hz" else statistics.mode(values.tolist()))
            for name, values in columns.items()
        }

    def copies(self) -> Copies:
        return find_copies(self.features, self._hashes, self._places)


def unlike(own: Mapping[str, float], others: Mapping[str, float]) -> list[str]:
    """Each difference in ``SETTINGS``, as in "3 links in place of 6 links"."""

    def written(name: str, value: float) -> str:
        text = SETTINGS[name].format(value) or ("phase" if value else "amplitudes alone")
        return text.removesuffix("s") if value == 1 else text

    limits = {name: _SAME_RATE if name == "rate_hz" else 1 for name in SETTINGS}
    return [
        f"{written(name, own[name])} in place of {written(name, others[name])}"
        for name, limit in limits.items()
        if own[name] > limit * others[name] or others[name] > limit * own[name]
    ]


def _static_channel(capture: Capture) -> tuple[Floats, list[float]]:
    """A capture's static channel, and its noise, gain and RSSI, all in decibels."""
    static, noise, level = survey.stillness(np.ascontiguousarray(capture.csi))
    rssi_dbm = np.nan if capture.rssi_dbm is None else float(capture.rssi_dbm.sum()) / capture.csi.shape[-1]
    return 20 * np.log10(static + 1e-3), [_decibels(noise), 2 * _decibels(level), rssi_dbm]


def _decibels(power: float) -> float:
    return 10 * math.log10(power + _TINY)


def _padded(statics: dict[int, Floats], count: int) -> Floats:
    table = np.zeros((count, *np.max([static.shape for static in statics.values()], axis=0)), np.float32)
    for position, static in statics.items():
        table[position, : static.shape[0], : static.shape[1]] = static
    return table.reshape(count, -1)

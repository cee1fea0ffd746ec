"""Which axis of an array is time and which holds the tones. The others are links."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from dorf._core.captures import FEWEST_NUMBERS, MOST_NUMBERS, SAMPLE_ROWS, Findings, Reading
from dorf.errors import DorfError
from dorf.reading.arrays.variables import Values

MOST_LINKS = 64
_MOST_AXES = 6
_COHERENCE_MARGIN = 0.3
_NAMES = {
    "time": "time",
    "subcarrier": "subcarrier",
    "tone": "subcarrier",
    "link": "link",
    "rx": "link",
    "tx": "link",
}


@dataclass(frozen=True)
class Axes:
    time: int
    tones: int
    count: int

    @classmethod
    def parse(cls, text: str, shape: tuple[int, ...]) -> "Axes":
        names = [_NAMES.get(name.strip().lower()) for name in str(text).split(",")]
        if (
            None in names
            or len(names) != len(shape)
            or names.count("time") != 1
            or names.count("subcarrier") != 1
        ):
            raise DorfError(
                f"axes must name each axis of the shape {shape} as time, subcarrier or link, such as "
                f"'time,link,subcarrier'; got {text!r}"
            )
        return cls(names.index("time"), names.index("subcarrier"), len(shape))

    def __str__(self) -> str:
        return ",".join(
            {self.time: "time", self.tones: "subcarrier"}.get(axis, "link") for axis in range(self.count)
        )

    def links(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape) // (shape[self.time] * shape[self.tones])

    def arranged(self, values: Values) -> NDArray[np.float32]:
        """A view shaped (..., time, tone, part)."""
        return np.moveaxis(values.numbers, (self.time, self.tones), (-3, -2))


@dataclass(frozen=True)
class Interpretation:
    axes: Axes
    reading: Reading
    found: Findings

    @classmethod
    def of(cls, values: Values, axes: Axes, upper_first: bool | None) -> "Interpretation":
        """What a sample of the frames shows, taken from the links in turn."""
        numbers = axes.arranged(values)
        frames = np.linspace(0, numbers.shape[-3] - 1, min(SAMPLE_ROWS, numbers.shape[-3])).astype(int)
        sample = numbers[..., frames, :, :].reshape(-1, len(frames), numbers.shape[-2] * numbers.shape[-1])
        # Readers that allow for more antennas than there are leave the others at zero.
        rows = sample[np.any(np.isfinite(sample) & (sample != 0), axis=-1)]
        if not len(rows):
            raise DorfError(f"{values} holds nothing but zeros, NaN or infinity")
        rows = rows[:: math.ceil(len(rows) / SAMPLE_ROWS)]
        reading = Reading(np.ascontiguousarray(rows), values.parts, upper_first)
        return cls(axes, reading, reading.findings(values.parts is not None))


def interpretations(values: Values, frames: int | None, upper_first: bool | None) -> list[Interpretation]:
    """The readings that the values bear out best, the one with the most frames first.

    ``frames`` is the length of the file's clock, if it has one.
    """
    shape, width = values.shape, values.numbers.shape[-1]
    orders = [
        Axes(time, tones, len(shape)) for time, tones in permutations(range(min(len(shape), _MOST_AXES)), 2)
    ]
    orders = [
        axes
        for axes in orders
        if FEWEST_NUMBERS <= shape[axes.tones] * width <= MOST_NUMBERS
        and axes.links(shape) <= MOST_LINKS
        and frames in (None, shape[axes.time])
    ]
    if not orders:
        raise DorfError(
            f"{values} has the shape {shape}, which is no recording of at least {FEWEST_NUMBERS} "
            f"subcarriers and at most {MOST_LINKS} links in any axis order. If it holds many trials, save "
            f"each to a file"
        )
    found, errors = [], []
    for axes in sorted(orders, key=lambda axes: -shape[axes.time]):
        try:
            found.append(Interpretation.of(values, axes, upper_first))
        except DorfError as error:
            errors.append(error)
    # A known count of tones may stand without smoothness, which `dorf info` then reports.
    found = [one for one in found if one.found.tones and (one.found.is_plausible or one.found.evidence)]
    if not found and errors:
        raise errors[0]
    if not found:
        raise DorfError(
            f"{values} of shape {shape} is not CSI: no axis has nulls, a known count of tones, or values "
            f"that change smoothly"
        )
    best = max((one.found.is_plausible, one.found.evidence) for one in found)
    found = [one for one in found if (one.found.is_plausible, one.found.evidence) == best]
    # A frame's phase is random, so complex values are coherent along the tones only.
    most_coherent = max(one.found.coherence for one in found)
    return [one for one in found if one.found.coherence > most_coherent - _COHERENCE_MARGIN]

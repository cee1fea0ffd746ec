"""Which axis of an array is time. The core reads the other axes as it does the row of a table."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf._core.captures import CLEAR, FEWEST_NUMBERS, MOST_LINKS, Decision, Reading
from dorf.errors import AmbiguousError, DorfError
from dorf.reading.arrays.variables import Values
from dorf.reading.options import Description

_LONGEST_ROW = MOST_LINKS * 2 * 2048
_RUN = 8
_BLOCK_NUMBERS = 1 << 20


@dataclass(frozen=True)
class Orientation:
    """An array with one axis taken for time, and how its frames then read."""

    rows: NDArray[np.float32]
    """A view of the array with time first."""
    time: int
    decision: Decision
    reading: Reading
    facts: dict[str, Any]
    score: float

    @classmethod
    def of(cls, values: Values, time: int, description: Description) -> "Orientation":
        lengths = ["time" if axis == time else str(length) for axis, length in enumerate(values.shape)]
        form = f"array {values} of {' x '.join(lengths)}"
        given, rows = description.given, np.moveaxis(values.numbers, time, 0)
        is_table = sum(length > 1 for length in rows.shape[1:-1]) == 1 and len(values.names) == 1
        decision = Decision(given, description.usual, form)
        starts = len(rows) * np.arange(4)[:, None] // 4
        frames = np.ravel(starts + np.arange(_RUN)) if len(rows) > 4 * _RUN else np.arange(len(rows))
        if not rows[frames].any():
            frames = np.flatnonzero(rows.reshape(len(rows), -1).any(axis=1))[: 4 * _RUN]
        sample = np.ascontiguousarray(rows[frames]).reshape(len(frames), rows[0].size)
        reading = decision.reading(sample, values.numbers.shape, time, values.part_names, is_table)
        facts = reading.facts()
        # Scripts mostly append frames, so time is mostly first.
        score = facts["score"] + _length_odds(len(rows)) + (time == 0) + 20 * (form in description.usual)
        return cls(rows, time, decision, reading, facts, score)

    def unpacked(self) -> NDArray[np.complex64]:
        """The values, shaped (link, tone, time)."""
        csi = np.empty((self.facts["links"], len(self.facts["tones"]), len(self.rows)), np.complex64)
        step = 1 + _BLOCK_NUMBERS // self.rows[0].size
        for start in range(0, len(self.rows), step):
            block = np.ascontiguousarray(self.rows[start : start + step])
            self.reading.unpack(block.reshape(len(block), -1), csi[..., start : start + step])
        return csi

    def margins(self, values: Values) -> dict[str, NDArray[Any]]:
        """The columns on either side of the values, by their number from 1, at the precision of the file."""
        start, end = (edge // self.rows.shape[-1] for edge in self.facts["window"])
        outside = [*range(start), *range(end, self.rows[0, ..., 0].size)]
        table = np.moveaxis(values.stored, self.time, 0).squeeze()
        return {str(column + 1): table[..., column].real.reshape(-1) for column in outside}


def _length_odds(frames: int) -> float:
    """Most recordings have more frames than tones or links."""
    return 1.5 * math.log(min(frames, 500)) if frames >= _RUN else -5


def _lead(best: Orientation, shape: tuple[int, ...]) -> float:
    """The lead that an orientation needs, as ``benches/layouts.py`` set it.

    Few frames can as well be links. A few dozen can be tones, in a table's columns or in a square array.
    """
    if len(best.rows) <= 2 * _RUN:
        return 8 * CLEAR
    can_be_tones = (best.time, len(shape)) == (1, 2) or shape.count(len(best.rows)) > 1
    return 4 * CLEAR if len(best.rows) <= 64 and can_be_tones else CLEAR


def _named_times(axes: str, shape: tuple[int, ...]) -> list[int]:
    """The axes that the option can mean by time. It may leave out axes of one item, and split the others."""
    names, long = axes.split(","), [axis for axis, length in enumerate(shape) if length > 1]
    if len(names) == len(shape):
        return [names.index("time")]
    if len(long) == 1:
        return [axis for axis, length in enumerate(shape) if length == 1][:1]
    return long[:1] if names[0] == "time" else long[-1:] if names[-1] == "time" else long[1:-1]


def orientation(values: Values, frames: set[int], description: Description) -> Orientation:
    """The orientation that wins clearly. ``frames`` are the lengths of the file's clocks."""
    shape, axes = values.shape, description.given.get("axes")
    times = _named_times(axes, shape) if axes else range(len(shape))
    times = [axis for axis in times if axes or shape[axis] in (frames & set(shape) or shape)]
    times = [axis for axis in times if FEWEST_NUMBERS <= values.numbers.size // shape[axis] <= _LONGEST_ROW]
    longest = sorted(shape)[-2:]
    too_many = math.prod(shape) > 2 * MOST_LINKS * math.prod(longest) or sorted((1, *shape))[-3] > MOST_LINKS
    if not times or too_many:
        raise DorfError(
            f"{values} has the shape {shape}, which is no recording of at least {FEWEST_NUMBERS} numbers "
            f"in a frame and at most the limit of {MOST_LINKS} links. If it holds many trials, save each to "
            "a file"
        )
    found, errors = [], []
    for time in sorted(times, key=lambda axis: -shape[axis]):
        try:
            found.append(Orientation.of(values, time, description))
        except DorfError as error:
            errors.append((_length_odds(shape[time]), error))
    found.sort(key=lambda one: -one.score)
    # The refusal that is not about the axes says most.
    errors.sort(key=lambda error: "axes=" in str(error[1]))
    lead = _lead(found[0], shape) if found else CLEAR
    # An orientation that was refused still counts against one that is barely better.
    if not found or (errors and found[0].score < max(odds for odds, _ in errors) + lead - 2):
        advice = "; or name its axes with axes= (--axes)" if found else ""
        raise DorfError(f"{values} has the shape {shape}, and {errors[0][1]}{advice}")
    close = [one for one in found if one.score > found[0].score - lead]
    if len(close) > 1:
        named = " or ".join(
            f'axes="{axes}" (--axes {axes})' for axes in (one.decision.axes() for one in close)
        )
        raise AmbiguousError(f"{values} of shape {shape} can be read in more than one way; give {named}")
    return found[0]


def check_links(csi: NDArray[np.complex64], chosen: Orientation) -> None:
    """Refuse a stack of trials. The links of one radio share its changes of gain from frame to frame."""
    count = chosen.rows.shape[1] if chosen.time else 1
    if count <= 4 or len(csi) % count or csi.shape[-1] < 2 * _RUN:
        return
    levels = np.abs(csi[..., :512]).reshape(count, -1, min(512, csi.shape[-1]))
    with np.errstate(all="ignore"):
        shared = np.median(np.corrcoef(np.diff(levels.mean(axis=1)))[np.triu_indices(count, 1)])
        alike = np.median(np.corrcoef(levels.mean(axis=2))[np.triu_indices(count, 1)])
    # Trials in one place have the same profile over the tones, and antennas have not.
    if not shared > 0.3 and (alike > 0.7 or count not in (6, 8, 9, 12, 16)):
        raise AmbiguousError(
            f"its first axis may hold {count} trials, and not links. Save each trial to a file, or if they "
            f"are links give links={len(csi)} (--links {len(csi)})"
        )

"""A capture from the arrays of a file."""

from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dorf.capture import Capture, array_info, array_times, checked_carrier
from dorf.errors import DorfError
from dorf.reading.arrays import containers, variables
from dorf.reading.arrays.axes import MOST_LINKS, Axes, Interpretation, interpretations
from dorf.reading.arrays.tree import Variables
from dorf.reading.arrays.variables import Values
from dorf.tones import is_own_layout

_OWN_AXES = Axes(time=2, tones=1, count=3)


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the caller knows better than the file."""

    variable: str | None = None
    axes: str | None = None
    upper_first: bool | None = None
    imaginary_first: bool | None = None
    carrier_hz: float | None = None


def load(file: IO[bytes], format: str, packed: int, choices: Choices) -> Capture:
    """The capture in a ``file`` that took ``packed`` bytes on disk."""
    with containers.opened(file, format, packed) as stored:
        if "dorf_version" in stored:
            raise DorfError("it is a result of dorf extract, and no capture")
        values = variables.values(stored, variables.csi_name(stored, choices.variable))
        clock = variables.clock(stored, values.shape)
        carrier_hz = choices.carrier_hz or checked_carrier(variables.carrier_hz(stored))
        capture = _as_described(stored, values, clock, choices) or _as_found(values, clock, choices)
        capture = _with_clock(capture, stored, clock)
    return _without_broken_frames(capture, format=format.split()[0], carrier_hz=carrier_hz)


def _as_described(
    stored: Variables, values: Values, clock: variables.Clock | None, choices: Choices
) -> Capture | None:
    """The capture in a file that has dorf's own names and axes, or that lists its tones."""
    if choices.upper_first is not None or choices.imaginary_first is not None:
        return None
    shape, listed = values.shape, stored.get("subcarriers")
    listed = listed if listed and listed.is_numeric and listed.size > 1 else None
    is_own = values.names == ("csi",) and len(shape) == 3 and shape[0] <= MOST_LINKS and not choices.axes
    frames = stored["times"].size if "times" in stored else clock.frames if clock else None
    is_own &= frames not in shape or frames == shape[-1]
    if not listed and not (is_own and _is_plain(values) and is_own_layout(_plain(values))):
        return None
    if is_own and (not listed or listed.size == shape[1] or listed.size not in shape):
        # A count of frames can be a count of tones too.
        if not listed and frames is None and shape[2] < 2 * shape[1] and _found_elsewhere(values):
            return None
        axes = _OWN_AXES
    elif choices.axes:
        axes = Axes.parse(choices.axes, shape)
    elif listed and listed.size in shape and _is_plain(values):
        tones = shape.index(listed.size)
        others = [axis for axis in range(len(shape)) if axis != tones]
        axes = Axes(max(others, key=lambda axis: (shape[axis] == frames, shape[axis])), tones, len(shape))
    else:
        return None
    csi = np.moveaxis(_plain(values), (axes.tones, axes.time), (-2, -1))
    named: dict[str, Any] = {"subcarriers": listed.load().ravel() if listed else None}
    if "links" in stored:
        named["links"] = stored["links"].load()
    if "times" in stored and axes == _OWN_AXES:
        named["times"] = stored["times"].load().ravel()
    if (spacing_hz := variables.own_number(stored, "spacing_hz")) is not None:
        named["spacing_hz"] = spacing_hz
    return Capture.from_array(csi.reshape(-1, *csi.shape[-2:]), **named)


def _is_plain(values: Values) -> bool:
    """Whether the values are complex numbers or amplitudes as they stand."""
    is_real = values.parts is None and values.numbers.shape[-1] == 1
    return values.parts == "complex" or (is_real and not values.numbers.min() < 0)


def _plain(values: Values) -> NDArray[Any]:
    return (values.numbers.view(np.complex64) if values.parts == "complex" else values.numbers)[..., 0]


def _found_elsewhere(values: Values) -> bool:
    try:
        return all(one.axes.tones != _OWN_AXES.tones for one in interpretations(values, None, None))
    except DorfError:
        return False


def _as_found(values: Values, clock: variables.Clock | None, choices: Choices) -> Capture:
    """The capture in the reading that the values bear out."""
    if choices.axes is None:
        chosen, *rivals = interpretations(values, clock.frames if clock else None, choices.upper_first)
    else:
        chosen = Interpretation.of(values, Axes.parse(choices.axes, values.shape), choices.upper_first)
        rivals = []
    axes, found, frames = chosen.axes, chosen.found, values.shape[chosen.axes.time]
    # Another reading of the same tones would only take the links for time.
    rivals = [rival for rival in rivals if rival.axes.tones != axes.tones]
    doubts = []
    if rivals:
        doubts.append(f"the axes can be {axes} or {rivals[0].axes}: say which with axes= (--axes)")
        if frames < 2 * values.shape[rivals[0].axes.time]:
            raise DorfError(f"{values} has the shape {values.shape}, and {doubts[0]}")
    doubts += found.doubts
    imaginary_first = found.imaginary_first if choices.imaginary_first is None else choices.imaginary_first
    csi = _unpacked(values, chosen, imaginary_first)
    info = replace(
        array_info(np.array(found.tones, np.int32), len(csi), spacing_hz=found.spacing_hz),
        has_phase=found.has_phase,
        iq_order=("imaginary-first" if imaginary_first else "real-first") if found.has_phase else None,
        layout=(
            f"values: {values} of shape {values.shape}, as {found.parts}",
            f"axes: {axes}",
            f"tones: {found.layout}",
        ),
        doubts=tuple(doubts),
    )
    if found.has_phase and not csi[..., 0].imag.any() and not csi.imag.any():
        info = replace(info, has_phase=False, iq_order=None)
    return Capture.unchecked(csi, None, info)


def _unpacked(values: Values, chosen: Interpretation, imaginary_first: bool) -> NDArray[np.complex64]:
    """Shaped (link, tone, time), without the links that are all zero."""
    numbers, found = chosen.axes.arranged(values), chosen.found
    links, frames = numbers.shape[:-3], numbers.shape[-3]
    if not found.tones or np.prod(links) * found.links > MOST_LINKS:
        raise DorfError(
            f"with the axes {chosen.axes}, the shape {values.shape} has no tones or over {MOST_LINKS} links"
        )
    csi = np.empty((*links, found.links, len(found.tones), frames), np.complex64)
    for link in np.ndindex(links):
        chosen.reading.unpack(numbers[link].reshape(frames, -1), imaginary_first, csi[link])
    csi = csi.reshape(-1, *csi.shape[-2:])
    is_used = [link[:, 0].any() or link.any() for link in csi]
    return csi if all(is_used) else csi[is_used]


def _with_clock(capture: Capture, stored: Variables, clock: variables.Clock | None) -> Capture:
    frames, times, info = capture.csi.shape[-1], capture.times, capture.info
    said, doubts = "none", info.doubts
    clock = clock if times is None and clock and clock.frames == frames else None
    if clock and clock.seconds is not None:
        times, said = clock.seconds, f"{clock.name!r}, in {clock.unit}"
    elif times is None and (rate := variables.rate_hz(stored, frames)):
        times, said = array_times(None, rate[1], (frames,)), f"even, from {rate[0]!r}"
    elif clock:
        doubts += (clock.unit,)
    info = replace(info, layout=info.layout and (*info.layout, f"clock: {said}"), doubts=doubts)
    return Capture.unchecked(capture.csi, times, info, variables.rssi_dbm(stored, frames))


def _without_broken_frames(capture: Capture, **changes: Any) -> Capture:
    info = replace(capture.info, **changes)
    capture = Capture.unchecked(capture.csi, capture.times, info, capture.rssi_dbm)
    if not info.layout:
        return capture
    is_sound = np.isfinite(capture.csi).all(axis=(0, 1)) & capture.csi.any(axis=(0, 1))
    if capture.times is not None:
        is_sound &= np.isfinite(capture.times)
    if is_sound.all():
        return capture
    if not is_sound.any():
        raise DorfError("each of its frames holds NaN or infinity, or only zeros")
    kept = capture.take(is_sound)
    return replace(
        kept, info=replace(info, skipped={"frames that are zero, NaN or infinite": int(np.sum(~is_sound))})
    )

"""A capture from the arrays of a file."""

from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dorf._core.captures import MOST_LINKS, Decision
from dorf.capture import Capture, array_info, array_times, checked_carrier
from dorf.errors import DorfError
from dorf.reading.arrays import containers, intel_trace, variables
from dorf.reading.arrays.axes import check_links, orientation
from dorf.reading.arrays.tree import Variable, Variables
from dorf.reading.arrays.variables import Values
from dorf.reading.options import Description
from dorf.tones import is_own_layout

_CLOCK_OPTIONS = {"clock", "time_unit", "rate_hz", "variable"}


def load(
    file: IO[bytes], format: str, packed: int, description: Description, carrier_hz: float | None
) -> Capture:
    """The capture in a ``file`` that took ``packed`` bytes on disk."""
    with containers.opened(file, format, packed) as stored:
        if "dorf_version" in stored:
            raise DorfError("it is a result of dorf extract, and no capture")
        name = variables.csi_name(stored, description)
        stored = variables.beside(stored, name)
        if stored.keys() >= intel_trace.FIELDS:
            stored, name = intel_trace.as_own_layout(stored), "csi"
        values = variables.values(stored, name)
        carrier_hz = carrier_hz or checked_carrier(variables.carrier_hz(stored))
        if capture := _as_described(stored, values, description):
            capture = _with_clock(capture, stored, {}, Decision(description.given, {}, ""))
        else:
            capture = _as_found(stored, values, _with_listed_tones(description, stored, values))
            capture = _without_broken_frames(capture)
    info = replace(capture.info, format=format.split()[0], carrier_hz=carrier_hz)
    return Capture.unchecked(capture.csi, capture.times, info, capture.rssi_dbm)


def _listed_tones(stored: Variables) -> Variable | None:
    listed = stored.get("subcarriers")
    return listed if listed and listed.is_numeric and listed.size > 1 else None


def _with_listed_tones(description: Description, stored: Variables, values: Values) -> Description:
    listed = _listed_tones(stored)
    if not listed or all(length % listed.size for length in values.shape):
        return description
    if not np.isin(numbers := listed.load().ravel(), np.arange(-2048, 2049)).all():
        raise DorfError("subcarriers must be whole tone numbers, from -2,048 to 2,048")
    tones = ",".join(f"{tone:g}" for tone in numbers.real)
    return replace(description, given={"tone_order": tones} | description.given)


def _as_described(stored: Variables, values: Values, description: Description) -> Capture | None:
    """The capture in a file that has dorf's own names and axes, or that lists its tones."""
    shape, listed, frames = values.shape, _listed_tones(stored), variables.clock_lengths(stored)
    is_own = values.names == ("csi",) and len(shape) == 3 and shape[0] <= MOST_LINKS
    is_own &= not frames & set(shape) or shape[-1] in frames
    is_own &= not listed or listed.size == shape[1] or listed.size not in shape
    axes = description.given.get("axes", "").split(",")
    options = description.given.keys() - _CLOCK_OPTIONS - ({"axes"} if listed else set())
    if options or not (listed or (is_own and is_own_layout(values.stored))) or not values.is_plain:
        return None
    if len(axes) == len(shape):
        tones, time = axes.index("subcarrier"), axes.index("time")
    elif is_own:
        tones, time = 1, 2
        # Others also call their array csi, and a count of frames can be a count of tones too.
        is_marked = listed or frames or stored.keys() & {"rate_hz", "carrier_hz"}
        if not is_marked and values.stored.dtype.kind != "c":
            return None
        is_sure = is_marked or shape[2] >= 2 * shape[1]
        if not is_sure and _is_time_elsewhere(values, description):
            return None
    elif listed and listed.size in shape:
        tones = shape.index(listed.size)
        others = [axis for axis in range(len(shape)) if axis != tones]
        time = max(others, key=lambda axis: (shape[axis] in frames, shape[axis]))
    else:
        return None
    csi = np.moveaxis(values.stored, (tones, time), (-2, -1))
    named: dict[str, Any] = {"subcarriers": listed.load().ravel() if listed else None}
    if "links" in stored:
        named["links"] = stored["links"].load()
    if "times" in stored and is_own and not description.given.keys() & {"clock", "time_unit", "rate_hz"}:
        times = stored["times"].load().ravel()
        # No count of seconds is so large: it is a date in a smaller unit.
        if times.dtype.kind not in "iuf" or not np.any(times > 1e11):
            named["times"] = times
    if (spacing_hz := variables.own_number(stored, "spacing_hz")) is not None:
        named["spacing_hz"] = spacing_hz
    return Capture.from_array(csi.reshape(-1, *csi.shape[-2:]), **named)


def _is_time_elsewhere(values: Values, description: Description) -> bool:
    try:
        return orientation(values, set(), description).time != 2
    except DorfError:
        return False


def _as_found(stored: Variables, values: Values, description: Description) -> Capture:
    """The capture in the reading that the values bear out."""
    chosen = orientation(values, variables.clock_lengths(stored), description)
    csi, facts = chosen.unpacked(), chosen.facts
    has_phase = facts["has_phase"] and bool(csi[..., 0].imag.any() or csi.imag.any())
    parts, tones = facts["description"]
    spacing_hz = variables.own_number(stored, "spacing_hz") or facts["spacing_hz"]
    info = replace(
        array_info(np.array(facts["tones"], np.int32), len(csi), spacing_hz=spacing_hz),
        has_phase=has_phase,
        iq_order=("imaginary-first" if facts["imaginary_first"] else "real-first") if has_phase else None,
        layout=(f"values: {values}, as {parts}", f"axes: {chosen.decision.axes()}", f"tones: {tones}"),
    )
    capture = _with_clock(Capture.unchecked(csi, None, info), stored, chosen.margins(values), chosen.decision)
    if "links" not in description.given and not capture.info.reading.keys() & description.usual.keys():
        check_links(csi, chosen)
    return capture


def _with_clock(
    capture: Capture, stored: Variables, margins: dict[str, NDArray[Any]], decision: Decision
) -> Capture:
    frames, times, said = capture.csi.shape[-1], capture.times, "none"
    if times is None and (clock := decision.clock(variables.possible_clocks(stored, margins, frames))):
        times, said = clock
    elif rate_hz := decision.rate_hz():
        times, said = array_times(None, rate_hz, (frames,)), f"none; {rate_hz:g} frames a second"
    elif times is None and (rate := variables.rate_hz(stored, frames)):
        times, said = array_times(None, rate[1], (frames,)), f"even, from {rate[0]!r}"
    info, reading = capture.info, decision.finish()
    if info.layout:
        info = replace(info, layout=(*info.layout, f"clock: {said}"), reading=reading)
    return Capture.unchecked(capture.csi, times, info, variables.rssi_dbm(stored, frames))


def _without_broken_frames(capture: Capture) -> Capture:
    is_sound = np.isfinite(capture.csi).all(axis=(0, 1)) & capture.csi.any(axis=(0, 1))
    if capture.times is not None:
        is_sound &= np.isfinite(capture.times)
    if is_sound.all():
        return capture
    if not is_sound.any():
        raise DorfError("each of its frames holds NaN or infinity, or only zeros")
    skipped = {"frames that are zero, NaN or infinite": int(np.sum(~is_sound))}
    return replace(capture.take(is_sound), info=replace(capture.info, skipped=skipped))

"""The options of the readers, checked and put as the parsers take them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from dorf._core.captures import MOST_LINKS, NEXMON_CHIPS
from dorf._util.checks import check_int, check_positive, one_of
from dorf.errors import DorfError

Readings = Mapping[str, Mapping[str, str]]
"""For each form of table or array, the options that describe it."""

CHOICES = {
    "iq_order": ("real-first", "imaginary-first"),
    "parts": ("amplitude", "iq", "amplitude-phase", "phase-amplitude"),
    "scale": ("linear", "db", "power"),
    "time_unit": ("s", "ms", "us", "ns"),
}
_AXES = {"tone": "subcarrier", "rx": "link", "tx": "link"}
_FOR_LOGS = {"rate_hz", "iq_order", "tone_order"}


class LayoutOptions(TypedDict, total=False):
    """The keywords of :func:`dorf.read` that say how a file's numbers lie."""

    iq_order: str | None
    tone_order: str | None
    variable: str | None
    axes: str | None
    columns: str | None
    links: int | None
    parts: str | None
    scale: str | None
    clock: str | int | None
    time_unit: str | None
    like: Readings | None


@dataclass(frozen=True)
class Description:
    """What is known of a file before it is read."""

    given: dict[str, str]
    """The user's options, which no evidence overrules."""
    usual: dict[str, dict[str, str]]
    """How the other files of a data set or a model were read."""

    @classmethod
    def of(cls, rate_hz: float | None, layout: LayoutOptions) -> "Description":
        if unknown := layout.keys() - LayoutOptions.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        options = {"rate_hz": rate_hz, **layout, "like": None}
        given = {name: _written(name, value) for name, value in options.items() if value is not None}
        return cls(given, {form: dict(answers) for form, answers in (layout.get("like") or {}).items()})

    def known(self, chip: str | None) -> tuple[str | None, dict[str, str], dict[str, dict[str, str]]]:
        """As the parsers take it."""
        return _chip_name(chip), self.given, self.usual

    def check_format(self, format: str | None) -> None:
        """Refuse options that a file of this ``format``, which holds no arrays, would ignore."""
        refuse("it is no file of arrays", variable=self.given.get("variable"))
        unused = {name: value for name, value in self.given.items() if name not in _FOR_LOGS}
        if format not in (None, "table"):
            refuse(f"its format, {format}, says how it is read", **unused)


def commonest_readings(readings: Iterable[Readings]) -> dict[str, dict[str, str]]:
    """For each form, the reading that most files have."""
    counts = Counter(
        (form, tuple(sorted(answers.items()))) for reading in readings for form, answers in reading.items()
    )
    return {form: dict(answers) for (form, answers), _ in reversed(counts.most_common())}


def _written(name: str, value: Any) -> str:
    """An option as the core compares it."""
    if name == "rate_hz":
        return repr(check_positive(value, name))
    if name == "links":
        return str(check_int(value, name, 1, MOST_LINKS))
    is_list = isinstance(value, list | tuple | range)
    text = ",".join(map(str, value)) if is_list else str(value).strip()
    if name in CHOICES:
        return one_of(text.lower(), name, CHOICES[name])
    if name == "tone_order" and not re.fullmatch(r"ascending|fft|[-\d., ]+", text):
        raise DorfError(f"tone_order must be ascending, fft, or tones such as 1..26,-26..-1; got {value!r}")
    if name == "axes":
        names = [_AXES.get(axis, axis) for axis in text.lower().replace(" ", "").split(",")]
        if sorted(axis for axis in names if axis not in ("link", "part")) != ["subcarrier", "time"]:
            raise DorfError(
                f"axes must name each axis as time, subcarrier, link or part, such as "
                f"'time,link,subcarrier'; got {value!r}"
            )
        return ",".join(names)
    return text


def _chip_name(chip: str | None) -> str | None:
    if chip is None:
        return None
    name = "bcm" + str(chip).lower().removeprefix("bcm")
    if name not in NEXMON_CHIPS:
        raise DorfError(f"chip must be one of {', '.join(NEXMON_CHIPS)}, got {chip!r}")
    return name


def refuse(reason: str, **options: object) -> None:
    """Fail if any of these options was given."""
    for name, value in options.items():
        if value is not None:
            raise DorfError(f"{reason}, so {name} does not apply to it")


def mac_address(transmitter: str | None) -> bytes | None:
    if transmitter is None:
        return None
    digits = re.sub(r"[:.\s-]", "", str(transmitter))
    if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
        raise DorfError(f"the transmitter must be a MAC address like 00:16:ea:12:34:56, got {transmitter!r}")
    return bytes.fromhex(digits)


def antennas(shape: tuple[int, int] | None) -> tuple[int, int] | None:
    if shape is None:
        return None
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise DorfError(f"shape must be (receive antennas, streams), such as (3, 1), got {shape!r}")
    return check_int(shape[0], "shape's antennas", 1, 8), check_int(shape[1], "shape's streams", 1, 8)

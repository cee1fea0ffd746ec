"""The options of the readers, checked and put as the parsers take them."""

import re

from dorf._core.captures import NEXMON_CHIPS
from dorf._util.checks import check_int, one_of
from dorf.errors import DorfError


def _chip_name(chip: str | None) -> str | None:
    if chip is None:
        return None
    name = "bcm" + str(chip).lower().removeprefix("bcm")
    if name not in NEXMON_CHIPS:
        raise DorfError(f"chip must be one of {', '.join(NEXMON_CHIPS)}, got {chip!r}")
    return name


def imaginary_first(iq_order: str | None) -> bool | None:
    if iq_order is None:
        return None
    return one_of(iq_order, "iq_order", ("real-first", "imaginary-first")) == "imaginary-first"


def upper_first(tone_order: str | None) -> bool | None:
    return None if tone_order is None else one_of(tone_order, "tone_order", ("ascending", "fft")) == "fft"


def known(
    chip: str | None, iq_order: str | None, tone_order: str | None, rate_hz: float | None
) -> tuple[str | None, bool | None, bool | None, float | None]:
    """What the caller knows better than the capture."""
    return _chip_name(chip), imaginary_first(iq_order), upper_first(tone_order), rate_hz


def open_doubts(doubts: tuple[str, ...], **given: object) -> tuple[str, ...]:
    """The doubts that none of the options ``given`` has settled."""
    settled = [f"{name}=" for name, value in given.items() if value is not None]
    return tuple(doubt for doubt in doubts if not any(option in doubt for option in settled))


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

"""Every frame of a file, as it is stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from dorf._core.captures import Parser
from dorf.capture import Capture, Link


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """One received Wi-Fi frame. ``None`` means that the file does not record it."""

    csi: NDArray[np.complex64] = field(repr=False)
    """The stored values, unscaled, shaped (rx, tx, tone). A link that the frame lacks is NaN."""
    rx: tuple[int, ...]
    """The hardware number of each receive antenna, ascending. On an Intel 5300, A, B and C are 0, 1 and 2."""
    tx: tuple[int, ...]
    """The number of each transmit stream, ascending."""
    links: tuple[Link, ...]
    """The ``(rx, tx)`` pairs that the frame has."""
    subcarriers: NDArray[np.int32] = field(repr=False)
    """The signed number of each stored tone, ascending."""
    valid: NDArray[np.bool_] = field(repr=False)
    """For each tone, false if it is a null or the firmware is known to store junk there."""
    time: float | None
    """Seconds from the file's first frame."""
    transmitter: str | None
    rssi_dbm: float | None
    carrier_hz: float | None
    bandwidth_hz: float
    """The width that the stored tones span."""
    spacing_hz: float
    chip: str | None
    iq_order: str | None
    ht: "Frame | None" = field(default=None, repr=False)
    """The HT-LTF of an ESP32's HT frame, whose own ``csi`` is the LLTF. With STBC it has two streams."""

    def value(self, rx: int, tx: int, tone: int) -> complex:
        """The value of an antenna, a stream and a signed tone, each by its number."""
        return complex(self.csi[self.rx.index(rx), self.tx.index(tx), self.subcarriers.tolist().index(tone)])


def _frame(csi: NDArray[np.complex64], links: tuple[Link, ...], **fields: Any) -> Frame:
    """A frame from (link, tone, 1) values."""
    rx, tx = (tuple(sorted(set(numbers))) for numbers in zip(*links, strict=True))
    grid = np.full((len(rx), len(tx), csi.shape[1]), np.nan, np.complex64)
    for (antenna, stream), values in zip(links, csi[..., 0], strict=True):
        grid[rx.index(antenna), tx.index(stream)] = values
    return Frame(csi=grid, rx=rx, tx=tx, links=links, **fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class Frames(Sequence[Frame]):
    """The frames of a file, in file order. Each is unpacked when it is asked for."""

    format: str
    times: NDArray[np.float64] | None = field(repr=False)
    """Seconds from the first frame, with clock wraps undone."""
    container: str | None = None
    dialect: str | None = None
    transmitters: dict[str, int] = field(default_factory=dict)
    """The frames of each transmitter, the commonest first."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Complete records or lines without usable CSI, by reason."""
    trailing_bytes: int = 0
    """The bytes of an incomplete last record."""
    _count: int = field(repr=False)
    _unpack: Callable[[int], Frame] = field(repr=False)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        places = range(self._count)[index]
        return self._unpack(places) if isinstance(places, int) else [self._unpack(place) for place in places]

    @classmethod
    def of_parser(cls, parser: Parser) -> "Frames":
        times = parser.times()

        def unpack(index: int) -> Frame:
            time = None if times is None else float(times[index])
            first, *others = (_frame(**fields, time=time) for fields in parser.fields(index))
            return replace(first, ht=others[0]) if others else first

        return cls(**parser.summary(), times=times, _count=len(parser), _unpack=unpack)

    @classmethod
    def of_capture(cls, capture: Capture) -> "Frames":
        info, times = capture.info, capture.times
        shared = (
            "subcarriers",
            "transmitter",
            "carrier_hz",
            "bandwidth_hz",
            "spacing_hz",
            "chip",
            "iq_order",
        )

        def unpack(index: int) -> Frame:
            return _frame(
                capture.csi[..., index, None],
                info.links,
                valid=np.ones(len(info.subcarriers), bool),
                time=None if times is None else float(times[index]),
                rssi_dbm=None,
                **{name: getattr(info, name) for name in shared},
            )

        return cls(format=info.format, times=times, _count=capture.csi.shape[-1], _unpack=unpack)

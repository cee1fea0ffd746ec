"""Reading a capture while it arrives."""

import logging
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from dorf._core import captures
from dorf.capture import Capture, CaptureInfo, checked_carrier
from dorf.reading import options
from dorf.reading.options import Description, LayoutOptions

if TYPE_CHECKING:
    from dorf._core.captures import _Arrivals

Datagram = tuple[float, bytes]
"""Its time of arrival in seconds, and its UDP payload."""


def parsed_info(carrier_hz: float | None, fields: dict[str, Any]) -> CaptureInfo:
    """A ``CaptureInfo`` from the core's fields, in which the caller's ``carrier_hz`` replaces the file's."""
    corrected = None
    if fields.pop("was_misread"):
        if not fields["has_phase"]:
            corrected = "0.1.0 took an ESP32's amplitudes for real and imaginary parts"
        elif (fields["subcarriers"] % 2 == 0).all():  # Only the 12-bit mode reports every second tone.
            corrected = "0.1.0 took the bytes of an ESP32's 12-bit words for values"
        else:
            corrected = "0.1.0 put the tones of this ESP32 layout in the wrong places"
    elif fields["chip"] in ("ax200", "ax210", "intel_ax2xx") and fields["iq_order"] == "imaginary-first":
        corrected = "0.1.0 exchanged the real and imaginary parts of AX200 and AX210 cards"
    fields["carrier_hz"] = carrier_hz or fields["carrier_hz"]
    return CaptureInfo(**fields, corrected=corrected)


def report_layout(info: CaptureInfo) -> None:
    """Log how a table or an array was read, for the command line to say."""
    if info.layout:
        logging.getLogger("dorf.reading").info("; ".join(info.layout))


def even_times(
    first: int, missed: NDArray[Any], info: CaptureInfo, description: Description
) -> dict[str, Any]:
    """The ``times`` of frames from the ``first`` on, if a rate replaces the clock.

    ``missed`` counts the skipped rows before each frame, since each took one step of the clock too.
    """
    answers = next(iter(info.reading.values()), description.given)
    if "rate_hz" not in answers or answers.get("clock", "none") != "none":
        return {}
    return {"times": (first + np.arange(len(missed)) + missed) / float(answers["rate_hz"])}


class Stream:
    """Turns the bytes of a live source, in chunks of any size, into captures. See ``is_streamable``.

    The stream follows ``preferred`` if it hears that transmitter, or else the commonest of its first quarter
    second. Captures share one ``info`` object for as long as it does; it turns to another transmitter or
    shape only when that has clearly taken over. Times count from the first frame and never run backwards: a
    late frame is left out, and when the source's clock restarts they go on after a gap of one second. The
    other options are those of :func:`dorf.read`.

    >>> stream = dorf.reading.Stream()
    >>> with open("wave.pcap", "rb") as file:
    ...     captures = [stream.feed(file.read()), *iter(stream.flush, None)]
    """

    offsets: NDArray[np.int64]
    """Where each frame of the latest capture starts, counted over all the bytes or datagrams fed."""

    def __init__(
        self,
        carrier_hz: float | None = None,
        transmitter: str | None = None,
        *,
        preferred: str | None = None,
        shape: tuple[int, int] | None = None,
        rate_hz: float | None = None,
        chip: str | None = None,
        **layout: Unpack[LayoutOptions],
    ) -> None:
        self._carrier_hz = checked_carrier(carrier_hz)
        self._description = Description.of(rate_hz, layout)
        self._frames = self._missed_before = 0
        self._stream = captures.Stream(
            self._description.known(chip),
            options.mac_address(transmitter),
            options.mac_address(preferred),
            options.antennas(shape),
        )
        self.offsets = np.empty(0, np.int64)

    def feed(self, data: bytes | list[Datagram]) -> Capture | None:
        """The frames that ``data`` completes. The newest are held until what follows confirms them.

        ``data`` is the next bytes, or a list of one board's datagrams as ``(seconds of arrival, payload)``.

        Raises:
            DorfError: Megabytes have passed and they are no capture.
        """
        if isinstance(data, list):
            return self._capture(self._stream.feed_datagrams(data))
        return self._capture(self._stream.feed(bytes(data)))

    def flush(self) -> Capture | None:
        """The frames that were held, for when the source stalls or ends. Feeding may go on afterwards.

        A capture ends where the stream turns to another group, so at the very end flush until ``None``.
        """
        return self._capture(self._stream.flush())

    def check(self) -> None:
        """After a flush, raise a ``DorfError`` that says why, if the stream has never given a frame."""
        self._stream.check()

    @property
    def format(self) -> str | None:
        """The format, once it is known."""
        return self._stream.source()["format"]

    @property
    def instead(self) -> str | None:
        """What comes in place of the wanted frames, while none of those do."""
        return self._stream.instead()

    @property
    def header(self) -> bytes:
        """What a file must start with for the latest records to be read from it."""
        return self._stream.header()

    @property
    def skipped(self) -> dict[str, int]:
        """The records so far without usable CSI, by reason."""
        return self._stream.skipped()

    @property
    def left_out(self) -> dict[str, int]:
        """The frames so far that were in no capture, by reason."""
        return self._stream.left_out()

    def _capture(self, arrivals: "_Arrivals") -> Capture | None:
        if arrivals is None:
            return None
        arrays, self.offsets, radio = arrivals
        if radio is not None:
            self._info = parsed_info(self._carrier_hz, self._stream.source() | radio)
            self._description.check_format(self._info.format)
            report_layout(self._info)
        missed = arrays.pop("missed")
        if not self._frames:
            self._missed_before = missed[0]
        arrays |= even_times(self._frames, missed - self._missed_before, self._info, self._description)
        self._frames += len(self.offsets)
        return Capture.unchecked(**arrays, info=self._info)

"""Reading a capture while it arrives."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dorf._core import captures
from dorf._util.checks import check_positive
from dorf.capture import Capture, CaptureInfo, checked_carrier
from dorf.reading import options

if TYPE_CHECKING:
    from dorf._core.captures import _Arrivals


class Stream:
    """Turns the bytes of a live source, in chunks of any size, into captures. See ``is_streamable``.

    The stream follows the commonest transmitter and shape of its first quarter second. Captures share one
    ``info`` object for as long as it does; it turns to another only when that has clearly taken over for two
    seconds. Times count from the first frame and never run backwards: a late frame is left out, and when the
    source's clock restarts they go on after a gap of one second. The options are those of :func:`dorf.read`.

    >>> stream = dorf.reading.Stream()
    >>> with open("wave.pcap", "rb") as file:
    ...     captures = [stream.feed(file.read()), *iter(stream.flush, None)]
    """

    offsets: NDArray[np.int64]
    """Where each frame of the latest capture starts, counted over all the bytes fed."""

    def __init__(
        self,
        carrier_hz: float | None = None,
        transmitter: str | None = None,
        *,
        shape: tuple[int, int] | None = None,
        rate_hz: float | None = None,
        iq_order: str | None = None,
        chip: str | None = None,
        tone_order: str | None = None,
    ) -> None:
        self._carrier_hz = checked_carrier(carrier_hz)
        self._rate_hz = None if rate_hz is None else check_positive(rate_hz, "rate_hz")
        self._frames = 0
        self._stream = captures.Stream(
            options.known(chip, iq_order, tone_order, self._rate_hz),
            options.mac_address(transmitter),
            options.antennas(shape),
        )
        self.offsets = np.empty(0, np.int64)

    def feed(self, data: bytes) -> Capture | None:
        """The frames that ``data`` completes. The newest are held until what follows confirms them.

        Raises:
            DorfError: Megabytes have passed and they are no capture.
        """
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
            radio["carrier_hz"] = self._carrier_hz or radio["carrier_hz"]
            self._info = CaptureInfo(**self._stream.source(), **radio)
        if self._rate_hz:
            arrays["times"] = (self._frames + np.arange(len(self.offsets))) / self._rate_hz
        self._frames += len(self.offsets)
        return Capture.unchecked(**arrays, info=self._info)

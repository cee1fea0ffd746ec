"""An ESP32 on a serial port."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from dorf._util.checks import check_int
from dorf.errors import DorfError
from dorf.live.sources.base import CHUNK, RETRY_S, Packets
from dorf.live.sources.radio import RadioSource

BAUD = 921_600

if sys.platform == "win32":
    _PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    # pyserial lets the second through when a board vanishes while its port is being set up.
    _PORT_ERRORS = (OSError, termios.error)

_ABSENT, _TAKEN = "it is not plugged in", "another program has it open"
_CAUSES = {
    errno.ENOENT: _ABSENT,
    errno.EIO: _ABSENT,
    errno.EACCES: "this user may not open it (on Linux, join the group dialout)",
    errno.EAGAIN: _TAKEN,
    errno.EBUSY: _TAKEN,
}
_WINDOWS_CAUSES = {"FileNotFoundError": _ABSENT, "PermissionError": _TAKEN}
"""There pyserial gives no error number, only the name of the error in its text."""


class Serial(RadioSource):
    """A serial port. One that is absent, or vanishes as a board's does at a reset, is waited for.

    ``?dtr=1`` after the device raises DTR, without which TinyUSB firmware prints nothing.
    """

    silence_hint = (
        "Is this the receiving board, and is the sender on? Firmware that uses TinyUSB needs ?dtr=1 after "
        "the port's name."
    )
    noise_hint = "Does --baud match the firmware's?"

    def __init__(self, text: str, baud: int) -> None:
        import serial

        device, _, option = text.partition("?")
        if option not in ("", "dtr=0", "dtr=1"):
            raise DorfError(f"a serial port can only end with ?dtr=1, got ?{option}")
        if os.path.isfile(device) or os.path.isdir(device):  # noqa: PTH112, PTH113 (Path's can raise)
            raise DorfError(f"cannot open the serial port {device}: it is a file or a folder")
        self._port = serial.Serial(
            baudrate=check_int(baud, "baud", 1, 10**8), timeout=RETRY_S, exclusive=True
        )
        self._port.port, self._dtr = device, option == "dtr=1"
        # Some boards stay in reset while DTR or RTS is set, and most reset if RTS is set alone. POSIX sets
        # both on opening; with dsrdtr, pyserial then clears RTS and leaves DTR to be set second.
        self._port.dtr, self._port.rts = self._dtr, False
        self._port.dsrdtr = os.name == "posix"
        super().__init__(f"serial://{device}")

    def _open(self) -> None:
        try:
            self._port.open()
        except ValueError as error:
            port = self._port
            raise DorfError(
                f"cannot open the serial port {port.port} at {port.baudrate} baud: {error}"
            ) from None
        except _PORT_ERRORS as error:
            if error.args[:1] == (errno.ENOTDIR,):
                raise DorfError(
                    f"cannot open the serial port {self._port.port}: there is no such path"
                ) from None
            self.absence = _cause_of(error)
            return
        self.absence = None
        with suppress(*_PORT_ERRORS):  # A virtual port has no such line.
            self._port.dtr = self._dtr

    def _receive(self) -> Iterator[Packets]:
        try:
            while not self._closed.is_set():
                if not self._port.is_open and not self._closed.wait(RETRY_S):
                    self._open()
                try:
                    yield from self._gathered(self._read)
                except _PORT_ERRORS:
                    self._port.close()
                yield Packets.now()
        finally:
            self._port.close()

    def _read(self) -> bytes:
        return bytes(self._port.read(min(self._port.in_waiting, CHUNK) or 1)) if self._port.is_open else b""


def _cause_of(error: Exception) -> str:
    named = (cause for name, cause in _WINDOWS_CAUSES.items() if name in str(error))
    return _CAUSES.get(next(iter(error.args), 0)) or next(named, str(error))

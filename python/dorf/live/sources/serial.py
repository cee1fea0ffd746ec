"""An ESP32 on a serial port."""

import errno
import os
from contextlib import suppress

from dorf._util.checks import check_int
from dorf.errors import DorfError
from dorf.live.sources.base import CHUNK, RETRY_S
from dorf.live.sources.pipes import Pipe

BAUD = 921_600

_CAUSES = {
    errno.ENOENT: "it is not plugged in",
    errno.EACCES: "this user may not open it (on Linux, join the group dialout)",
    errno.EAGAIN: "another program has it open",
    errno.EBUSY: "another program has it open",
}


class Serial(Pipe):
    """A serial port. One that is absent, or vanishes as a board's does at a reset, is waited for."""

    is_live = True
    patience_s = 1.0
    silence_hint = "Is this the receiving board, and is the sender on?"
    noise_hint = "Does --baud match the firmware's?"

    def __init__(self, device: str, baud: int) -> None:
        import serial

        if os.path.isfile(device) or os.path.isdir(device):  # noqa: PTH112, PTH113 (Path's can raise)
            raise DorfError(f"cannot open the serial port {device}: it is a file or a folder")
        self._port = serial.Serial(
            baudrate=check_int(baud, "baud", 1, 10**8), timeout=RETRY_S, exclusive=True
        )
        self._port.port = device
        # Some boards stay in reset while DTR or RTS is set, and most reset if RTS is set alone. POSIX sets
        # both on opening; with dsrdtr, pyserial then clears RTS and leaves DTR to be cleared second.
        self._port.dtr = self._port.rts = False
        self._port.dsrdtr = os.name == "posix"
        self._open()
        super().__init__(f"serial://{device}", self._read)

    def close(self) -> None:
        super().close()
        self._thread.join()
        self._port.close()

    def _open(self) -> None:
        try:
            self._port.open()
        except ValueError as error:
            port = self._port
            raise DorfError(
                f"cannot open the serial port {port.port} at {port.baudrate} baud: {error}"
            ) from None
        except OSError as error:
            if error.errno == errno.ENOTDIR:
                raise DorfError(
                    f"cannot open the serial port {self._port.port}: there is no such path"
                ) from None
            self.absence = _CAUSES.get(error.errno or 0, str(error))
            return
        self.absence = None
        with suppress(OSError):  # A virtual port has no such line.
            self._port.dtr = False

    def _read(self) -> bytes:
        while not self._closed.is_set():
            if not self._port.is_open:
                self._closed.wait(RETRY_S)
                self._open()
                continue
            try:
                if data := self._port.read(min(self._port.in_waiting, CHUNK) or 1):
                    return data
            except OSError:
                self._port.close()
        return b""

"""Nexmon's packets on a UDP socket."""

import errno
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from dorf._core.udp import Receiver
from dorf._util import pcap
from dorf.errors import DorfError
from dorf.live.sources.base import GATHER_S, RETRY_S, ByteSource

_PACKETS_AT_ONCE = 1024


class Udp(ByteSource):
    """Nexmon's packets, as a pcap file timed on arrival. The socket binds to the given address alone."""

    is_live = True
    patience_s = 1.0
    preamble = len(pcap.FILE_HEADER)
    silence_hint = (
        "Only udp://0.0.0.0:5500 hears Nexmon's broadcast, and Linux drops it unless the interface has an "
        "address: ip addr add 10.10.10.1/24 dev wlan0"
    )
    noise_hint = "Only Nexmon's packets are read from UDP."

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or port is None:
            raise DorfError(f"{address!r} must name a host and a port, such as udp://0.0.0.0:5500")
        self._host, self.port, self.name = host, port, f"udp://{parts.netloc}"
        self._receiver = self._bind()

    @property
    def dropped(self) -> int:
        return self._receiver.dropped if self._receiver else 0

    def __iter__(self) -> Iterator[bytes]:
        yield pcap.FILE_HEADER
        while self._receiver is None:
            yield b""
            time.sleep(RETRY_S)
            self._receiver = self._bind()
        while True:
            taken = time.monotonic()
            datagrams = self._receiver.take(_PACKETS_AT_ONCE)
            self.waited_s = max(0, taken - self._bound - datagrams[0][0]) if datagrams else 0.0
            yield pcap.records(datagrams, self._start_s)
            if len(datagrams) < _PACKETS_AT_ONCE:
                time.sleep(max(0, taken + GATHER_S - time.monotonic()))

    def close(self) -> None:
        if self._receiver:
            self._receiver.close()

    def _bind(self) -> Receiver | None:
        try:
            receiver = Receiver(self._host, self.port)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise DorfError(f"cannot listen on {self.name}: {error.strerror}") from None
            self.absence = "no interface of this computer has that address"
            return None
        self._start_s, self._bound = time.time(), time.monotonic()
        self.absence, self.port = None, receiver.port
        self.name = f"{self.name.rpartition(':')[0]}:{self.port}"
        return receiver

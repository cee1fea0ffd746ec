"""Boards that send datagrams to a port of this computer."""

import errno
import time
from collections.abc import Iterator

from dorf._core.udp import Receiver
from dorf.errors import DorfError
from dorf.live.sources.base import CHUNK, GATHER_S, RETRY_S, Packets, Sender
from dorf.live.sources.radio import Address, RadioSource


class Udp(RadioSource):
    """Each datagram is timed on arrival. The socket binds to the given address alone."""

    has_senders = True
    silence_hint = (
        "Does the board send to this computer's address and this port, and does the firewall let it? Only "
        "udp://0.0.0.0:5500 hears Nexmon's broadcast, and Linux drops it unless the interface has an "
        "address: ip addr add 10.10.10.1/24 dev wlan0"
    )
    noise_hint = (
        "dorf reads the datagrams of Nexmon, RuView, Micro-ESPectre, PicoScenes and FeitCSI, and an ESP32's "
        "CSI_DATA rows. Does the board send raw CSI?"
    )

    def __init__(self, text: str) -> None:
        address = Address.parse(text, "udp://0.0.0.0:5500")
        self._host, self.port, self.board = address.host, address.port, address.board
        self._receiver: Receiver | None = None
        super().__init__(address.name, is_name_known=bool(self.port))

    def _open(self) -> None:
        try:
            self._receiver = Receiver(self._host, self.port)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise DorfError(f"cannot listen on {self.name}: {error.strerror}") from None
            self.absence = "no interface of this computer has that address"
            return
        self.absence = None
        self._bound_to(self._receiver.port)

    def _receive(self) -> Iterator[Packets]:
        while self._receiver is None:
            yield Packets.now()
            if self._closed.wait(RETRY_S):
                return
            self._open()
        receiver = self._receiver
        try:
            while not self._closed.is_set():
                taken, self.dropped, self.foreign = time.monotonic(), receiver.dropped, receiver.foreign
                senders = receiver.take(CHUNK)
                lag_s = time.monotonic() - receiver.now_s
                for address, node, datagrams in senders:
                    yield Packets(datagrams, datagrams[-1][0] + lag_s, Sender(address, node))
                if not senders:
                    yield Packets.now()
                if not receiver.has_more:
                    time.sleep(max(0, taken + GATHER_S - time.monotonic()))
        finally:
            receiver.close()

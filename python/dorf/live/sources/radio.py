"""What the sources that a radio feeds have in common: they are waited for, never end, and can be shared."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from dorf.errors import DorfError
from dorf.live.sources.base import RETRY_S, Packets, Sender
from dorf.live.sources.pipes import Threaded
from dorf.live.sources.sharing import Relay

_CLOSING_S = 1.0
_MOST_NAMED = 8
_BOARD = re.compile(r"[\d.]+|[\da-f]*:[\da-f:]+")


class RadioSource(Threaded):
    """A port or a board that the user's programs can share.

    The first program opens it. The others get its packets from that one, and one takes over when it ends.
    """

    is_live = True
    patience_s = 1.0
    board: str | None = None
    """The number or the address of the only board to listen to."""

    def __init__(self, name: str, *, is_name_known: bool = True) -> None:
        """A source on port 0 learns its name by opening."""
        super().__init__(name)
        if not is_name_known:
            self._open()
        self._relay = Relay(self.name)
        is_open = self._relay.claim() or not is_name_known
        try:
            if is_open and is_name_known:
                self._open()
        except BaseException:
            self._relay.close()
            raise
        self._start(filter(self._is_wanted, self._packets(is_open)))

    def close(self) -> None:
        super().close()
        # The thread frees the port. One that waits for a distant board is left to finish alone.
        self._thread.join(_CLOSING_S)

    @abstractmethod
    def _open(self) -> None:
        """Try to open it. If it is not there yet, say why in ``absence``."""

    @abstractmethod
    def _receive(self) -> Iterator[Packets]:
        """The packets, and empty ones while none come. It opens the source if need be, and frees it."""

    def _bound_to(self, port: int) -> None:
        """Take the port that the system gave, which is a free one if 0 was asked for."""
        self.port, self.name = port, f"{self.name.rpartition(':')[0]}:{port}"

    def _packets(self, is_open: bool) -> Iterator[Packets]:
        try:
            while not is_open and not self._closed.is_set():
                for data, arrived, sender, self.absence, self.foreign in self._relay.follow():  # noqa: B020
                    yield Packets(data, arrived, sender and Sender(*sender))
                    if self._closed.is_set():
                        return
                is_open = self._relay.claim()
                self._closed.wait(0 if is_open else RETRY_S)
            for packets in self._receive():
                data, arrived, sender = packets
                self._relay.send((data, arrived, sender and tuple(sender), self.absence, self.foreign))
                yield packets
        finally:
            self._relay.close()

    def _is_wanted(self, packets: Packets) -> bool:
        sender = packets.sender
        if self.board is None or sender is None or self.board in (sender.address, str(sender.node)):
            return True
        if len(self.other_boards) < _MOST_NAMED:
            self.other_boards |= {sender}
        return False


class Address(NamedTuple):
    """A network source as the user wrote it."""

    name: str
    """Without the board."""
    host: str
    port: int
    path: str
    board: str | None

    @classmethod
    def parse(cls, text: str, example: str, *, http_port: int | None = None) -> "Address":
        """Only an HTTP source has a default port, and a path."""
        try:
            parts = urlsplit(text)
            host, port = parts.hostname, http_port if parts.port is None else parts.port
            (host or "").encode("idna")
        except ValueError:
            host = port = None
        if not host or port is None or parts.username is not None:
            raise DorfError(f"{text!r} must name a host and a port, such as {example}")
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        board = options.pop("board", None)
        has_path = parts.path.strip("/") and not http_port
        if options or has_path or (board is not None and not _BOARD.fullmatch(board)):
            raise DorfError(f"{text!r} can only end with ?board= and a board's number or address")
        bracketed = f"[{host}]" if ":" in host else host
        return cls(f"{parts.scheme}://{bracketed}:{port}", host, port, parts.path, board)

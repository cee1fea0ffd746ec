"""A log or a capture that comes over TCP, from a board that listens or from boards that connect."""

import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

from dorf.errors import DorfError
from dorf.live.sources.base import CHUNK, GATHER_S, RETRY_S, Packets, Sender
from dorf.live.sources.radio import Address, RadioSource

SILENT_S = 5.0
"""A board that loses power closes nothing, so a connection that is silent for this long is made anew."""
_RECONNECT_S = 0.5

_EVERY_INTERFACE = ("0.0.0.0", "::")
_MOST_CONNECTIONS = 32


def _cause_of(error: OSError) -> str:
    """Why a connection failed, in words."""
    if isinstance(error, socket.gaierror):
        return "that name is unknown on this network"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens on that port"
    return "it does not answer" if isinstance(error, TimeoutError) else error.strerror or str(error)


class Client(RadioSource):
    """Connects again whenever the connection is lost."""

    def __init__(self, address: Address) -> None:
        self._address = address
        super().__init__(address.name, is_name_known=bool(address.port))

    def _open(self) -> None:
        """Connecting can take seconds, so it is left to the thread."""

    def _receive(self) -> Iterator[Packets]:
        while not self._closed.is_set():
            try:
                yield from self._connection()
            except OSError as error:
                self.absence = _cause_of(error)
            yield Packets.now()
            self._closed.wait(_RECONNECT_S)

    def _connection(self) -> Iterator[Packets]:
        with socket.create_connection((self._address.host, self._address.port), SILENT_S) as board:
            self.absence = None
            with suppress(TimeoutError):
                yield from self._gathered(lambda: board.recv(CHUNK))


class Tcp(Client):
    """Listens on an address of this computer, unless a program there does. It connects to any other.

    When it listens, each address that connects is one board. If a board has several connections, only one
    is read, until that one closes or falls silent.
    """

    has_senders = True
    silence_hint = "Does the board send to this address and port, and does the firewall let it?"
    noise_hint = "Does the board print its CSI_DATA rows to this port?"

    def __init__(self, text: str) -> None:
        address = Address.parse(text, "tcp://192.168.1.20:5000, or tcp://0.0.0.0:5000 to listen")
        self.port, self.board = address.port, address.board
        self._server: socket.socket | None = None
        self._heard: dict[socket.socket, float] = {}
        """When each connection was made, or last brought data."""
        self._current: dict[Sender, socket.socket] = {}
        super().__init__(address)

    def _open(self) -> None:
        host = self._address.host
        try:
            self._server = socket.create_server(
                (host, self.port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            if host in _EVERY_INTERFACE or not self.port:
                raise DorfError(f"cannot listen on {self.name}: {error.strerror}") from None
            self.has_senders = False
            return
        self._server.setblocking(False)
        self._bound_to(self._server.getsockname()[1])

    def _receive(self) -> Iterator[Packets]:
        if self._server is None and self.has_senders:
            self._open()
        return self._serve(self._server) if self._server else super()._receive()

    def _serve(self, server: socket.socket) -> Iterator[Packets]:
        with server, selectors.DefaultSelector() as selector:
            selector.register(server, selectors.EVENT_READ)
            try:
                while not self._closed.is_set():
                    ready = [key for key, _ in selector.select(RETRY_S)]
                    pieces = [self._read(key, selector) for key in ready if key.fileobj is not server]
                    if any(key.fileobj is server for key in ready):
                        self._accept(server, selector)
                    yield from pieces or [Packets.now()]
                    if all(len(piece.data) < CHUNK for piece in pieces):
                        time.sleep(GATHER_S)
            finally:
                for connection in self._heard:
                    connection.close()

    def _accept(self, server: socket.socket, selector: selectors.BaseSelector) -> None:
        with suppress(OSError):
            connection, (address, *_) = server.accept()
            if len(self._heard) == _MOST_CONNECTIONS:
                others = [each for each in self._heard if each not in self._current.values()]
                self._drop(min(others or self._heard, key=self._heard.__getitem__), selector)
            selector.register(connection, selectors.EVENT_READ, (connection, Sender(address)))
            self._heard[connection] = time.monotonic()

    def _read(self, key: selectors.SelectorKey, selector: selectors.BaseSelector) -> Packets:
        (connection, sender), data = key.data, b""
        with suppress(OSError):
            data = connection.recv(CHUNK)
        if not data:
            self._drop(connection, selector)
            return Packets.now()
        self._heard[connection] = now = time.monotonic()
        if now - self._heard[self._current.setdefault(sender, connection)] > self.patience_s:
            self._current[sender] = connection
        return Packets.now(data, sender) if self._current[sender] is connection else Packets.now()

    def _drop(self, connection: socket.socket, selector: selectors.BaseSelector) -> None:
        selector.unregister(connection)
        connection.close()
        del self._heard[connection]
        self._current = {sender: each for sender, each in self._current.items() if each is not connection}

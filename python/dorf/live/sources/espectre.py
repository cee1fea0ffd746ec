"""An ESPectre 3 board, which gives its CSI as the endless body of an HTTP response."""

from collections.abc import Iterator
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from dorf.errors import DorfError
from dorf.live.sources.base import CHUNK, Packets
from dorf.live.sources.radio import Address
from dorf.live.sources.tcp import SILENT_S, Client

PORT = 62587

_PATH = "/espectre/v1/csi"
_LOCAL_PROGRAM = {"Origin": "http://localhost"}
"""The origin that a build for other clients accepts. Those of ESPectre's own websites are never sent."""
_FORBIDDEN = (
    "the board refuses dorf (HTTP 403). ESPectre's published firmware serves only its own websites, and dorf "
    "does not pose as one. Build its Native firmware with CONFIG_ESPECTRE_DIRECT_DEV_ORIGINS_ENABLED=y, "
    "which allows other clients"
)


class Espectre(Client):
    """Asks without an origin, and after a refusal as a program on the user's own computer."""

    noise_hint = "Is this an ESPectre 3 board?"

    def __init__(self, text: str) -> None:
        self._headers: dict[str, str] = {}
        super().__init__(Address.parse(text, f"http://192.168.1.20:{PORT}", http_port=PORT))

    def _connection(self) -> Iterator[Packets]:
        _, host, port, path, _ = self._address
        with closing(HTTPConnection(host, port, SILENT_S)) as board:
            try:
                board.request("GET", path if path.strip("/") else _PATH, headers=self._headers)
                response = board.getresponse()
            except TimeoutError:
                if board.sock is None:
                    raise
                # The board sends its headers only with its first frame.
                self.absence = "the board answers, but has no CSI to send. Is it connected to its router?"
                return
            except (HTTPException, UnicodeError):
                self.absence = "its answer is not HTTP"
                return
            with response:
                if self._is_accepted(response.status):
                    # A read gives one chunk of the body at most, so there are no rests between them.
                    with suppress(TimeoutError, HTTPException, ValueError):
                        while not self._closed.is_set() and (piece := response.read1(CHUNK)):
                            yield Packets.now(piece)

    def _is_accepted(self, status: int) -> bool:
        if status == HTTPStatus.OK:
            self.absence = None
        elif status == HTTPStatus.FORBIDDEN and not self._headers:
            self._headers = _LOCAL_PROGRAM
        elif status == HTTPStatus.FORBIDDEN:
            raise DorfError(_FORBIDDEN)
        elif status == HTTPStatus.NOT_FOUND:
            raise DorfError("it has no CSI stream (HTTP 404). ESPectre 3's Native firmware has one")
        elif status == HTTPStatus.CONFLICT:
            self.absence = "another client has the board's stream, or its sensing is off (HTTP 409)"
        else:
            self.absence = f"the board answers with HTTP {status}"
        return status == HTTPStatus.OK

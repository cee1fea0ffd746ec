"""The address of a broker, and a connection to it that outlasts its outages."""

import os
import re
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from dorf.errors import DorfError

PASSWORD_VARIABLE = "DORF_MQTT_PASSWORD"
USER_VARIABLE = "DORF_MQTT_USER"

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""What Home Assistant allows in a discovery topic."""
_ANSWER_S = 2.0
"""A broker that takes longer to answer counts as absent."""
_KEEPALIVE_S = 15
_LONGEST_RETRY_S = 2
_NO_ANSWER = "it does not answer"

Handler = Callable[[bytes, bool], None]
"""Takes a payload, and whether the broker had retained it from before the subscription."""


class Broker(NamedTuple):
    host: str
    port: int
    is_secure: bool
    user: str | None
    name: str | None

    @classmethod
    def at(cls, url: str) -> "Broker":
        """No error quotes ``url``, which may hold a password."""
        try:
            parts = urlsplit(url)
            port, name = parts.port, parts.path.strip("/")
            (parts.hostname or "").encode("idna")
            is_valid = parts.scheme in _PORTS and port != 0 and not (parts.query or parts.fragment)
        except ValueError:
            is_valid = False
        if not (is_valid and parts.hostname and (not name or _NAME.fullmatch(name))):
            raise DorfError(
                "a broker is mqtt://[USER@]HOST[:PORT][/NAME], or mqtts:// for TLS, with letters, digits, - "
                f"and _ in NAME. A password goes in the environment variable {PASSWORD_VARIABLE}"
            )
        if parts.password is not None:
            raise DorfError(
                "every user of this computer can read a command line, so the broker's password goes in the "
                f"environment variable {PASSWORD_VARIABLE}"
            )
        user = unquote(parts.username or "") or os.environ.get(USER_VARIABLE) or None
        return cls(parts.hostname, port or _PORTS[parts.scheme], parts.scheme == "mqtts", user, name or None)


class Connection:
    """Connects on a thread of its own, and again after each outage. Nothing is queued in between.

    That thread calls ``on_connect``, and the handler of each topic in ``handlers``. The broker publishes
    ``will``, a topic and its payload, if the connection breaks.
    """

    def __init__(
        self,
        broker: Broker,
        *,
        will: tuple[str, str],
        handlers: Mapping[str, Handler],
        on_connect: Callable[[], None],
    ) -> None:
        from paho.mqtt import client, enums

        self.client_id = f"dorf-{secrets.token_hex(8)}"
        """A broker closes the older of two connections with one id, so each program has its own."""
        self._broker, self._handlers, self._after_connect = broker, handlers, on_connect
        self._probe_topic = f"{will[0]}/probe"
        self._probes: dict[int | None, tuple[float, Callable[[], None]]] = {}
        """By the number of each request: when it was sent, and what to do when it is answered."""
        self._lock, self._tried = threading.RLock(), threading.Event()
        self._is_connected, self._is_refused = False, False
        self._cause: str | None = _NO_ANSWER

        self._client = client.Client(enums.CallbackAPIVersion.VERSION2, client_id=self.client_id)
        if (password := os.environ.get(PASSWORD_VARIABLE)) and not broker.user:
            raise DorfError(f"{PASSWORD_VARIABLE} is set, so name its user: mqtt://USER@HOST")
        if broker.user:
            self._client.username_pw_set(broker.user, os.fsencode(password) if password else None)  # type: ignore[arg-type]
        if broker.is_secure:
            self._client.tls_set()
        self._client.will_set(*will, qos=1, retain=True)
        self._client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        self._client.on_connect, self._client.on_connect_fail = self._on_connect, self._on_connect_fail
        self._client.on_disconnect, self._client.on_message = self._on_disconnect, self._on_message
        self._client.on_unsubscribe = self._on_answer

    @property
    def problem(self) -> str | None:
        """Why nothing reaches the broker at present."""
        with self._lock:
            is_overdue = any(time.monotonic() - sent_s > _ANSWER_S for sent_s, _ in self._probes.values())
        cause = self._cause or (_NO_ANSWER if is_overdue else None)
        return cause and f"waiting for the broker {self._broker.host}:{self._broker.port}: {cause}"

    def open(self) -> None:
        """Wait a moment for the first attempt, and for the retained messages that it brings."""
        self._client.connect_async(self._broker.host, self._broker.port, _KEEPALIVE_S)
        self._client.loop_start()
        self._tried.wait(_ANSWER_S)

    def publish(self, topic: str, payload: str, *, retain: bool = False) -> None:
        if self._is_connected:
            self._client.publish(topic, payload, retain=retain)

    def publish_by(self, deadline: float, topic: str, payload: str) -> None:
        """Publish at most once, and not after ``deadline`` on the monotonic clock.

        A dead connection would deliver the message when it revives, so the broker must first answer a probe.
        """

        def publish_unless_late() -> None:
            if time.monotonic() < deadline:
                self.publish(topic, payload)

        self._probe(publish_unless_late)

    def flush(self) -> None:
        """Wait a moment for what ``publish_by`` still holds."""
        while self._probes and not self.problem:
            time.sleep(0.01)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _probe(self, then: Callable[[], None]) -> None:
        """Leaving a topic that was never subscribed changes nothing, and every broker acknowledges it."""
        with self._lock:
            if self._is_connected:
                self._probes[self._client.unsubscribe(self._probe_topic)[1]] = (time.monotonic(), then)

    def _on_answer(self, client: Any, userdata: Any, request: int, *_: Any) -> None:
        with self._lock:
            if request in self._probes:
                self._probes[request][1]()
                del self._probes[request]

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._is_refused = reason.is_failure
        if reason.is_failure:
            self._fail(f"it answers '{reason}'. Check the user, and {PASSWORD_VARIABLE}")
            return
        with suppress(AttributeError, OSError):
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Linux then gives up on unacknowledged bytes, and does not send them again after an outage.
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(2000 * _ANSWER_S))
        client.subscribe([(topic, 0) for topic in self._handlers])
        self._is_connected = True
        self._after_connect()
        self._cause = None
        self._probe(self._tried.set)

    def _on_message(self, client: Any, userdata: Any, message: Any) -> None:
        if handler := self._handlers.get(message.topic):
            handler(message.payload, bool(message.retain))

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error.
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
        self._fail(_NO_ANSWER if isinstance(error, TimeoutError) else cause)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not self._is_refused:
            self._fail(_NO_ANSWER if reason == "Keep alive timeout" else "the connection was closed")

    def _fail(self, cause: str) -> None:
        with self._lock:
            self._is_connected, self._cause = False, cause
            self._probes.clear()
        self._tried.set()

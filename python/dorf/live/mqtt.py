"""Gestures and motion on an MQTT broker, in the form that Home Assistant discovers."""

import json
import math
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from dorf import __version__
from dorf.errors import DorfError
from dorf.live.events import UNKNOWN, Event, Status
from dorf.recognizer import is_background

PASSWORD_VARIABLE = "DORF_MQTT_PASSWORD"
USER_VARIABLE = "DORF_MQTT_USER"

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""What Home Assistant allows in a discovery topic."""
_DISCOVERY = "homeassistant"
_BIRTH = f"{_DISCOVERY}/status"
_LATE_S = 2.0
"""A gesture that cannot reach the broker within this time is dropped."""
_HOLD_S = 2.0
"""The motion sensor stays on through a stillness this long."""
_KEEPALIVE_S = 15
_FIRST_TRY_S = 2.0
_LONGEST_RETRY_S = 2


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


class Publisher:
    """Passes what ``watch`` or ``monitor`` gives to a broker, which it waits for and reconnects to.

    ``labels`` are the gestures to announce; with none there is only the motion sensor.

        with Publisher("mqtt://localhost/hall", model.classes_) as publisher:
            for item in dorf.live.watch(model, "serial:///dev/ttyUSB0"):
                publisher.send(item)
    """

    problem: str | None
    """Why nothing reaches the broker at present."""

    def __init__(self, url: str, labels: Iterable[object] = ()) -> None:
        from paho.mqtt import client, enums

        self._broker = broker = Broker.at(url)
        self._labels = [str(label) for label in labels if not is_background(label)]
        role = "" if self._labels else "-monitor"
        self.name = broker.name or re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname())[:50] + role
        self._base = f"dorf/{self.name}"
        self._states = {"status": "offline", "motion": "OFF"}
        self._moved_s = -math.inf
        self._waiting: dict[int | None, tuple[float, str]] = {}
        self._lock, self._tried = threading.RLock(), threading.Event()
        self._is_connected, self._is_refused, self.problem = False, False, None

        self._client = client.Client(enums.CallbackAPIVersion.VERSION2, client_id=f"dorf-{self.name}")
        if (password := os.environ.get(PASSWORD_VARIABLE)) and not broker.user:
            raise DorfError(f"{PASSWORD_VARIABLE} is set, so name its user: mqtt://USER@HOST")
        if broker.user:
            self._client.username_pw_set(broker.user, os.fsencode(password) if password else None)  # type: ignore[arg-type]
        if broker.is_secure:
            self._client.tls_set()
        self._client.will_set(f"{self._base}/status", "offline", qos=1, retain=True)
        self._client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        self._client.on_connect, self._client.on_connect_fail = self._on_connect, self._on_connect_fail
        self._client.on_disconnect, self._client.on_message = self._on_disconnect, self._on_message
        self._client.on_unsubscribe = self._on_answer
        self._client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        self._client.loop_start()
        self._tried.wait(_FIRST_TRY_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, item: Event | Status) -> None:
        """Publish a gesture, or what has changed in the state. It never waits."""
        if isinstance(item, Status):
            self._moved_s = item.time if item.moving else self._moved_s
            is_held = item.rate_hz and 0 <= item.time - self._moved_s < _HOLD_S
            self._set("motion", "ON" if item.moving or is_held else "OFF")
            self._set("status", "online" if item.rate_hz else "offline")
        elif item.label != UNKNOWN:
            self._send_gesture(item)

    def close(self) -> None:
        """Mark the entities as unavailable, and leave."""
        deadline = time.monotonic() + _LATE_S
        while self._waiting and time.monotonic() < deadline:
            time.sleep(0.01)
        self._set("motion", "OFF")
        self._set("status", "offline")
        self._client.disconnect()
        self._client.loop_stop()

    def _send_gesture(self, event: Event) -> None:
        """A dead connection would deliver it when it revives, so the broker must first answer a request."""
        age_s = (datetime.now(UTC) - event.clock).total_seconds() if event.clock else 0
        attributes = event.to_dict()
        payload = json.dumps({"event_type": str(attributes.pop("label"))} | attributes)
        self._set("status", "online")
        with self._lock:
            if self._is_connected:
                request = self._client.unsubscribe(f"{self._base}/probe")[1]
                self._waiting[request] = (time.monotonic() + _LATE_S - age_s, payload)

    def _on_answer(self, client: Any, userdata: Any, request: int, *_: Any) -> None:
        with self._lock:
            deadline, payload = self._waiting.get(request, (0.0, ""))
            if time.monotonic() < deadline:
                # At most once and not retained: a gesture that came twice would switch a lamp back.
                client.publish(f"{self._base}/gesture", payload)
            self._waiting.pop(request, None)

    def _set(self, topic: str, state: str) -> None:
        with self._lock:
            is_new, self._states[topic] = self._states[topic] != state, state
            if is_new and self._is_connected:
                self._client.publish(f"{self._base}/{topic}", state, retain=True)

    def _announce(self) -> None:
        with self._lock:
            for topic, config in self._discovery().items():
                self._client.publish(topic, json.dumps(config), retain=True)
            for topic, state in self._states.items():
                self._client.publish(f"{self._base}/{topic}", state, retain=True)

    def _discovery(self) -> dict[str, dict[str, Any]]:
        device = f"dorf_{self.name}"
        entities: list[tuple[str, str, dict[str, Any]]] = [
            ("binary_sensor", "motion", {"device_class": "motion"}),
            *([("event", "gesture", {"event_types": self._labels})] if self._labels else []),
        ]
        return {
            f"{_DISCOVERY}/{component}/{device}/{entity}/config": {
                "name": entity.capitalize(),
                "unique_id": f"{device}_{entity}",
                "state_topic": f"{self._base}/{entity}",
                "availability_topic": f"{self._base}/status",
                "device": {"identifiers": [device], "name": f"dorf {self.name}", "sw_version": __version__},
                "origin": {"name": "dorf", "sw_version": __version__},
                **own,
            }
            for component, entity, own in entities
        }

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._is_refused = reason.is_failure
        if reason.is_failure:
            self._fail(f"it answers '{reason}'. Check the user, and {PASSWORD_VARIABLE}")
            return
        with suppress(AttributeError, OSError):
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Linux then gives up on unacknowledged bytes, and does not send them again after an outage.
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(2000 * _LATE_S))
        self._is_connected, self.problem = True, None
        client.subscribe(_BIRTH)
        self._announce()
        self._tried.set()

    def _on_message(self, client: Any, userdata: Any, message: Any) -> None:
        if message.payload == b"online":
            self._announce()

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error.
        self._fail(getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error))

    def _on_disconnect(self, *_: Any) -> None:
        if not self._is_refused:
            self._fail("the connection was closed")

    def _fail(self, cause: str) -> None:
        with self._lock:
            self._is_connected = False
            self._waiting.clear()
        self.problem = f"waiting for the broker {self._broker.host}:{self._broker.port}: {cause}"
        self._tried.set()

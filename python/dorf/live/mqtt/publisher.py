"""What is published when, and what is done with the messages that come back."""

import json
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self

from dorf.errors import DorfError
from dorf.live.events import UNKNOWN, Event, Status
from dorf.live.hub import Output
from dorf.live.mqtt import discovery
from dorf.live.mqtt.broker import Broker, Connection, Handler
from dorf.live.mqtt.sensors import Sensors
from dorf.recognizer import Recognizer, is_background
from dorf.recognizer.prediction import checked_sensitivity

_LATE_S = 2.0
"""A gesture that cannot reach the broker within this time is dropped."""
_MOST_NOTES = 4
_QUOTED_BYTES = 20


class Publisher(Output):
    """Passes what ``watch`` or ``monitor`` gives to a broker, which it waits for and reconnects to.

    ``labels`` are the gestures to announce, by default those of ``model``. With none there are only the
    sensors that need no model. With ``model``, Home Assistant can set ``model.sensitivity``.

        with Publisher("mqtt://localhost/hall", model=model) as publisher:
            for item in dorf.live.watch(model, "serial:///dev/ttyUSB0"):
                publisher.send(item)
    """

    def __init__(self, url: str, labels: Iterable[object] = (), *, model: Recognizer | None = None) -> None:
        broker = Broker.at(url)
        labels = list(labels) or ([] if model is None else model.classes_.tolist())
        self._labels = [str(label) for label in labels if not is_background(label)]
        role = "" if self._labels else "-monitor"
        self.name = broker.name or re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname())[:50] + role
        self._base = discovery.base_topic(self.name)
        self._configs = discovery.configs(self.name, self._labels, has_sensitivity=model is not None)
        self._model, self._sensors, self._lock = model, Sensors(), threading.RLock()
        self._states = {"status": "offline", "motion": "OFF"}
        """The latest payloads by the last part of their topics, for a broker that has lost them."""
        self._notes: deque[str] = deque(maxlen=_MOST_NOTES)
        self._other_clients: deque[bytes] = deque(maxlen=16)
        self._own_offlines = 0
        """How many of this program's own ``offline`` messages the broker has yet to send back."""

        handlers: dict[str, Handler] = {
            discovery.BIRTH_TOPIC: self._on_birth,
            f"{self._base}/status": self._on_status,
            f"{self._base}/client": self._on_client,
        }
        if model is not None:
            self._first_sensitivity = checked_sensitivity(model.sensitivity)
            self._states["sensitivity"] = f"{self._first_sensitivity:g}"
            handlers[f"{self._base}/sensitivity/set"] = self._on_command
            handlers[f"{self._base}/sensitivity/saved"] = self._on_saved
        will = (f"{self._base}/status", "offline")
        self._connection = Connection(broker, will=will, handlers=handlers, on_connect=self._on_connect)
        self._connection.open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def problem(self) -> str | None:
        """Why nothing reaches the broker at present."""
        return self._connection.problem

    def take_notes(self) -> list[str]:
        """The latest things to tell the user since the last call, such as a new sensitivity."""
        return [self._notes.popleft() for _ in range(len(self._notes))]

    def send(self, item: Event | Status) -> None:
        """Publish a gesture, or what has changed in the state. It never waits."""
        if isinstance(item, Status):
            self._send_status(item)
        elif item.label != UNKNOWN or (UNKNOWN in self._labels and not item.reason):
            self._send_gesture(item)
        else:
            self._sensors.count_unknown()

    def close(self) -> None:
        """Mark the entities as unavailable, and leave."""
        self._connection.flush()
        self._set("motion", "OFF")
        self._set("status", "offline")
        self._connection.close()

    def _send_status(self, status: Status) -> None:
        states = self._sensors.states(status)
        with self._lock:
            if self._model is not None:
                self._set("sensitivity", f"{self._model.sensitivity:g}")
            # The measurements go first, so that no entity comes back with a value from before an outage.
            for topic, payload in (self._sensors.measurements(status, time.monotonic()) | states).items():
                if topic != "unknown_motion" or self._labels:
                    self._set(topic, payload)

    def _send_gesture(self, event: Event) -> None:
        age_s = (datetime.now(UTC) - event.clock).total_seconds() if event.clock else 0
        attributes = event.to_dict()
        payload = json.dumps({"event_type": str(attributes.pop("label"))} | attributes)
        self._set("status", "online")
        # At most once and not retained: a gesture that came twice would switch a lamp back.
        self._connection.publish_by(time.monotonic() + _LATE_S - age_s, f"{self._base}/gesture", payload)

    def _set(self, topic: str, payload: str) -> None:
        with self._lock:
            is_new, self._states[topic] = self._states.get(topic) != payload, payload
            if is_new or topic in discovery.EXPIRING:
                self._publish(topic)

    def _publish(self, topic: str) -> None:
        payload = self._states[topic]
        if (topic, payload) == ("status", "offline"):
            self._own_offlines += 1
        self._connection.publish(f"{self._base}/{topic}", payload, retain=topic not in discovery.EXPIRING)

    def _announce(self) -> None:
        with self._lock:
            for topic, config in self._configs.items():
                self._connection.publish(topic, config, retain=True)
            for topic in self._states:
                self._publish(topic)

    def _on_connect(self) -> None:
        with self._lock:
            self._own_offlines = 0
            self._announce()
        self._connection.publish(f"{self._base}/client", self._connection.client_id)

    def _on_birth(self, payload: bytes, is_retained: bool) -> None:
        if payload == b"online":
            self._announce()

    def _on_status(self, payload: bytes, is_retained: bool) -> None:
        """The last will of a run that lost its power can come late, and must not leave this one offline."""
        if payload != b"offline" or is_retained:
            return
        with self._lock:
            if self._own_offlines:
                self._own_offlines -= 1
            elif self._states["status"] == "online":
                self._announce()

    def _on_client(self, client_id: bytes, is_retained: bool) -> None:
        """Each program gives its id when it connects, and answers one that is new to it."""
        if is_retained or client_id in (self._connection.client_id.encode(), *self._other_clients):
            return
        self._other_clients.append(client_id)
        self._connection.publish(f"{self._base}/client", self._connection.client_id)
        self._notes.append(
            f"another dorf uses the name {self.name} on this broker, so Home Assistant shows both as one "
            "device. Give each its own name, as in mqtt://HOST/hall"
        )

    def _on_command(self, payload: bytes, is_retained: bool) -> None:
        if is_retained:  # It would undo every later choice at each new connection.
            return
        try:
            sensitivity = checked_sensitivity(float(payload))
        except (ValueError, DorfError):
            given = payload[:_QUOTED_BYTES].decode(errors="replace")
            self._notes.append(f"a sensitivity of {given!a} was ignored, since it is no number from 0 to 1")
        else:
            self._choose(sensitivity)
            self._notes.append(f"the sensitivity is now {sensitivity:g}")

    def _on_saved(self, payload: bytes, is_retained: bool) -> None:
        """An earlier run's choice holds, unless the user has since changed what dorf starts with."""
        if not is_retained or "sensitivity/saved" in self._states:
            return
        with suppress(ValueError, TypeError, KeyError, RecursionError, DorfError):
            saved = json.loads(payload)
            sensitivity = checked_sensitivity(saved["sensitivity"])
            if saved["in_place_of"] == self._first_sensitivity != sensitivity:
                self._choose(sensitivity)
                self._notes.append(f"the sensitivity is {sensitivity:g}, as it was set in Home Assistant")

    def _choose(self, sensitivity: float) -> None:
        assert self._model is not None
        saved = {"sensitivity": sensitivity, "in_place_of": self._first_sensitivity}
        with self._lock:
            self._model.sensitivity = sensitivity
            self._set("sensitivity/saved", json.dumps(saved))
            self._set("sensitivity", f"{sensitivity:g}")

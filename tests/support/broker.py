"""A real Mosquitto on loopback, and a client that notes what it passes on."""

import getpass
import os
import shutil
import socket
import subprocess
import time

from paho.mqtt.client import CallbackAPIVersion, Client

MOSQUITTO = shutil.which("mosquitto", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


def wait_until(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    """Anyone may use `port`. With a `password`, `secure_port` takes the user ana over TLS."""

    def __init__(self, folder, password=None):
        self.port, self.secure_port, self.process = _free_port(), _free_port(), None
        self.url, self.certificate, self._settings = (
            f"mqtt://127.0.0.1:{self.port}",
            folder / "pem",
            folder / "conf",
        )
        lines = [f"user {getpass.getuser()}", "per_listener_settings true"]
        if password:
            request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
            names = "-addext subjectAltName=IP:127.0.0.1 -keyout key -out pem"
            subprocess.run(f"{request} {names}".split(), cwd=folder, check=True, capture_output=True)
            subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "users", "ana", password], check=True)
            lines += [f"listener {self.secure_port} 127.0.0.1", f"password_file {folder / 'users'}"]
            lines += [f"certfile {self.certificate}", f"keyfile {folder / 'key'}"]
        self._settings.write_text(
            "\n".join([*lines, f"listener {self.port} 127.0.0.1", "allow_anonymous true"])
        )
        self.messages = []
        self._client = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._settings], stderr=subprocess.DEVNULL)
        wait_until(self._is_up)
        subscribed = []
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda *given: self.messages.append(
            (given[2].topic, given[2].payload.decode(errors="replace"))
        )
        self._client.on_subscribe = lambda *_: subscribed.append(True)
        self._client.connect("127.0.0.1", self.port)
        self._client.subscribe("#")
        self._client.loop_start()
        wait_until(lambda: subscribed)
        return self

    def stop(self):
        if self.process:
            self._client.disconnect()
            self._client.loop_stop()
            self.process.kill()
            self.process.wait()
        self.process = None

    def publish(self, topic, payload, *, retain=False):
        self._client.publish(topic, payload, retain=retain)

    def heard(self, ending):
        """The payloads so far on the topics with this ending."""
        return [payload for topic, payload in self.messages.copy() if topic.endswith(ending)]

    def retained(self):
        """What a newcomer is told, by topic."""
        found, client = {}, Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda *given: found.update({given[2].topic: given[2].payload.decode()})
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.publish("end", "")
        wait_until(lambda: client.loop(0.02) or "end" in found)
        client.disconnect()
        return {topic: payload for topic, payload in found.items() if topic != "end"}

    def _is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

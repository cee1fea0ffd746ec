"""Sending a simulated capture to a running command, as hardware would."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from dorf._util import pcap
from dorf.simulate import encode

LABELS = ["push-pull", "shake"]


def packets(capture, format):
    """The `(time, bytes)` that the hardware of this format emits."""
    if format == "udp":
        return list(encode.nexmon_datagrams(capture))
    if format == "pcap":
        records = [(at, pcap.records([(at, payload)])) for at, payload in encode.nexmon_datagrams(capture)]
        return [(0, pcap.FILE_HEADER), *records]
    records = {"esp32": encode.esp32_lines, "intel5300": encode.intel5300_records}[format](capture)
    return list(zip(capture.times.tolist(), records, strict=True))


def joined(timed):
    return b"".join(data for _, data in timed)


class Board:
    """A pseudo-terminal behind the link `path`, which can be unplugged and plugged in again."""

    def __init__(self, path):
        self.path, self.source, self._ends = path, f"serial://{path}", ()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        import termios
        import tty

        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        self._first_speed = termios.tcgetattr(self._ends[1])[4]
        self.path.symlink_to(os.ttyname(self._ends[1]))
        return self

    def unplug(self):
        self.path.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def await_reader(self):
        """Opening a port empties it, and sets its speed."""
        import termios

        while termios.tcgetattr(self._ends[1])[4] == self._first_speed:
            time.sleep(0.02)
        time.sleep(0.05)

    def write(self, data):
        while data:
            data = data[os.write(self._ends[0], data) :]


class Running:
    """`dorf ARGUMENTS --source ...`, on loopback "udp", a "serial" pseudo-terminal, a "pipe" or a Board."""

    def __init__(self, transport, *arguments, collect=True):
        source, self._terminal, self._socket = "-", (), None
        if transport == "serial":
            self._terminal = os.openpty()
            source = f"serial://{os.ttyname(self._terminal[1])}"
        elif transport == "udp":
            source = "udp://127.0.0.1:0"
        elif str(transport).startswith("udp://"):
            source, transport = transport, "udp"
        elif isinstance(transport, Board):
            source = transport.source
        command = [sys.executable, "-m", "dorf", *map(str, arguments), "--source", source]
        if source.startswith("serial://") and "--baud" not in command:
            command += ["--baud", "115200"]  # The pseudo-terminals of macOS refuse the default.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        greeting = self.note()
        assert greeting.startswith("Listening to"), greeting + self.process.stderr.read().decode()
        if transport == "udp":
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            self.port = int(greeting.rpartition(":")[2])
            self._socket.connect(("127.0.0.1", self.port))
        self.lines, self.heard_at = [], []
        self._reader = threading.Thread(target=self._collect if collect else None)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join()
        with suppress(BrokenPipeError):
            self.process.__exit__(None, None, None)
        self.unplug()

    @property
    def events(self):
        return [json.loads(line) for line in self.lines]

    def note(self):
        """The next line on standard error."""
        return self.process.stderr.readline().decode()

    def await_note(self, text):
        while text not in (note := self.note()):
            assert note, f"it ended without {text!r}"
        return note

    def send(self, timed, *, paced=False):
        """Send `(time, bytes)` pairs, each at its time if `paced`, and give the moment that counted as 0."""
        started = time.monotonic()
        for at, data in timed:
            if paced and (early := started + at - time.monotonic()) > 0:
                time.sleep(early)
            if self._socket:
                self._socket.send(data)
                continue
            while data:
                data = data[
                    os.write(self._terminal[0] if self._terminal else self.process.stdin.fileno(), data) :
                ]
        return started

    def await_lines(self, count, timeout_s=30):
        deadline = time.monotonic() + timeout_s
        while len(self.lines) < count and time.monotonic() < deadline:
            time.sleep(0.02)

    def unplug(self):
        for end in self._terminal:
            os.close(end)
        if self._socket:
            self._socket.close()
        self._terminal, self._socket = (), None

    def finish(self, signal=None):
        """Send a signal or else close the pipe, and give the exit status and the rest of standard error."""
        if signal:
            self.process.send_signal(signal)
        else:
            self.process.stdin.close()
        notes = self.process.stderr.read().decode()
        self._reader.join()
        assert "Traceback" not in notes and "panicked" not in notes, notes
        return self.process.wait(), notes

    def _collect(self):
        for line in self.process.stdout:
            self.heard_at.append(time.monotonic())
            self.lines.append(line.decode().rstrip("\n"))

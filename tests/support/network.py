"""What boards send over a network, written byte by byte, and stand-ins that send it on loopback."""

import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from dorf import live
from support import captures as made
from support.captures import ASCENDING, FFT_ORDER, LEGACY, RSSI_DBM, USED, Written


def buffers(csi, tones, stored=FFT_ORDER):
    """An ESP32's signed bytes for each frame of (tone, time) values."""
    fields = np.zeros((len(stored), csi.shape[-1]), complex)
    fields[[stored.tolist().index(tone) for tone in tones]] = csi
    return [made.pairs(frame, True).astype("i1").tobytes() for frame in fields.T]


def ruview_datagram(buffer, counter, node=1):
    return (
        struct.pack("<IBBHIIbb2x", 0xC5110001, node, 1, len(buffer) // 2, 2437, counter, RSSI_DBM, -95)
        + buffer
    )


def ruview(count, node=1, stored=FFT_ORDER, tones=LEGACY, lltf=None):
    """With `lltf`, the order of the LLTF that comes before an HT field."""
    csi = made.channel([(0, 0)], tones, count, seed=node)
    first = [b""] * count if lltf is None else buffers(made.channel([0], LEGACY, count)[0], LEGACY, lltf)
    whole = map(bytes.__add__, first, buffers(csi[0], tones, stored))
    return Written(
        b"", [ruview_datagram(each, at, node) for at, each in enumerate(whole)], csi, tones, ((0, 0),)
    )


def micro_espectre(count, header, stored=FFT_ORDER):
    csi = made.channel([(0, 0)], LEGACY, count)
    heads = {4: lambda n: [64, n], 6: lambda n: [3, n, 64, 0], 7: lambda n: [3, 1, n, 64, 0]}[header]
    frames = [
        b"SC" + bytes(heads((250 + at) % 256)) + each
        for at, each in enumerate(buffers(csi[0], LEGACY, stored))
    ]
    return Written(b"", frames, csi, LEGACY, ((0, 0),))


def espectre(count, *, prefixed=True, start=2**32 - 100_000):
    """The radio's clock wraps, and the board's own is read late."""
    csi, frames = made.channel([(0, 0)], USED[20], count), []
    for at, (now, values) in enumerate(
        zip(made.microseconds(count, start), buffers(csi[0], USED[20], ASCENDING), strict=True)
    ):
        fields = 8, 64, 3, 0b1010, at, 64, 128, 7, now + 900 * (at % 3), now, 6, RSSI_DBM, -95, 2, 2, 1
        record = b"SC" + struct.pack("<4BIHHQQI8xBbb16x3B", *fields) + values
        prefix = struct.pack("<4sBBH16xQH26x", b"ESPR", 1, 8, 60, at + 1, len(record))
        frames.append(prefix + record if prefixed else record)
    return Written(b"", frames, csi, USED[20], ((0, 0),))


def forwarded(written, size):
    """PicoScenes' frames in its forwarder's pieces, the last piece first."""
    pieces = []
    for number, frame in enumerate(written.frames):
        parts = [frame[at : at + size] for at in range(0, len(frame), size)]
        for index, part in reversed(list(enumerate(parts))):
            pieces.append(
                struct.pack("<I4H2I", 0x20150315, 1, number, index, len(parts), len(part), len(frame)) + part
            )
    return replace(written, frames=pieces)


def nexmon(count):
    written = made.nexmon(count)
    return replace(written, header=b"", frames=[packet[58:] for packet in written.frames])


def without_line_ends(written):
    return replace(written, frames=[row.rstrip() for row in written.frames])


# The frames of each are its datagrams.
DATAGRAMS = {
    "nexmon": nexmon,
    "rows": made.esp32,
    "rows without ends": lambda count: without_line_ends(made.esp32(count, "tool")),
    "ruview": ruview,
    "ruview with a secondary channel": lambda count: ruview(count, stored=ASCENDING),
    "ruview HT20": lambda count: ruview(count, tones=USED[20], lltf=FFT_ORDER),
    "ruview HT40": lambda count: ruview(count, stored=np.r_[0:64, -64:0], tones=USED[40], lltf=ASCENDING),
    "micro-espectre 2.2": lambda count: micro_espectre(count, 4),
    "micro-espectre 2.4": lambda count: micro_espectre(count, 6, ASCENDING),
    "micro-espectre 2.7": lambda count: micro_espectre(count, 7),
    "espectre records": lambda count: espectre(count, prefixed=False),
    "picoscenes": made.picoscenes,
    "picoscenes forwarder": lambda count: forwarded(made.picoscenes(count), 65_000),
    "picoscenes in pieces": lambda count: forwarded(made.picoscenes(count), 400),
    "feitcsi": lambda count: made.feitcsi(count, 160, 2, 2, high_efficiency=True),
}


def pcap_of(timed, mtu=1500):
    """What tcpdump saves of `(seconds, last byte of the sender's address, payload)`, with IP's fragments."""
    records = [made.PCAP.header]
    for number, (seconds, host, payload) in enumerate(timed):
        udp, size = struct.pack(">3H2x", 40_000 + number % 999, 5500, 8 + len(payload)) + payload, mtu - 20
        for at in range(0, len(udp), size):
            part, offset = udp[at : at + size], at // 8 | (at + size < len(udp)) << 13
            ip = struct.pack(
                ">BxHHHBB2x8B",
                0x45,
                20 + len(part),
                number % 2**16,
                offset,
                1,
                17,
                10,
                0,
                0,
                host,
                10,
                0,
                0,
                1,
            )
            packet = bytes(12) + b"\x08\0" + ip + part
            records.append(
                struct.pack("<4I", *divmod(round(seconds * 1e6), 10**6), len(packet), len(packet)) + packet
            )
    return b"".join(records)


def send(port, datagrams, *, step_s=0.002, address="127.0.0.1"):
    """Each from a socket of its own, as some firmware does."""
    for payload in datagrams:
        with socket.socket(type=socket.SOCK_DGRAM) as board:
            board.bind((address, 0))
            board.sendto(payload, ("127.0.0.1", port))
        time.sleep(step_s)


class Repeating(threading.Thread):
    """Calls `step` with a count, `rate_hz` times a second, for the length of a `with` block."""

    def __init__(self, step, rate_hz=100):
        super().__init__()
        self._step, self._rate_hz, self._is_over, self.count = step, rate_hz, threading.Event(), 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self.join()

    def run(self):
        started = time.monotonic()
        while not self._is_over.wait(started + self.count / self._rate_hz - time.monotonic()):
            self._step(self.count)
            self.count += 1


class Collector(live.Output):
    """Keeps each receiver's frames."""

    def __init__(self):
        self.pieces = {}

    def receive(self, receiver, arrival):
        if arrival.capture:
            self.pieces.setdefault(receiver, []).append(arrival.capture)

    def count(self, receiver=0):
        return sum(piece.csi.shape[-1] for piece in self.pieces.get(receiver, []))

    def capture(self, receiver=0):
        pieces = self.pieces[receiver]
        csi, times = (
            np.concatenate([getattr(each, name) for each in pieces], -1) for name in ("csi", "times")
        )
        return replace(pieces[0], csi=csi, times=times, rssi_dbm=None)


def collect(source, *counts, **options):
    """The capture of each receiver, once it has that many frames."""
    collector, deadline = Collector(), time.monotonic() + 20
    with live.Hub(source, **options) as hub:
        hub.join(collector)
        while any(collector.count(at) < count for at, count in enumerate(counts)):
            assert hub.step() and time.monotonic() < deadline, hub.receivers.problem
    return [collector.capture(at) for at in range(len(collector.pieces))]


def first_problem(source, words="", **options):
    deadline, problem = time.monotonic() + 20, None
    for status in live.monitor(source, **options):
        problem = status.problem or problem
        if problem and words in problem:
            return problem
        assert time.monotonic() < deadline, problem
    return None


class EspectreBoard(ThreadingHTTPServer):
    """Each connection gets the next of `answers`: a status, or frames after which it is cut."""

    daemon_threads = True

    def __init__(self, answers, origins=(None,)):
        super().__init__(("127.0.0.1", 0), _EspectreHandler)
        self.answers, self.origins, self.requests = list(answers), origins, []
        self.source = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _EspectreHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        board, origin, self.close_connection = self.server, self.headers["Origin"], True
        board.requests.append((self.path, origin))
        answer = 403 if origin not in board.origins else board.answers.pop(0) if board.answers else 409
        if isinstance(answer, int):
            return self.send_error(answer)
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with suppress(OSError):
            for at in range(0, len(answer), 4):
                chunk = b"".join(answer[at : at + 4])
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass

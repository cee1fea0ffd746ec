"""Eight simulated RuView boards on one UDP port, and a flood on it: python benches/boards.py [eight] [flood]

Both run in real time, for about 3 minutes together. It needs Linux or macOS, where programs share a port.
"""

import multiprocessing
import random
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import dorf
from dorf import live, simulate
from harness import machine, print_table
from live import FOLDER, GESTURES, NEW_PERSON, cpu_s, memory_mb
from support import network
from support.streams import Running

BOARDS = range(1, 9)
REST_S = 5
FLOOD_S = 10


def trained(board):
    path = Path(FOLDER.name) / f"board{board}.dorf"
    dorf.Recognizer().fit(simulate.dataset(4, GESTURES, 4, frames=400, links=1, seed=board)).save(path)
    return path


def datagrams(board):
    """Each board sees another person, who makes a gesture every 7 s or so."""
    capture = simulate.stream(GESTURES * 2, person=NEW_PERSON + board, rest_s=REST_S, links=1).capture
    values = np.round(capture.csi[0] * 127 / np.abs(capture.csi).max())
    buffers = network.buffers(values, capture.info.subcarriers)
    return [
        (at + board / 800, network.ruview_datagram(buffer, counter, board))
        for counter, (at, buffer) in enumerate(zip(capture.times, buffers, strict=True))
    ]


def played(timed, port, processes):
    """The share of a core that `processes` take from the first gesture on."""
    started, before = time.monotonic(), None
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for at, payload in timed:
            time.sleep(max(0, started + at - time.monotonic()))
            if before is None and at >= REST_S:
                before = sum(map(cpu_s, processes))
            sender.sendto(payload, ("127.0.0.1", port))
    share = (sum(map(cpu_s, processes)) - before) / (timed[-1][0] - REST_S)
    time.sleep(2)
    return f"{share:.0%}", f"{sum(map(memory_mb, processes)):.0f} MB"


class Counter(live.Output):
    frames = named = 0

    def receive(self, receiver, arrival):
        self.frames += len(arrival.capture.times) if arrival.capture else 0

    def send(self, item):
        self.named += isinstance(item, live.Event) and item.label != live.UNKNOWN


def hubs(models, parent):
    """A thread and a hub for each board."""
    name, counters = "udp://127.0.0.1:0", []
    for board, model in zip(BOARDS, models, strict=True):
        source = live.open_source(f"{name}?board={board}")
        hub, name = live.Hub(source), source.name
        hub.join(live.Recognition(model))
        counters.append(Counter())
        hub.join(counters[-1])
        threading.Thread(target=lambda hub=hub: all(iter(hub.step, False)), daemon=True).start()
    time.sleep(1)
    parent.send(source.port)
    parent.recv()
    parent.send([sum(getattr(each, name) for each in counters) for name in ("frames", "named")])


def in_one_program(models, timed):
    context = multiprocessing.get_context("spawn")
    child, parent = context.Pipe()
    process = context.Process(target=hubs, args=(models, parent))
    process.start()
    figures = played(timed, child.recv(), [process])
    child.send(None)
    frames, named = child.recv()
    process.join()
    return "One Python program", *figures, named, len(timed) - frames


def as_commands(models, timed):
    with ExitStack() as stack:
        name, commands = "udp://127.0.0.1:0", []
        for board, model in zip(BOARDS, models, strict=True):
            commands.append(stack.enter_context(Running(f"{name}?board={board}", "live", model, "--json")))
            name = f"udp://127.0.0.1:{commands[0].port}"
        time.sleep(2)
        figures = played(timed, commands[0].port, [each.process for each in commands])
        notes = [each.finish(signal.SIGINT)[1] for each in commands]
    named = sum(event["label"] != live.UNKNOWN for each in commands for event in each.events)
    return "Eight `dorf live`", *figures, named, "some" if "dropped" in "".join(notes) else "none reported"


def eight():
    models = [trained(board) for board in BOARDS]
    timed = sorted(each for board in BOARDS for each in datagrams(board))
    header = [
        "Run as",
        "Share of a core",
        "Memory",
        f"Gestures named, of {16 * len(GESTURES)}",
        "Packets lost",
    ]
    rows = (run(models, timed) for run in (in_one_program, as_commands))
    print_table(f"Eight boards at 100 frames/s, {len(timed):,} packets", header, rows)


def flood():
    frames, rng = network.ruview(256).frames, random.Random(0)
    floods = {
        "Junk": [rng.randbytes(rng.randrange(1400)) for _ in range(999)],
        "Frames of 255 other boards": [
            network.ruview_datagram(frames[0][20:], 0, node) for node in range(256) if node != 1
        ],
        "Frames of the board itself": frames,
    }

    def row(name, payloads):
        with (
            Running("udp", "monitor", "--json") as running,
            network.Repeating(lambda at: network.send(running.port, [frames[at % 256]], step_s=0)),
        ):
            time.sleep(3)
            memory, sent = [memory_mb(running.process)], 0
            for _ in range(2 * FLOOD_S):
                until = time.monotonic() + 1
                while time.monotonic() < until:
                    running.send((0, each) for each in payloads)
                    sent += len(payloads)
                memory.append(memory_mb(running.process))
            time.sleep(15)
            peaks = (f"{max(memory[: stop + 1]):.0f} MB" for stop in (0, FLOOD_S, 2 * FLOOD_S))
            return name, f"{sent / 2 / FLOOD_S:,.0f}", *peaks, running.events[-1]["rate_hz"]

    header = [
        "Flood",
        "Packets a second",
        "Memory before",
        f"After {FLOOD_S} s",
        f"After {2 * FLOOD_S} s",
        "Frames/s afterwards",
    ]
    print_table("`dorf monitor` on one board", header, (row(*each) for each in floods.items()))


if __name__ == "__main__":
    print(machine())
    for part in sys.argv[1:] or ["eight", "flood"]:
        {"eight": eight, "flood": flood}[part]()

"""`dorf live` as a user runs it, on simulated streams in real formats' bytes.

python benches/live.py [delay] [load] [still] [day]

`delay` and `load` run in real time, about 3 minutes. `day` needs mosquitto, and takes about 10 minutes;
the environment variable HOURS shortens it.
"""

import os
import signal
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import psutil

import dorf
from dorf import live, simulate
from harness import machine, milliseconds, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker
from support.day import live_through
from support.streams import LABELS, Board, Running, packets

GESTURES = simulate.GESTURES[:4]
NEW_PERSON = 30
ESP32 = ("serial", "esp32", {"links": 1})
ROUTES = {
    "Pseudo-terminal, ESP32, 1 link": ESP32,
    "UDP, Nexmon, 3 links": ("udp", "udp", {}),
    "Pipe, Intel 5300, 3 links": ("pipe", "intel5300", {"subcarriers": 30}),
}
WIDEST = ("udp", "udp", {"links": (4, 4), "subcarriers": 242, "rate_hz": 1000, "carrier_hz": 5.21e9})
FOLDER = tempfile.TemporaryDirectory()


@cache
def model(labels=GESTURES, people=4, **radio):
    path = Path(FOLDER.name) / f"{len(os.listdir(FOLDER.name))}.dorf"  # noqa: PTH208
    frames = 4 * radio.get("rate_hz", 100)
    dorf.Recognizer().fit(simulate.dataset(people, labels, people, frames=frames, **radio)).save(path)
    return path


def cpu_s(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def memory_mb(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def paced(route, path, truth, settle_s):
    """Each gesture's delay, the share of a core after the first `settle_s`, and the memory."""
    transport, format, _ = route
    timed, marks = packets(truth.capture, format), []

    def marked():
        for at, data in timed:
            if at >= settle_s and not marks:
                marks.append(cpu_s(running.process))
            yield at, data

    with Running(transport, "live", path, "--json") as running:
        started = running.send(marked(), paced=True)
        share = (cpu_s(running.process) - marks[0]) / (timed[-1][0] - settle_s)
        memory = memory_mb(running.process)
        running.finish(signal.SIGINT)
    lines = list(zip(running.events, running.heard_at, strict=True))
    delays_s = [
        at - started - span.end
        for span in truth.spans
        for event, at in lines
        if event["start"] < span.end and event["end"] > span.start and event["label"] != live.UNKNOWN
    ]
    return delays_s, share, memory


def row(name, delays_s, share, memory):
    delays = [milliseconds(summary(delays_s)) if delays_s else "-" for summary in (np.median, max)]
    return name, len(delays_s), *delays, f"{share:.1%}", f"{memory:.0f} MB"


HEADER = ["Source", "Gestures named", "Delay, median", "Delay, longest", "Share of a core", "Memory"]


def delay():
    def measured(name, route):
        truth = simulate.stream(GESTURES * 2, person=NEW_PERSON, rest_s=4, **route[2])
        return row(name, *paced(route, model(**route[2]), truth, 3.5))

    print_table("8 gestures at 100 frames/s", HEADER, (measured(*item) for item in ROUTES.items()))


def load():
    path = model(GESTURES[:2], 2, **WIDEST[2])
    truth = simulate.stream(GESTURES[:2], rest_s=3.5, **WIDEST[2])
    print_table("4 x 4 links, 80 MHz, 1,000 frames/s", HEADER, [row("UDP", *paced(WIDEST, path, truth, 3))])


def still():
    def events(name, route):
        room = simulate.still(600, faults=simulate.Faults(drift=0.3), **route[2]).capture
        return name, len(list(live.recognize(model(**route[2]), room)))

    rows = (events(*item) for item in ROUTES.items())
    print_table("10 minutes of a still, drifting room", ["Source", "Events"], rows)


def day():
    rest_s, memory = 60, []
    hours = float(os.environ.get("HOURS", 24))
    with Broker(Path(FOLDER.name)) as broker, Board(Path(FOLDER.name) / "port") as board:
        result = live_through(
            model(tuple(LABELS), **ESP32[2]),
            board,
            broker,
            round(hours * 3600 / (3 * rest_s)),
            rest_s=rest_s,
            runs=2,
            observe=lambda process: memory.append(memory_mb(process)),
        )
    clocks, run = [event["clock"] for event in result.delivered], memory[: len(memory) // 2]
    figures = {
        "Gestures made": result.made,
        "Lines": len(result.lines),
        "Lines that say unknown, which are not sent": sum(
            line["label"] == "unknown" for line in result.lines
        ),
        "Lines while the broker was down": result.in_outage,
        "Delivered": len(clocks),
        "Delivered twice": len(clocks) - len(set(clocks)),
        "Memory after a tenth of a run": f"{run[len(run) // 10]:.1f} MB",
        "Memory at its end": f"{run[-1]:.1f} MB",
    }
    print_table(f"{hours:g} hours of an ESP32, in two runs", ["Figure", "Value"], figures.items())


def main():
    parts = {part.__name__: part for part in (delay, load, still, day)}
    print(machine())
    for name in sys.argv[1:] or ["delay", "load"]:
        parts[name]()


if __name__ == "__main__":
    main()

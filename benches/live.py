"""`dorf live` as a user runs it, fed with real formats' bytes. All but the `real` part is simulated.

python benches/live.py [found] [strange] [still] [real] [delay] [load] [memory]

UDP is timed on arrival and so runs in real time: `found` takes 10 minutes and `still` 10, mostly idle.
`real` needs DORF_TEST_DATA.
"""

import os
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import psutil

import dorf
from dorf import live, simulate
from dorf._util import pcap
from harness import machine, milliseconds, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.streams import Running, joined, packets

GESTURES = simulate.GESTURES[:4]
NEW_PEOPLE = [*range(30, 42), *range(100, 124)]
TRIAL_S = 5
DRIFT = simulate.Faults(drift=0.1)
ROUTES = {
    "UDP, Nexmon, 3 links": ("udp", "udp", {}),
    "Pseudo-terminal, ESP32, 1 link": ("serial", "esp32", {"links": 1}),
    "Pipe, Intel 5300, 3 links": ("pipe", "intel5300", {"subcarriers": 30}),
}
FOLDER = tempfile.TemporaryDirectory()


@cache
def model(**settings):
    path = Path(FOLDER.name) / f"{len(os.listdir(FOLDER.name))}.dorf"  # noqa: PTH208
    dorf.Recognizer().fit(simulate.dataset(6, GESTURES, 10, **settings)).save(path)
    return path


def heard(route, capture, *, paced=False):
    """The events, each with the second of the stream at which it was printed."""
    transport, format, settings = route
    timed = packets(capture, format)
    with Running(transport, "live", model(**settings), "--json") as process:
        started = process.send(timed, paced=paced or transport == "udp")
        if transport == "pipe":
            process.finish()
        else:
            while "no frames" not in process.note():
                pass
            process.finish(signal.SIGINT)
    return [event | {"at": at - started} for event, at in zip(process.events, process.heard_at, strict=True)]


def during(span, events):
    return [event for event in events if event["start"] < span.end and event["end"] > span.start]


def pre_cut(truth):
    """Each gesture as a trial of the usual length, less what reaches into its neighbours."""
    times, spans = truth.capture.times, truth.spans
    starts, ends = [0, *(span.end for span in spans[:-1])], [*(span.start for span in spans[1:]), np.inf]
    for span, start, end in zip(spans, starts, ends, strict=True):
        kept = (np.abs(times - (span.start + span.end) / 2) < TRIAL_S / 2) & (times > start) & (times < end)
        yield replace(truth.capture, csi=truth.capture.csi[..., kept], times=times[kept] - times[kept][0])


def found():
    def row(name, route):
        recognizer = dorf.Recognizer.load(model(**route[2]))

        def verdicts(person):
            labels = GESTURES * 3
            truth = simulate.stream(labels, person=person, seed=person, faults=DRIFT, **route[2])
            events = heard(route, truth.capture)
            for span, trial in zip(truth.spans, pre_cut(truth), strict=True):
                named = [event["label"] for event in during(span, events)]
                cut = recognizer.recognize(trial).label
                yield len(named) == 1, named == [span.label], cut == span.label, named == [live.UNKNOWN]

        with ThreadPoolExecutor(4 if route[0] == "udp" else 1) as pool:
            table = list(chain(*pool.map(lambda person: list(verdicts(person)), NEW_PEOPLE)))
        return name, len(table), *(f"{share:.1%}" for share in np.mean(table, axis=0))

    header = ["Source", "Gestures", "Found once", "Right, live", "Right, pre-cut", "Taken for unknown"]
    print_table("New people's gestures", header, (row(*item) for item in ROUTES.items()))


def strange():
    def walk(number):
        def body(times):
            return np.c_[1 + np.clip(times - 2, 0, 4), 1 + number / 8 + 0 * times, 1 + 0 * times]

        return simulate.observe(simulate.Scene.office(), body, duration_s=8, area_m2=1, seed=number)

    def row(name, truths):
        labels = [{event.label for event in live.recognize(model(), truth.capture)} for truth in truths]
        return name, f"{labels.count({live.UNKNOWN})} of {len(labels)}"

    rows = [row("walking", map(walk, range(12)))]
    for name in simulate.GESTURES[4:]:
        rows.append(
            row(name, (simulate.stream([name], person=person, seed=person) for person in NEW_PEOPLE[:12]))
        )
    print_table("Motion that the model never saw", ["Motion", "Unknown"], rows)


def still():
    def row(name, route):
        room = simulate.still(600, faults=simulate.Faults(drift=0.3), **route[2])
        return name, len(heard(route, room.capture))

    print_table(
        "10 minutes of a still, drifting room", ["Source", "Events"], (row(*r) for r in ROUTES.items())
    )


def real():
    def row(name, pattern):
        paths = sorted((Path(os.environ["DORF_TEST_DATA"]) / "data" / name).glob(pattern))
        counts = []
        for path in paths:
            segmenter = live.Segmenter()
            counts.append(len([*segmenter.push(dorf.read(path)), *segmenter.flush()]))
        return (
            name,
            len(paths),
            *(f"{share:.1%}" for share in np.bincount(np.minimum(counts, 2), minlength=3) / len(paths)),
        )

    header = ["Recordings", "Files", "No motion found", "One motion", "Several"]
    print_table("Real recordings", header, (row(*item) for item in [("wiar", "*/*.dat"), ("walks", "*")]))


def computing_s(path, data):
    """For each event, the seconds from the arrival of the last bytes that it needed."""
    arrived = 0.0

    def pieces():
        nonlocal arrived
        for _, piece in data:
            arrived = time.perf_counter()
            yield piece

    return [time.perf_counter() - arrived for _ in live.recognize(path, pieces())]


def delay():
    def row(name, route):
        truth = simulate.stream(GESTURES * 3, person=NEW_PEOPLE[0], rest_s=1.5, faults=DRIFT, **route[2])
        events = [
            event for event in heard(route, truth.capture, paced=True) if event["label"] != live.UNKNOWN
        ]
        delays = [event["at"] - span.end for span in truth.spans for event in during(span, events)[-1:]]
        costs = computing_s(model(**route[2]), packets(truth.capture, route[1].replace("udp", "pcap")))
        return name, *(
            milliseconds(summary(part)) for part in (delays, costs) for summary in (np.median, max)
        )

    header = ["Source", "Median", "Longest", "Computing, median", "Computing, longest"]
    print_table("From the end of a gesture to its line", header, (row(*item) for item in ROUTES.items()))


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def load(rounds=4):
    truth = simulate.stream(
        GESTURES[:1], rest_s=1, links=(4, 4), subcarriers=242, rate_hz=1000, carrier_hz=5.21e9
    )
    period_s, datagrams = truth.capture.times[-1] + 1e-3, packets(truth.capture, "udp")

    def row(transport):
        timed = [(at + turn * period_s, data) for turn in range(rounds) for at, data in datagrams]
        if transport == "pipe":
            timed = [(0, pcap.FILE_HEADER), *((at, pcap.records([(at, data)])) for at, data in timed)]
        with Running(transport, "live", model(), "--json") as running:
            process = psutil.Process(running.process.pid)
            for thread in process.threads() if hasattr(os, "sched_setaffinity") else ():
                os.sched_setaffinity(thread.id, [min(os.sched_getaffinity(0))])
            before = cpu_s(process)
            started = running.send(timed, paced=True)
            running.await_lines(rounds, timeout_s=5)
            share, memory = (cpu_s(process) - before) / (rounds * period_s), process.memory_info().rss
        late_s = running.heard_at[-1] - started - (rounds - 1) * period_s - truth.spans[0].end
        return (
            transport,
            f"{len(running.lines)} of {rounds}",
            f"{share:.0%}",
            f"{late_s:.2f} s",
            f"{memory / 1e6:.0f} MB",
        )

    header = ["Source", "Gestures found", "Share of the core", "Delay of the last", "Memory"]
    print_table("4 x 4 links, 80 MHz, 1,000 frames/s, on one core", header, map(row, ["udp", "pipe"]))


def memory():
    capture = simulate.stream(GESTURES * 2, rest_s=5, person=NEW_PEOPLE[0]).capture
    period_s, datagrams = capture.times[-1] + 0.01, packets(capture, "udp")

    def rows():
        with Running("pipe", "live", model(), "--json") as running:
            process, turn = psutil.Process(running.process.pid), 0
            running.send([(0, joined(packets(capture, "pcap")[:1]))])
            for minutes in (5, 20, 40, 60):
                while turn * period_s < 60 * minutes:
                    running.send([(0, pcap.records(datagrams, turn * period_s))])
                    turn += 1
                yield (
                    minutes,
                    len(running.lines),
                    f"{process.memory_info().rss / 1e6:.0f} MB",
                    f"{cpu_s(process):.0f} s",
                )

    print_table("An hour through a pipe", ["Minutes of stream", "Events", "Memory", "CPU time"], rows())


def main():
    parts = {part.__name__: part for part in (found, strange, still, real, delay, load, memory)}
    print(machine())
    for name in sys.argv[1:] or ["delay", "load", "memory"]:
        parts[name]()


if __name__ == "__main__":
    main()

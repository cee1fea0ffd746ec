"""A simulated day in a home, run as fast as `dorf live` takes it: an ESP32, a broker, and their troubles."""

import json
import random
import signal
import time
from itertools import cycle
from typing import NamedTuple

from dorf import simulate
from dorf.simulate import encode
from support.broker import wait_until
from support.streams import LABELS, Running


class Day(NamedTuple):
    made: int
    lines: list
    delivered: list
    in_outage: int
    """The lines that were printed while the broker was down."""


def live_through(model, board, broker, rounds, *, rest_s=1.5, runs=1, observe=lambda process: None):
    """Each round has the gestures of `LABELS`, and ends as the board prints junk and restarts. After every
    second round it roams to the other of two access points.

    In each of dorf's `runs` the board is absent at first and unplugged twice, and the broker is down once.
    """
    truth = simulate.stream(LABELS, person=simulate.Person(), rest_s=rest_s, links=1)
    waiting, junk = simulate.still(2.5, links=1).capture, random.Random(0).randbytes(5000) + b"\n"
    logs = [
        b"".join(
            line for part in (waiting, truth.capture) for line in encode.esp32_lines(part, transmitter=mac)
        )
        for mac in ("02:00:00:00:00:0a", "02:00:00:00:00:0b")
    ]
    logs, lines, in_outage = cycle([logs[0], logs[0], logs[1], logs[1]]), [], 0
    stretch = max((rounds // runs - 2) // 2, 1)
    broker.start()

    def play():
        count = len(running.lines) + len(LABELS)
        board.write(next(logs) + junk)
        running.await_lines(count)
        observe(running.process)

    for _ in range(runs):
        with Running(board, "live", model, "--json", "--mqtt", broker.url) as running:
            running.await_note("it is not plugged in")
            for _ in range(2):
                board.plug().await_reader()
                for _ in range(stretch):
                    play()
                board.unplug()
                running.await_note("it is not plugged in")
            board.plug().await_reader()
            broker.stop()
            running.await_note("waiting for the broker")
            before = len(running.lines)
            play()
            in_outage += len(running.lines) - before
            time.sleep(0.2)
            broker.start()
            running.await_note("the broker works now")
            play()
            wait_until(lambda: running.events[-1]["clock"] in broker.heard("/gesture")[-1])
            running.finish(signal.SIGTERM)
        board.unplug()
        lines += running.events
    made = len(LABELS) * runs * (2 * stretch + 2)
    return Day(made, lines, [json.loads(payload) for payload in broker.heard("/gesture")], in_outage)

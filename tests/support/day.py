"""A simulated day in a home, run as fast as `dorf live` takes it: an ESP32, a broker, and their troubles."""

import json
import signal
import time
from typing import NamedTuple

from dorf import simulate
from support.broker import wait_until
from support.streams import LABELS, Running, joined, packets


class Day(NamedTuple):
    made: int
    lines: list
    delivered: list
    in_outage: int
    """The lines that were printed while the broker was down."""


def live_through(model, board, broker, rounds, *, rest_s=1.5, runs=1, observe=lambda process: None):
    """Each round has the gestures of `LABELS`, and ends as the board restarts.

    In each of dorf's `runs` the board is absent at first and unplugged twice, and the broker is down once.
    """
    truth = simulate.stream(LABELS, person=simulate.Person(), rest_s=rest_s, links=1)
    log, lines, in_outage = joined(packets(truth.capture, "esp32")), [], 0
    stretch = max((rounds // runs - 2) // 2, 1)
    broker.start()

    def play():
        count = len(running.lines) + len(LABELS)
        board.write(log)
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

"""``dorf monitor``: the signal and the motion in a stream, with no model."""

import json
import sys
from contextlib import ExitStack, closing
from typing import Any

from dorf import live
from dorf.cli._reading import READING, with_options
from dorf.cli._streaming import Baud, Mqtt, Sources, Speed, StatusLine, listening, meter, opened, replay_speed
from dorf.cli.options import Json
from dorf.live.sources import BAUD

_WORDS = {True: "good", False: "poor", None: "untested"}
_JUDGE_EVERY_S = 2.0
_SETTLING_S = 4.0


@with_options(READING)
def command(
    source: Sources,
    as_json: Json = False,
    mqtt: Mqtt = None,
    baud: Baud = BAUD,
    speed: Speed = None,
    **reading: Any,
) -> None:
    """Show packet rate, gaps, signal and motion, and say whether the radios are well placed."""
    with ExitStack() as stack:
        line = stack.enter_context(StatusLine(shown=not as_json))
        sources = opened(source, baud, stack)
        publisher = stack.enter_context(live.Publisher(mqtt)) if mqtt else None
        statuses = live.monitor(
            sources,
            speed=replay_speed(speed, source, is_watched=line.shown),
            backlog="skip unless all" if mqtt else "use",
            **reading,
        )
        placement, time_s, judge_at_s = live.Placement(), 0.0, _SETTLING_S
        stack.enter_context(listening(sources, line))
        try:
            for status in stack.enter_context(closing(statuses)):
                placement.add(status)
                line.report(status.problem)
                if publisher:
                    publisher.send(status)
                    line.report(publisher.problem, "the broker")
                if line.shown:
                    line.show(*meter(status), _signal(status))
                elif status.time != time_s:
                    print(json.dumps(status.to_dict()) if as_json else _row(status), flush=True)
                time_s = status.time
                if line.shown and time_s >= judge_at_s:
                    line.note_once(_verdict(placement), "the placement")
                    judge_at_s = time_s + _JUDGE_EVERY_S
        except KeyboardInterrupt:
            _conclude(placement, line, as_json)
            raise
        _conclude(placement, line, as_json)


def _signal(status: live.Status) -> str:
    snr = "" if status.snr_db is None else f"  SNR {status.snr_db:.0f} dB"
    rssi = "" if status.rssi_dbm is None else f"  {status.rssi_dbm:.0f} dBm"
    return f"  gap {1000 * status.gap_s:3.0f} ms{snr}{rssi}" if status.rate_hz else ""


def _row(status: live.Status) -> str:
    motion = f"{'moving' if status.moving else 'still '} {status.level_db:2.0f} dB"
    return f"{status.time:8.2f} s {status.rate_hz:5.0f} frames/s  {motion}{_signal(status)}"


def _verdict(placement: live.Placement) -> str:
    is_good, text = placement.verdict
    return f"The placement is {_WORDS[is_good]}: {text}{'.' * (text[-1] != '?')}"


def _conclude(placement: live.Placement, line: StatusLine, as_json: bool) -> None:
    line.clear()
    print(_verdict(placement), file=sys.stderr if as_json else sys.stdout, flush=True)

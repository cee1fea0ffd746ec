"""``dorf monitor``: the signal and the motion in a stream, with no model."""

import json
import sys
from contextlib import ExitStack
from typing import Any

from dorf import live
from dorf.cli._reading import READING, saying_layouts, with_options
from dorf.cli._status import StatusLine, meter
from dorf.cli._streaming import Baud, Listener, Mqtt, Sources, Speed
from dorf.cli.options import Json
from dorf.live.sources import BAUD

_WORDS = {True: "good", False: "poor", None: "untested"}
_JUDGE_EVERY_S = 2.0
_SETTLING_S = 4.0


@with_options(READING)
@saying_layouts()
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
        listener = Listener(stack, source, as_json=as_json, mqtt=mqtt, baud=baud, speed=speed)
        statuses = listener.start(live.monitor(listener.sources, **listener.options, **reading))
        line, placement, time_s, judge_at_s = listener.line, live.Placement(), 0.0, _SETTLING_S
        try:
            for status in statuses:
                placement.add(status)
                listener.pass_on(status)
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
    return f"The placement is {_WORDS[is_good]}: {text}{'' if text.endswith('?') else '.'}"


def _conclude(placement: live.Placement, line: StatusLine, as_json: bool) -> None:
    line.clear()
    print(_verdict(placement), file=sys.stderr if as_json else sys.stdout, flush=True)

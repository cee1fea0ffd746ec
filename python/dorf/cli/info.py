"""``dorf info``: what capture files and models hold, and whether the captures are fit for sensing."""

import json
import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from dorf._util.file_kinds import MODEL
from dorf._util.terminal import as_text
from dorf.capture import CaptureInfo, Group, Link
from dorf.cli._reading import GROUP, READING, with_options
from dorf.cli.options import Json
from dorf.errors import DorfError
from dorf.reading import Diagnosis, capture_files, diagnose, read

_MOST_SHOWN = 6
_SAME_RATE = 0.02

Rows = Iterable[tuple[str, str]]


@with_options(READING | GROUP)
def command(
    files: Annotated[list[Path], typer.Argument(help="Capture files, folders of them, or models.")],
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Show what capture files or models hold, and whether the captures are fit for sensing."""
    outcomes: Counter[str] = Counter()
    failures: list[Path] = []

    def report(path: Path, error: Exception) -> None:
        print(
            f"error: {path}: {error.strerror}" if isinstance(error, OSError) else f"error: {error}",
            file=sys.stderr,
        )
        failures.append(path)

    for given in files:
        try:
            paths = capture_files([given])
        except (DorfError, OSError) as error:
            report(given, error)
            continue
        for path in paths:
            try:
                outcome, record, rows = _described(path, reading)
            except (DorfError, OSError) as error:
                report(path, error)
                outcomes["unreadable"] += 1
                continue
            if as_json:
                print(json.dumps({"file": str(path), **record}))
            else:
                is_first = outcomes.total() == outcomes["unreadable"]
                lines = (f"  {title:<14}{as_text(text)}" for title, text in rows)
                if not is_first:
                    print()
                print(as_text(path), *lines, sep="\n")
            outcomes[outcome] += 1
    if outcomes and not as_json and any(path.is_dir() for path in files):
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
        print(f"\nIn all: {counts}")
    if failures:
        raise typer.Exit(1)


def _described(path: Path, options: Mapping[str, Any]) -> tuple[str, dict[str, Any], Rows]:
    """A word for the summary, the JSON, and the rows of text."""
    if _is_model(path):
        from dorf.recognizer import describe_model

        return "models", *describe_model(path)
    capture = read(path, **options)
    info, diagnosis = capture.info, diagnose(capture)
    record = {**asdict(info), "subcarriers": info.subcarriers.tolist(), "occupied_hz": info.occupied_hz}
    return (
        "fit" if diagnosis.fit_for_sensing else "not fit",
        record | diagnosis.to_dict(),
        _rows(info, diagnosis),
    )


def _is_model(path: Path) -> bool:
    # A pipe can be read only once.
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.peek(9)[8:9] == b"{" and MODEL.is_ours(file)


def _rows(info: CaptureInfo, diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    details = ", ".join(
        filter(None, (info.container, info.dialect, info.iq_order if info.has_phase else "amplitudes"))
    )
    yield "format", info.format + (f" ({details})" if details else "")
    yield from _listed("read as", list(info.layout), len(info.layout))
    yield "chip", info.chip or "not recorded"
    receivers, streams = (", ".join(map(str, sorted(set(side)))) for side in zip(*info.links, strict=True))
    yield "antennas", f"{_shape(info.links)}: receive antennas {receivers}; streams {streams}"
    filled = f", frames fill {info.occupied_hz / 1e6:g} MHz" if info.occupied_hz < info.bandwidth_hz else ""
    yield "band", _band(info.bandwidth_hz, info.carrier_hz) + filled
    tones = info.subcarriers
    yield "subcarriers", f"{len(tones)} from {tones[0]} to {tones[-1]}, {info.spacing_hz / 1e3:g} kHz apart"
    yield from _clock_rows(diagnosis)
    if diagnosis.rssi_dbm is not None:
        yield "RSSI", f"{diagnosis.rssi_dbm:.0f} dBm on average"
    senders = [
        f"{mac}: {_frames(count)}" + (" (read)" if mac == info.transmitter else "")
        for mac, count in info.transmitters.items()
    ]
    yield from _listed("transmitters", senders or ["not recorded"])
    if len(info.groups) > max(1, len(info.transmitters)):
        yield from _listed("groups", [f"{place}: {_group(group)}" for place, group in enumerate(info.groups)])
    yield from _listed("left out", _counts(info.left_out))
    cut = [f"a last record, cut off after {info.trailing_bytes:,} bytes"] if info.trailing_bytes else []
    yield from _listed("skipped", _counts(info.skipped) + cut or ["nothing"])
    yield from _listed(
        "sensing", [f"not fit: {diagnosis.faults[0]}", *diagnosis.faults[1:]] if diagnosis.faults else ["fit"]
    )
    yield from _listed("notes", list(diagnosis.notes), len(diagnosis.notes))


def _clock_rows(facts: Diagnosis) -> Iterator[tuple[str, str]]:
    yield "frames", f"{facts.frames:,}"
    if facts.duration_s is None:
        return
    yield "duration", f"{facts.duration_s:.2f} s, counted from the first frame (absolute time unknown)"
    yield from _listed("rate", _rates(facts))
    gaps = f"{facts.gaps:,}: {facts.gaps_s:.2f} s in all, the longest {facts.longest_gap_s:.2f} s"
    yield "gaps", gaps if facts.gaps else "none"
    faults = {"repeated timestamps": facts.repeated_timestamps, "steps back": facts.steps_back}
    yield from _listed("clock", _counts(faults))


def _rates(facts: Diagnosis) -> list[str]:
    if not (facts.rate_hz and facts.mean_rate_hz):
        return ["unknown"]
    mean = f"{facts.mean_rate_hz:g} frames/s on average"
    if math.isclose(facts.rate_hz, facts.mean_rate_hz, rel_tol=_SAME_RATE):
        return [mean]
    return [
        f"{mean}: all frames over the whole duration",
        f"{facts.rate_hz:g} frames/s by the typical time between frames, {1e3 / facts.rate_hz:.3g} ms; "
        "the CSI is resampled to this rate",
    ]


def _listed(title: str, items: list[str], most: int = _MOST_SHOWN) -> Iterator[tuple[str, str]]:
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    for index, item in enumerate(items[:most] + more):
        yield "" if index else title, item


def _counts(by_reason: Mapping[str, int]) -> list[str]:
    return [f"{reason}: {count:,}" for reason, count in by_reason.items() if count]


def _frames(count: int) -> str:
    return "1 frame" if count == 1 else f"{count:,} frames"


def _shape(links: tuple[Link, ...]) -> str:
    return "x".join(str(len(set(side))) for side in zip(*links, strict=True))


def _band(width_hz: float, carrier_hz: float | None) -> str:
    return f"{width_hz / 1e6:g} MHz" + (
        f" at {carrier_hz / 1e6:g} MHz" if carrier_hz else ", carrier unknown"
    )


def _group(group: Group) -> str:
    sender = f", from {group.transmitter}" if group.transmitter else ""
    if group.receiver:
        sender += f", receiver {group.receiver + 1}"
    band = f"{group.occupied_hz / 1e6:g} MHz, {group.tones} subcarriers"
    return f"{_frames(group.frames)}, {_shape(group.links)}, {band}{sender}"

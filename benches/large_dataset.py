"""`dorf train` on many files and on many labels, from an empty cache: its time, its growth and its memory."""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import dorf
from dorf import simulate
from harness import machine, peak_bytes, print_table
from sides import Side, add_release

PEOPLE, GESTURES, PER_LABEL = 25, 4, 10
RADIO = {"links": 1, "subcarriers": 52, "rate_hz": 50, "frames": 120}
HEADER = ["Trials", "Labels", "Side", "Time (s)", "Against the first", "Peak memory (GB)", "New people (%)"]


def write(path: Path, trial: dorf.datasets.Trial) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(simulate.encode.nexmon_pcap(trial.load()[0]))


def many_trials(folder: Path, count: int) -> None:
    for trial in simulate.dataset(PEOPLE, GESTURES, count // (PEOPLE * GESTURES), **RADIO):
        write(folder / f"{trial.name}.pcap", trial)


def many_labels(folder: Path, count: int) -> None:
    """Each person's way of each gesture is a label, and takes stand in for people."""
    for trial in simulate.dataset(count // GESTURES, GESTURES, PER_LABEL, **RADIO):
        person, gesture, take = trial.name.split("/")
        write(folder / f"take{take}" / f"{person}-{gesture}" / "1.pcap", trial)


def measure(side: Side, data: Path, *, is_scored: bool) -> tuple[float, float, str]:
    """The seconds, the gigabytes and the accuracy."""
    found, idle = [], peak_bytes(lambda: side.run("-c", "pass"))
    peak = peak_bytes(lambda: found.extend(side.train(data, data.parent)), every_s=0.1)
    others = simulate.dataset(PEOPLE + 10, GESTURES, 5, **RADIO)[PEOPLE * GESTURES * 5 :]
    accuracy = f"{100 * dorf.Recognizer.load(found[1]).score(others):.0f}" if is_scored else ""
    return found[0], (peak - idle) / 1e9, accuracy


def rows(sides: list[Side], trials: list[int], labels: list[int]) -> Iterator[list[str]]:
    for make, counts in ((many_trials, trials), (many_labels, labels)):
        times = []
        for count in counts:
            with tempfile.TemporaryDirectory() as work:
                make(data := Path(work, "data"), count)
                found = [measure(side, data, is_scored=make is many_trials) for side in sides]
            sizes = (count, GESTURES) if make is many_trials else (count * PER_LABEL, count)
            for side, (seconds, gigabytes, accuracy) in zip(sides, found, strict=True):
                figures = f"{seconds:.1f}", f"{seconds / found[0][0]:.1f}x", f"{gigabytes:.2f}", accuracy
                yield [*(f"{size:,}" for size in sizes), side.name, *figures]
            times.append(found[0][0])
        for (few, many), (short, long) in zip(pairwise(counts), pairwise(times), strict=True):
            yield ["", "", f"{many / few:g}x the input", f"{long / short:.1f}x the time", "", "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="*", default=[5_000, 50_000])
    parser.add_argument("--labels", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--method", default="dorf")
    add_release(parser)
    given = parser.parse_args()
    sides = [Side.of(given.method), *given.release]
    print_table(f"Training on simulated files ({machine()})", HEADER, rows(sides, given.trials, given.labels))


if __name__ == "__main__":
    main()

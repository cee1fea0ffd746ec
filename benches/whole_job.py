"""What a user waits for, beside a release and the usual Python stack.

DORF_TEST_DATA names the real recordings. Every side runs in fresh processes, with the same threads.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dorf import simulate
from harness import milliseconds, print_table
from sides import Side, add_release

PATTERN = "{subject}_{label}_{trial}.dat"
TIMED = """
import pathlib, sys, time
paths = sorted(pathlib.Path(sys.argv[1]).glob("*.dat"))[::13]
{setup}
def once(path):
    start = time.perf_counter()
    {work}
    return time.perf_counter() - start
rounds = [[once(path) for path in paths] for _ in range(4)]
print(sum(map(min, zip(*rounds))) / len(paths))
"""
STACK_SETUP = """
import numpy as np, usual_stack as stack
trials, rocket = np.array([stack.magnitudes(path) for path in paths]), stack.rocket()
ridge = stack.ridge().fit(rocket.fit_transform(trials), [path.stem.split("_")[1] for path in paths])
"""


STACK = Side("csiread, aeon, scikit-learn", "")


def evaluation(sides: list[Side], gestures: Path, rounds: int) -> Iterator[tuple[str, float, str]]:
    def once(side: Side) -> tuple[float, float]:
        if side is STACK:
            seconds, text = side.run("-m", "usual_stack", gestures)
            return seconds, float(text)
        seconds, text = side.run(
            "-m", "dorf", "evaluate", gestures, "--pattern", PATTERN, "--method", side.method, "--json"
        )
        return seconds, next(iter(json.loads(text)["methods"].values()))["mean"]

    # The least of several rounds leaves out Python's and numba's compiling, and the first read of the files.
    runs = [[once(side) for side in sides] for _ in range(rounds)]
    for side, (seconds, accuracy) in zip(sides, map(min, zip(*runs, strict=True)), strict=True):
        yield side.name, seconds, f"{accuracy:.1%} accuracy"


def one_trial(sides: list[Side], gestures: Path, work: Path) -> Iterator[tuple[str, float, str]]:
    for side in sides:
        if side is STACK:
            setup, call = STACK_SETUP, "ridge.predict(rocket.transform(stack.magnitudes(path)[None]))"
        else:
            model = side.train(gestures, work, "--pattern", PATTERN)[1]
            setup, call = (
                f"import dorf; model = dorf.Recognizer.load({str(model)!r})",
                "model.recognize(path)",
            )
        yield side.name, float(side.run("-c", TIMED.format(setup=setup, work=call), gestures)[1]), ""


def an_hour(sides: list[Side], work: Path, rounds: int) -> Iterator[tuple[str, float, str]]:
    sides[0].run("-m", "dorf", "demo", "--people", 3, "--trials", 5, "--save", work / "demo")
    part = simulate.stream(simulate.GESTURES[:4] * 10, rest_s=4.5).capture
    hour = part.take(np.arange(360_000) % len(part.times))
    (work / "hour.pcap").write_bytes(
        simulate.encode.nexmon_pcap(replace(hour, times=np.arange(360_000) / 100))
    )
    for side in sides:
        model = side.train(work / "demo/recordings", work)[1]
        command = ("-m", "dorf", "predict", model, work / "hour.pcap", "--segment", "--json")
        seconds, text = min(side.run(*command) for _ in range(rounds))
        yield side.name, seconds, f"{len(text.splitlines())} gestures"


def print_job(title: str, results: Iterator[tuple[str, float, str]]) -> None:
    found = list(results)
    rows = [
        (name, milliseconds(seconds), f"{seconds / found[0][1]:.1f}x", note) for name, seconds, note in found
    ]
    print_table(title, ("Side", "Time", "Against the first", "Result"), rows)


def main() -> None:
    jobs = ["evaluate", "trial", "hour"]
    parser = argparse.ArgumentParser(description=__doc__)
    add_release(parser)
    parser.add_argument("--jobs", nargs="+", default=jobs, choices=jobs)
    parser.add_argument("--methods", nargs="+", default=["dorf"], metavar="METHOD")
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    data = os.environ.get("DORF_TEST_DATA") or sys.exit("set DORF_TEST_DATA to the real recordings' folder")
    gestures, ours, release = Path(data, "data", "gestures"), list(map(Side.of, given.methods)), given.release
    with tempfile.TemporaryDirectory() as work:
        if "evaluate" in given.jobs:
            results = evaluation([ours[0], *release, STACK], gestures, given.rounds)
            print_job("`dorf evaluate` on `gestures`, from raw files with an empty cache", results)
        if "trial" in given.jobs:
            results = one_trial([*ours, *release, STACK], gestures, Path(work))
            print_job("One trial of `gestures`, from file to label", results)
        if "hour" in given.jobs:
            results = an_hour([*ours, *release], Path(work), given.rounds)
            print_job("`dorf predict --segment` on a simulated hour of 3 links", results)


if __name__ == "__main__":
    main()

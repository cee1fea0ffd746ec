"""How long each feature takes on a small input and on ten times that, in Python and as a command.

Commands start cold and with an empty cache. It ends with how soon Ctrl-C stops them.
"""

import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import dorf
from dorf import simulate
from harness import best_times, print_table
from large_dataset import write

DORF = (sys.executable, "-m", "dorf")
TRIALS, SECONDS = (120, 1200), (60, 600)
RADIO = {"links": 2, "subcarriers": 52, "rate_hz": 80, "frames": 320}
"""Unlike any of the recordings that the code was tuned on."""


@dataclass(frozen=True)
class Feature:
    """Its input is a file or a folder, which stands for `{}` in the command."""

    command: str
    call: Callable[[str], object]


def model() -> dorf.Recognizer:
    return dorf.Recognizer.load("m.dorf")


ON_CAPTURES = [
    Feature("info {}", dorf.read),
    Feature("extract {} -o out.npz", lambda path: dorf.datasets.export_motion([path], "out.npz")),
    Feature("predict m.dorf {} --segment", lambda path: list(dorf.live.recognize(model(), path))),
    Feature("monitor --source {}", lambda path: list(dorf.live.monitor(path))),
    Feature("show {} -o out.png", lambda path: dorf.plot.overview(dorf.read(path)).savefig(io.BytesIO())),
]
ON_FOLDERS = [
    Feature("evaluate {}", lambda folder: dorf.evaluate(folder)),
    Feature("train {} -o out.dorf", lambda folder: dorf.Recognizer().fit(folder)),
    Feature("check {}", lambda folder: dorf.check(folder)),
    Feature("adapt m.dorf {} -o adapted.dorf --overwrite", lambda folder: model().adapt(folder)),
    Feature("predict m.dorf {}", lambda folder: list(model().recognize_each(folder))),
]
INTERRUPTED = {
    "extract": (*["600.pcap"] * 50, "-o", "out.npz", "--preset", "paper", "--no-field"),
    "demo": ("--trials", "200"),
}


def run(*command: str) -> None:
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})


def afresh(call: Callable[[], object]) -> None:
    """Each call has a new cache, since emptying one takes time."""
    os.environ["DORF_CACHE"] = tempfile.mkdtemp(dir="caches")
    call()


def make_inputs() -> None:
    for count in TRIALS:
        for trial in simulate.dataset(6, 4, count // 24, **RADIO):
            write(Path(str(count), f"{trial.name}.pcap"), trial)
    radio = {name: value for name, value in RADIO.items() if name != "frames"}
    for seconds in SECONDS:
        stream = simulate.stream(simulate.GESTURES[:4] * (seconds // 20), rest_s=4.5, **radio).capture
        Path(f"{seconds}.pcap").write_bytes(simulate.encode.nexmon_pcap(stream.take(stream.times < seconds)))
    dorf.Recognizer().fit(str(TRIALS[0])).save("m.dorf")


def rows(features: list[Feature], inputs: list[str]) -> Iterator[list[str]]:
    for feature in features:
        calls = [partial(feature.call, each) for each in inputs]
        calls += [partial(run, *DORF, *feature.command.format(each).split()) for each in inputs]
        Path("caches").mkdir()
        seconds = best_times(*(partial(afresh, call) for call in calls))
        shutil.rmtree("caches")
        cells = (
            f"{small:.2g} s | {large:.2g} s | {large / small:.1f}x"
            for small, large in (seconds[:2], seconds[2:])
        )
        yield [f"`{feature.command.format('X')}`", *cells]


def stopping_time(*command: str) -> float:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        sent = time.perf_counter()
        assert process.wait() == 130, "it ended before the signal"
        return time.perf_counter() - sent


def print_tables() -> None:
    make_inputs()
    for features, sizes, unit, suffix in (
        (ON_CAPTURES, SECONDS, "s", ".pcap"),
        (ON_FOLDERS, TRIALS, "trials", ""),
    ):
        header = [
            cell
            for way in ("Python", "Command")
            for cell in (*(f"{way}, {size:,} {unit}" for size in sizes), "Growth")
        ]
        print_table("Waiting", ["Feature", *header], rows(features, [f"{size}{suffix}" for size in sizes]))
    others = {
        f"import {name}": best_times(partial(run, sys.executable, "-c", f"import {name}"))[0]
        for name in ("numpy", "dorf")
    }
    if sys.platform != "win32":
        others |= {
            f"Ctrl-C in {name}": stopping_time(*DORF, name, *rest) for name, rest in INTERRUPTED.items()
        }
    print_table(
        "Starting and stopping", ("What", "Time"), ((name, f"{each:.2f} s") for name, each in others.items())
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["DORF_CACHE"] = str(Path(folder, "cache"))
        print_tables()


if __name__ == "__main__":
    main()

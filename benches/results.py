"""Every method on the five sets of real recordings with several people: python benches/results.py [METHOD]...

A method may carry settings, as in capshar:epochs=15. Features and folds are cached, so a run that was stopped
goes on where it was.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import dorf
from dorf.methods import NAMES
from dorf.methods.choice import create_method
from harness import machine, print_table

SETS = {
    "gestures": {"pattern": "{subject}_{label}_{trial}.dat"},
    "wiar": {"pattern": "{subject}/csi_{label}_{trial}.dat"},
    "esp32": {},
    "pi": {},
    "amplitudes": {"rate_hz": 100},
}
SIMULATED = "simulated"


def load(name: str) -> dorf.Dataset:
    if name == SIMULATED:
        return dorf.simulate.dataset(6, 4, 20)
    folder = os.environ.get("DORF_TEST_DATA") or sys.exit("set DORF_TEST_DATA to the real recordings' folder")
    source = Path(folder) / "data" / name
    return dorf.load_dataset(source / "marks.csv" if name == "marked" else source, **SETS.get(name, {}))


def cell(method: str, name: str, data: dorf.Dataset) -> str:
    """The mean and the spread over people. Its CPU time, or why there is none, goes to standard error."""
    started = time.process_time()
    try:
        report = dorf.evaluate(data, method)
    except dorf.DorfError as error:
        print(f"{method} on {name}: {error}", file=sys.stderr)
        return "n/a"
    (result,) = report.methods.values()
    text = f"{100 * result.mean:.1f} ± {100 * result.std:.1f}"
    if result.trials < len(data):
        text += f" ({result.trials} of {len(data)} trials)"
    print(f"{method} on {name}: {text}, {time.process_time() - started:.0f} s of CPU", file=sys.stderr)
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=[*NAMES, "cnn:input=spectrogram"], metavar="METHOD")
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=[*SETS, SIMULATED])
    arguments = parser.parse_args()
    try:
        marks = {method: " †" * create_method(method).reconstruction for method in arguments.methods}
        sets = {name: load(name) for name in arguments.sets}
    except dorf.DorfError as error:
        sys.exit(str(error))

    def rows():
        for method, mark in marks.items():
            yield [f"`{method}`{mark}", *(cell(method, name, data) for name, data in sets.items())]
        yield ["Chance", *(f"{100 / len(set(data.labels)):.1f}" for data in sets.values())]

    print(machine())
    print_table("Accuracy (%) on new people", ["Method", *(f"`{name}`" for name in sets)], rows())
    print("\n† A reconstruction. n/a: the method cannot use these recordings.")


if __name__ == "__main__":
    main()

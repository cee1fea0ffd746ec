"""How often a model trained on `gestures` is wrong, familiar and 80% confident of input unlike its training.

Each person is held out in turn. It needs DORF_TEST_DATA, and takes a method as its argument.
"""

import os
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import dorf
from harness import print_table

FLAWS = {
    "as recorded": lambda c: c,
    "timestamps in bursts of 80 ms": lambda c: replace(
        c, times=np.ceil(c.times / 0.08) * 0.08 + c.times / 1e4
    ),
    "one link": lambda c: replace(c, csi=c.csi[:1], info=replace(c.info, links=c.info.links[:1])),
    "20 Hz": lambda c: c.take(slice(None, None, 5)),
    "1 s lost": lambda c: c.take(abs(c.times - 1.5) > 0.5),
    "the first 0.8 s": lambda c: c.take(c.times < 0.8),
}
OUTCOMES = ("refused", "not familiar", "right", "wrong", "wrong and confident")


def outcome(model: dorf.Recognizer, capture: dorf.Capture, label: str | None) -> str:
    try:
        found = model.recognize(capture)
    except dorf.DorfError:
        return "refused"
    if not found.familiar:
        return "not familiar"
    if found.label == label:
        return "right"
    return "wrong and confident" if found.confidence >= 0.8 else "wrong"


def joined(captures: list[dorf.Capture]) -> dorf.Capture:
    starts = np.cumsum([0] + [capture.times[-1] + 0.01 for capture in captures])
    times = np.concatenate([capture.times + start for capture, start in zip(captures, starts, strict=False)])
    csi = np.concatenate([capture.csi for capture in captures], axis=-1)
    return replace(captures[0], csi=csi, times=times, rssi_dbm=None)


def main(method: str = "dorf") -> None:
    folder = Path(os.environ["DORF_TEST_DATA"], "data")
    data = dorf.load_dataset(folder / "gestures", "{subject}_{label}_{trial}.dat")
    foreign = [dorf.read(path) for path in sorted(folder.glob("wiar/*/*.dat"))[::4]]
    counts = defaultdict(Counter)
    for person in np.unique(data.subjects):
        model, new = (
            dorf.Recognizer(method, streams=False).fit(data[data.subjects != person]),
            data[data.subjects == person],
        )
        captures = [trial.load()[0] for trial in new]
        for name, add_flaw in FLAWS.items():
            counts[name].update(
                outcome(model, add_flaw(c), y) for c, y in zip(captures, new.labels, strict=True)
            )
        for size, name in ((2, "two gestures in a file"), (10, "ten gestures in a file")):
            step = len(captures) // size
            counts[name].update(outcome(model, joined(captures[at::step][:size]), None) for at in range(step))
        counts["`wiar` files"].update(outcome(model, capture, None) for capture in foreign)
    rows = [
        [name, *(f"{100 * row[key] / row.total():.1f}" for key in OUTCOMES)] for name, row in counts.items()
    ]
    print_table("Input unlike the training (%)", ["Input", *OUTCOMES], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

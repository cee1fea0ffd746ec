"""The default method on real recordings: python benches/recognizer.py [accuracy|ablation|speed]..."""

import sys
import time
from copy import deepcopy

import numpy as np

import dorf
from dorf.features import extract_features
from dorf.methods.default import Dorf
from dorf.methods.default.kernels import FAMILIES, MOTION, PLACE
from harness import best_times, machine, milliseconds, print_table
from results import SETS, load

KEPT_OUT = {
    "gestures": "zz",
    "wiar": "volunteer_9",
    "esp32": "s9",
    "pi": "user4",
    "amplitudes": "p8",
    "exercises": "take6",
}
"""Whose scores nobody looked at until the defaults were fixed."""
ALL = [*SETS, "exercises"]


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def accuracy() -> None:
    rows: dict[str, list[str]] = {}
    for name in ALL:
        data = load(name)
        (plain,), (adapted,) = (dorf.evaluate(data, adapt=adapt).methods.values() for adapt in (False, True))
        cells = {
            "`dorf`": percent(plain.mean),
            "The person kept out of tuning": percent(plain.folds[KEPT_OUT[name]]),
            "Calibration error": f"{plain.ece:.3f}",
            "With `--adapt`": percent(adapted.mean),
            "The person kept out, adapted": percent(adapted.folds[KEPT_OUT[name]]),
            "Calibration error, adapted": f"{adapted.ece:.3f}",
            "Static channel swapped": percent(adapted.controls["static_swapped_unadapted"].mean),
            "Static channel swapped, adapted": percent(adapted.controls["static_swapped"].mean),
        }
        print(name, cells, file=sys.stderr, flush=True)
        for title, cell in cells.items():
            rows.setdefault(title, [title]).append(cell)
    print_table("Accuracy (%) on new people", ["", *ALL], rows.values())


def extracted(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data = load(name)
    found = extract_features(Dorf(), data)
    return (
        np.array(list(found[found.usable])),
        np.unique(data.labels[found.usable], return_inverse=True)[1],
        data.subjects[found.usable],
    )


def folds(method: Dorf, features: np.ndarray, labels: np.ndarray, people: np.ndarray):
    """`method`, fitted without each person in turn, and that person's trials."""
    for person in np.unique(people):
        train = people != person
        method.fit(features[train], labels[train], np.unique(people[train], return_inverse=True)[1])
        yield method, np.flatnonzero(~train)


def share_right(method: Dorf, features: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(method.predict_proba(features).argmax(axis=1) == labels))


def ablation() -> None:
    """A family's features do not depend on the others, so every variant is a slice of the default's."""
    groups = {
        "`field`": ("field",),
        "the motion families": MOTION,
        "`spectrogram`": ("spectrogram",),
        "the place families": PLACE,
        "`level`": ("level",),
    }
    variants = {"All kernels": FAMILIES}
    for title, group in groups.items():
        variants |= {
            f"Only {title}": group,
            f"Without {title}": [each for each in FAMILIES if each not in group],
        }
    sets = [extracted(name) for name in SETS]

    def cell(families, features, labels, people) -> str:
        kept = [FAMILIES.index(family) for family in families]
        sliced = np.array([{"features": trial["features"][:1, kept]} for trial in features])
        fitted = folds(Dorf(families="+".join(families)), sliced, labels, people)
        return percent(np.mean([share_right(method, sliced[own], labels[own]) for method, own in fitted]))

    rows = ([title, *(cell(families, *each) for each in sets)] for title, families in variants.items())
    print_table("Accuracy (%) without augmentation", ["", *SETS], rows)


def speed() -> None:
    data = load("gestures")
    captures = [trial.load()[0] for trial in data[data.subjects == "zz"]]
    started = time.perf_counter()
    dorf.Recognizer(streams=False).fit(captures[::3], data.labels[data.subjects == "zz"][::3])
    rows = [["Training on 50 trials", milliseconds(time.perf_counter() - started)]]
    model = dorf.Recognizer(streams=False).fit(data[data.subjects != "zz"])
    times = best_times(lambda: model.recognize(captures[0]), lambda: deepcopy(model).adapt(captures[:100]))
    rows += zip(("One prediction", "Adapting to 100 recordings"), map(milliseconds, times), strict=True)
    print_table("Time on `gestures`", ["", "Time"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, ablation, speed)}
    print(machine())
    for name in sys.argv[1:] or parts:
        parts[name]()

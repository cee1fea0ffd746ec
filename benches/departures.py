"""What each departure from the papers' front end adds: python benches/departures.py [dorf-paper|moric]

A ridge classifier stands in for the MORIC network, which would take twenty times as long.
"""

import sys

import numpy as np

import dorf
from dorf.features import extract_features
from dorf.methods import create
from dorf.methods.baselines.projections import BY_DEPARTURES
from dorf.methods.linear import Ridge
from harness import print_table
from results import SIMULATED, load

SETS = (SIMULATED, "gestures", "esp32")


def accuracy(name: str, departures: int, data: dorf.Dataset) -> str:
    features = extract_features(create(name, departures=departures), data)
    rows, kept = np.array([trial["features"] for trial in features]), data[features.usable]
    labels, scores = np.unique(kept.labels, return_inverse=True)[1], []
    for person in np.unique(kept.subjects):
        held = kept.subjects == person
        found = Ridge.fit(rows[~held], labels[~held]).predict_proba(rows[held]).argmax(axis=1)
        scores.append(np.mean(found == labels[held]))
    return f"{100 * np.mean(scores):.1f}"


def main(name: str = "dorf-paper") -> None:
    sets = [load(each) for each in SETS]
    rows = ([count, *(accuracy(name, count, data) for data in sets)] for count in range(len(BY_DEPARTURES)))
    print_table(f"Accuracy (%) of {name}'s features on new people", ["departures", *SETS], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

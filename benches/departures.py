"""What each departure from the papers' front end adds: python benches/departures.py [dorf-paper|moric]

A ridge classifier stands in for the MORIC network, which would take twenty times as long.
"""

import sys

import dorf
from dorf.methods.baselines.projections import BY_DEPARTURES
from harness import print_table
from results import SIMULATED, load

SETS = (SIMULATED, "gestures", "esp32")


def accuracy(name: str, departures: int, data: dorf.Dataset) -> str:
    (result,) = dorf.evaluate(data, f"{name}:departures={departures},classifier=ridge").methods.values()
    return f"{100 * result.mean:.1f}"


def main(name: str = "dorf-paper") -> None:
    sets = [load(each) for each in SETS]
    rows = ([count, *(accuracy(name, count, data) for data in sets)] for count in range(len(BY_DEPARTURES)))
    print_table(f"Accuracy (%) of {name}'s features on new people", ["departures", *SETS], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

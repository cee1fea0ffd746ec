"""A new place, and users who favour one gesture: python benches/adapting.py [places] [use] [--seeds N]

Needs DORF_TEST_DATA. Each figure is a mean over the held-out places or people, and over the seeds.
"""

import argparse
from collections import defaultdict
from copy import deepcopy

import numpy as np

from dorf.features import extract_features
from dorf.methods.default import Dorf
from harness import print_table
from recognizer import KEPT_OUT
from results import SETS, load

PLACES = {"heights": "height120", "distances": "distance6", "pi by room": "room 1"}
"""With the place of each that was kept out of tuning."""
ROOMS = {"user1": "room 1", "user2": "room 1", "user3": "room 2", "user4": "room 2"}
DRAWS = 6
FAVOURITE = 8
"""In uneven use, the commonest gesture is made this many times as often as the rarest."""


def folds(name, seeds):
    """For each seed and held-out group: its name, a model of the others, and its features and labels."""
    data = load(name.removesuffix(" by room"))
    for seed in range(seeds):
        found = extract_features(Dorf(seed=seed), data)
        features, people = np.array(list(found[found.usable])), data.subjects[found.usable]
        labels = np.unique(data.labels[found.usable], return_inverse=True)[1]
        groups = np.array([ROOMS[each] for each in people]) if name.endswith("room") else people
        for group in np.unique(groups):
            method, train = Dorf(seed=seed), groups != group
            method.fit(features[train], labels[train], np.unique(people[train], return_inverse=True)[1])
            yield group, method, features[~train], labels[~train]


def are_right(method, features, labels):
    return method.predict_proba(features).argmax(axis=1) == labels


def adapted(method, features):
    method = deepcopy(method)
    method.adapt(features)
    return method


def with_one_trial(method, features, labels, random):
    shown = [random.choice(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    method = deepcopy(method)
    method.calibrate(features[shown], labels[shown])
    return np.delete(are_right(method, features, labels), shown).mean()


def places(seeds):
    random, rows = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    for name, kept_out in PLACES.items():
        for group, method, *own in folds(name, seeds):
            figures = {
                "As trained": are_right(method, *own).mean(),
                "Adapted with no labels": are_right(adapted(method, own[0]), *own).mean(),
                "With one trial of each": np.mean(
                    [with_one_trial(method, *own, random) for _ in range(DRAWS)]
                ),
            }
            for title, share in figures.items():
                rows[title][name].append(share)
                if group == kept_out:
                    rows[f"{title}, the place kept out of tuning"][name].append(share)
    show("Accuracy (%) in a new place", rows, "{:.1f}")


def uses(labels, random):
    """The trials that a user makes in each way of using the gestures."""
    order = random.permutation(np.unique(labels))
    members = [random.permutation(np.flatnonzero(labels == label)) for label in order]
    shares = np.geomspace(1, 1 / FAVOURITE, len(order))
    return {
        "Even": np.arange(len(labels)),
        "Uneven": np.concatenate(
            [own[: max(1, round(share * len(own)))] for own, share in zip(members, shares, strict=True)]
        ),
        "Half of the gestures": np.concatenate(members[: -(-len(order) // 2)]),
        "Two gestures": np.concatenate(members[:2]),
        "One gesture": members[0],
        "As many trials as there are gestures": random.permutation(len(labels))[: len(order)],
    }


def use(seeds):
    random, foreign = np.random.default_rng(0), next(folds("exercises", 1))[2]
    on_used, on_all = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for name in SETS:
        for person, method, features, labels in folds(name, seeds):
            before = are_right(method, features, labels).astype(float)
            for _ in range(DRAWS):
                for title, used in uses(labels, random).items():
                    gains = are_right(adapted(method, features[used]), features, labels) - before
                    on_used[title][name].append(gains[used].mean())
                    on_all[title][name].append(gains.mean())
                    if person == KEPT_OUT[name] and title == "Uneven":
                        on_used["Uneven, the person kept out of tuning"][name].append(gains[used].mean())
            if method.seed == 0:  # The other seeds have other kernels.
                gains = are_right(adapted(method, foreign), features, labels) - before
                on_all["Another set's recordings"][name].append(gains.mean())
    show("Points gained on the trials that were adapted on", on_used, "{:+.1f}")
    show("Points gained on all of the person's trials", on_all, "{:+.1f}")


def show(title, rows, form):
    means = {name: [100 * np.mean(shares) for shares in row.values()] for name, row in rows.items()}
    cells = ([name, *map(form.format, [*row, np.mean(row)])] for name, row in means.items())
    print_table(title, ["", *next(iter(rows.values())), "Mean"], cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["places", "use"])
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    for part in given.parts:
        {"places": places, "use": use}[part](given.seeds)

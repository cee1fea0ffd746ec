"""What each part of the method `dorf` adds, on the real recordings in DORF_TEST_DATA."""

import os
import sys
from pathlib import Path

import numpy as np

import dorf
from dorf.features.extraction import extract_features
from dorf.methods.default import Dorf
from dorf.methods.default.kernels import FAMILIES
from harness import print_table

PATTERNS = {"gestures": "{subject}_{label}_{trial}.dat", "wiar": "{subject}/csi_{label}_{trial}.dat"}
VARIANTS = {
    "default": Dorf(),
    "no weighing of families": Dorf(weigh=False),
    "no augmentation": Dorf(augment=False),
    **{f"`{name}` alone": Dorf(families=name) for name in FAMILIES},
    **{f"without `{name}`": Dorf(families="+".join(f for f in FAMILIES if f != name)) for name in FAMILIES},
}


def accuracy(method: Dorf, views: np.ndarray, labels: np.ndarray, people: np.ndarray) -> str:
    """A family's features do not depend on the others, so every variant is a slice of the default's."""
    kept = [FAMILIES.index(name) for name in method.families.split("+")]
    features = np.array([{"views": trial[: None if method.augment else 1, kept]} for trial in views])
    scores = []
    for person in np.unique(people):
        train = people != person
        method.fit(features[train], labels[train], np.unique(people[train], return_inverse=True)[1])
        scores.append(np.mean(method.predict_proba(features[~train]).argmax(axis=1) == labels[~train]))
    return f"{100 * np.mean(scores):.1f}"


def main() -> None:
    folder = os.environ.get("DORF_TEST_DATA") or sys.exit("set DORF_TEST_DATA to the real recordings' folder")
    sets = []
    for name, pattern in PATTERNS.items():
        data = dorf.load_dataset(Path(folder) / "data" / name, pattern)
        views = np.array([trial["views"] for trial in extract_features(Dorf(), data, strict=True)])
        sets.append((views, np.unique(data.labels, return_inverse=True)[1], data.subjects))
    rows = ([title, *(accuracy(method, *each) for each in sets)] for title, method in VARIANTS.items())
    print_table("Accuracy (%) on new people", ["variant", *PATTERNS], rows)


if __name__ == "__main__":
    main()

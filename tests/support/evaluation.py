"""A task and a method so small that tests of the machinery around them take milliseconds."""

from dataclasses import dataclass

import numpy as np

from dorf import Dataset
from dorf.methods import Method

PEOPLE = ("ana", "ben", "cho")
LABELS = ("circle", "push")


def csi_for(label_number, random, links=2):
    """Noise whose level on one tone tells the label."""
    csi = 1 + 0.05 * random.standard_normal((links, 30, 40, 2)).view(complex)[..., 0]
    csi[:, label_number] *= 3
    return csi.astype(np.complex64)


def table(people=PEOPLE, labels=LABELS, trials=3):
    return [(person, label, trial) for person in people for label in labels for trial in range(1, trials + 1)]


def arrays(rows=None, seed=0, **options):
    rows = rows or table()
    random = np.random.default_rng(seed)
    people, labels, _ = zip(*rows, strict=True)
    numbers = np.unique(labels, return_inverse=True)[1]
    return Dataset.from_arrays([csi_for(n, random) for n in numbers], labels, people, rate_hz=100, **options)


def write_capture(path, csi):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, csi=csi, times=np.arange(csi.shape[-1]) / 100)


def write_folder(folder, name="{}/{}/{}.npz", rows=None):
    rows = rows or table()
    for row, trial in zip(rows, arrays(rows), strict=True):
        write_capture(folder / name.format(*row), trial.load()[0].csi)
    return folder


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@dataclass
class Nearest(Method):
    """The nearest class mean of each tone's amplitude."""

    name = "nearest"
    parallel_folds = True
    cache_version = 1
    power: float = 1.0

    def extract(self, recording):
        return {"level": np.abs(recording[0].csi).mean(axis=(0, 2)) ** self.power}

    def fit(self, features, labels, groups):
        levels = np.stack([trial["level"] for trial in features])
        self.means = np.stack([levels[labels == label].mean(axis=0) for label in range(labels.max() + 1)])

    def calibrate(self, features, labels):
        levels = np.stack([trial["level"] for trial in features])
        self.means = [
            levels[labels == label].mean(axis=0) if label in labels else self.means[label]
            for label in range(max(len(self.means), labels.max() + 1))
        ]

    def predict_proba(self, features):
        closeness = np.stack(
            [1 / (1e-9 + np.abs(self.means - trial["level"]).sum(axis=1)) for trial in features]
        )
        return closeness / closeness.sum(axis=1, keepdims=True)


@dataclass
class Guess(Nearest):
    name = "guess"

    def predict_proba(self, features):
        return np.eye(len(self.means))[np.zeros(len(features), int)]

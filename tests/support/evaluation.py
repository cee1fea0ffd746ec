"""A task and a method so small that tests of the machinery around them take milliseconds."""

from dataclasses import dataclass

import numpy as np

from dorf import Dataset, fast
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


def blocks(trials=12):
    """A path of another speed for each label, in a room that is another for each person and label."""
    random = np.random.default_rng(0)
    tones, times = np.linspace(-1, 1, 30)[:, None], np.arange(100) / 100
    rows, csi = table(trials=trials), []
    for _, label, trial in rows:
        if trial == 1:
            room = 1 + 0.4 * np.exp(1j * random.uniform(0, 7, (2, 1, 1)) + 5j * tones)
        path = 0.1 * np.exp(9j * tones + 2j * np.pi * {"circle": 5, "push": 20}[label] * times)
        csi.append(room + path + 0.01 * random.standard_normal((2, 30, 100, 2)).view(complex)[..., 0])
    people, labels, _ = zip(*rows, strict=True)
    return Dataset.from_arrays(csi, labels, people, rate_hz=100)


@dataclass
class Speed(Nearest):
    name = "speed"

    def extract(self, recording):
        power = np.abs(np.fft.fft(fast.clean(recording[0]).csi)[..., 1:]) ** 2
        return {"level": power.sum(axis=(0, 1)) / power.sum()}


@dataclass
class Adapting(Nearest):
    """Moves the class means by the user's offset."""

    name = "adapting"

    def adapt(self, features):
        self.means = self.means + np.mean([trial["level"] for trial in features], 0) - np.mean(self.means, 0)


@dataclass
class AdaptingSpeed(Adapting):
    extract = Speed.extract

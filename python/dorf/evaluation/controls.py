"""Altered recordings that show whether a calibrated or adapted method leans on the still room.

Trials of one label are often recorded in a block while the room drifts, so that the static channel alone can
give a user's labels away.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf.capture import Capture, Recording
from dorf.datasets import Dataset, Source
from dorf.datasets.trial import Identity
from dorf.errors import DorfError
from dorf.evaluation.results import NOISE_DB
from dorf.evaluation.splits import Split

_DONORS = 4

_Static = NDArray[np.complex128]
"""Shaped (link, subcarrier, 1). In single precision, the sums and squares of huge values would overflow."""


@dataclass(frozen=True)
class StaticOnly(Source):
    """A recording's static channel plus white noise: the room without the motion."""

    original: Source
    seed: tuple[int, ...]

    def load(self) -> Recording:
        random = np.random.default_rng(self.seed)
        captures = []
        for capture, static in map(_cleaned, self.original.load()):
            level = np.sqrt(np.mean(np.abs(static) ** 2, axis=1, keepdims=True) * 10 ** (NOISE_DB / 10) / 2)
            noise = random.standard_normal((*capture.csi.shape, 2), np.float32).view(np.complex64)[..., 0]
            captures.append(_holding(capture, static.astype(np.complex64) + level.astype(np.float32) * noise))
        return tuple(captures)

    def identify(self) -> Identity:
        return Identity.of((self.original.identify().digest,), ("static only", self.seed))


@dataclass(frozen=True)
class StaticSwapped(Source):
    """A recording's motion on the static channel of the first donor that has its antennas and tones."""

    original: Source
    donors: tuple[Source, ...]

    def load(self) -> Recording:
        own = [_cleaned(capture) for capture in self.original.load()]
        for donor in self.donors:
            foreign = [_cleaned(capture)[1] for capture in donor.load()]
            if [static.shape for static in foreign] == [static.shape for _, static in own]:
                return tuple(_swapped(*pair, static) for pair, static in zip(own, foreign, strict=True))
        raise DorfError("no trial of another label has the same antennas and tones")

    def identify(self) -> Identity:
        digests = tuple(source.identify().digest for source in (self.original, *self.donors))
        return Identity.of(digests, "static swapped")


def static_only(dataset: Dataset, seed: int) -> Dataset:
    """Every trial without its motion."""
    return Dataset(
        replace(trial, source=StaticOnly(trial.source, (seed, position)))
        for position, trial in enumerate(dataset)
    )


def static_swapped(dataset: Dataset, split: Split, seed: int) -> Dataset:
    """Each test trial with the static channel of another label of its person. Other trials are unchanged."""
    random = np.random.default_rng(seed)
    trials = list(dataset)
    for unit in split.held_out:
        held = np.concatenate([unit.calibration, unit.test])
        for label in np.unique(split.labels[unit.test]):
            others = held[split.labels[held] != label]
            for position in unit.test[split.labels[unit.test] == label]:
                drawn = random.choice(others, min(_DONORS, len(others)), replace=False)
                donors = tuple(dataset[donor].source for donor in drawn)
                trials[position] = replace(
                    trials[position], source=StaticSwapped(dataset[position].source, donors)
                )
    return Dataset(trials)


def _cleaned(capture: Capture) -> tuple[Capture, _Static]:
    """The capture without receiver faults, and its static channel."""
    cleaned = fast.clean(capture)
    return cleaned, cleaned.csi.mean(axis=-1, keepdims=True, dtype=np.complex128)


def _swapped(capture: Capture, own: _Static, foreign: _Static) -> Capture:
    # A static channel's common phase is arbitrary: take the one nearest to the channel that it replaces.
    turn = np.exp(1j * np.angle(np.vdot(foreign, own)))
    return _holding(capture, capture.csi + (turn * foreign - own).astype(np.complex64))


def _holding(capture: Capture, csi: NDArray[np.complex64]) -> Capture:
    """``capture`` with other values, which are amplitudes if its own were."""
    return Capture(csi if capture.info.has_phase else np.abs(csi), capture.times, capture.info)

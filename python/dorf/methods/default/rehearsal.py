"""Splits inside the training trials, which weigh the families and show how a new person will score."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Floats
from dorf.methods.default.solve import dual
from dorf.methods.linear import fit_sharpness, softmax

Numbers = NDArray[np.intp]

CAUTIOUS_SHARPNESS = 7.0
"""The most that is assumed for a new person when only one was seen. Several people give 6 to 13."""

_FOLDS = 4
_ANCHORS = 128
_LEAST_SPREAD = 0.12
_STEPS = (4.0, 2.0, 2.0)
_STIFFNESS = 0.01
"""The log loss that must be saved to move a family's weight by a factor of e."""


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """Holds out people in turn. With one person it holds out the earlier and the later half of each class."""

    grams: Floats
    """Shaped (family, trial, trial)."""
    labels: Numbers
    groups: Numbers
    folds: list[tuple[Numbers, Numbers]]
    """The trials that train, and those that are held out."""
    new_people: bool

    @classmethod
    def of(cls, grams: Floats, labels: Numbers, groups: Numbers) -> "Rehearsal":
        if folds := _folds(labels, np.unique(groups, return_inverse=True)[1] % _FOLDS):
            return cls(grams, labels, groups, folds, True)
        halves = np.zeros_like(labels)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            halves[members[len(members) // 2 :]] = 1
        return cls(grams, labels, groups, _folds(labels, halves), False)

    def weigh(self, prior: Floats) -> Floats:
        """Each family's share: ``prior``, moved as far as the held-out trials' log loss justifies."""
        if not self.folds or len(prior) == 1:
            return prior
        truth = self._truth()

        def cost(weights: Floats) -> float:
            scores = self._scores(self._gram(weights))
            right = softmax(fit_sharpness(scores, truth) * scores)[np.arange(len(truth)), truth]
            moved = np.sum(np.log(weights / prior) ** 2)
            return float((_STIFFNESS + 1 / len(truth)) * moved - np.log(right + 1e-12).mean())

        best, least = prior, cost(prior)
        for step in _STEPS:
            for family in np.eye(len(prior)):
                for weights in (best * step**family, best / step**family):
                    if (found := cost(weights)) < least:
                        best, least = weights, found
                        break
        return best / best.sum()

    def outcome(self, shares: Floats) -> tuple[float, Floats]:
        """The sharpness that makes probabilities true, and the usual likeness with its spread."""
        if not self.folds:
            return CAUTIOUS_SHARPNESS, np.array([-np.inf, 1.0])
        gram = self._gram(shares)
        scores, distances = self._scores(gram), []
        for train, held in self.folds:
            average = anchor_averages(self.labels[train], self.groups[train])
            lengths = np.sum(average @ gram[np.ix_(train, train)] * average, axis=1)
            products = gram[np.ix_(held, train)] @ average.T
            distances.append(np.diag(gram)[held] + np.min(lengths - 2 * products, axis=1))
        sharpness = fit_sharpness(scores, self._truth())
        if not self.new_people:
            sharpness = min(sharpness, CAUTIOUS_SHARPNESS)
        # Quartiles, since one odd person among a few would fill the whole tail.
        low, middle, high = np.quantile(likeness(scores, np.concatenate(distances)), [0.25, 0.5, 0.75])
        return sharpness, np.array([middle, max((high - low) / 1.35, _LEAST_SPREAD)])

    def _gram(self, weights: Floats) -> Floats:
        return np.tensordot((weights / weights.sum()).astype(np.float32), self.grams, 1)

    def _truth(self) -> Numbers:
        return np.concatenate([self.labels[held] for _, held in self.folds])

    def _scores(self, gram: Floats) -> Floats:
        targets, shifted, scores = np.eye(self.labels.max() + 1)[self.labels], gram + 1, []
        for train, held in self.folds:  # The added 1 stands for the intercept.
            columns = shifted[:, train]
            scores.append(columns[held] @ dual(columns[train], targets[train]))
        return np.concatenate(scores)


def anchor_averages(labels: Numbers, groups: Numbers) -> Floats:
    """Shaped (anchor, trial). An anchor is the mean of one person's trials of a class, or of a group's."""
    people = max(1, _ANCHORS // (labels.max() + 1))
    blocks = labels * people + groups % people
    members = np.unique(blocks)[:, None] == blocks
    return np.asarray(members / members.sum(axis=1, keepdims=True), np.float32)


def likeness(scores: Floats, distances: Floats) -> Floats:
    """High for a trial that one class claims, and whose squared distance to the nearest anchor is small."""
    return np.asarray(scores.max(axis=1) - 0.3 * distances)


def _folds(labels: Numbers, parts: Numbers) -> list[tuple[Numbers, Numbers]]:
    """Each part held out in turn, without the classes that the others could not teach."""
    folds = []
    for part in np.unique(parts):
        train = np.flatnonzero(parts != part)
        held = np.flatnonzero((parts == part) & np.isin(labels, labels[train]))
        if len(held) and len(np.unique(labels[train])) > 1:
            folds.append((train, held))
    return folds

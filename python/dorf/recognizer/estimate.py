"""How well a model will work, from trials that its training held out, and what to record next."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.datasets.names import abbreviate
from dorf.recognizer.labels import BACKGROUND, is_background

_ENOUGH_TRIALS = 10
_WEAK = 0.8
"""A label that is recognised less often than this needs work."""
_CONFUSED = 0.1
"""Of two labels' trials, the share that must be taken for the other, and at least two trials."""
_MOST_PAIRS = 3
_Z_95 = 1.96


class Confusion(NamedTuple):
    first: Any
    second: Any
    share: float
    """Of the tested trials of both, those taken for the other."""


@dataclass(frozen=True)
class Estimate:
    """``print`` shows it in sentences."""

    accuracy: float | None
    """``None`` if nothing could be held out."""
    trials: int
    """How many were tested."""
    new_people: bool
    """Whether people were held out. If not, one person's later and earlier trials faced each other."""
    confusions: list[Confusion]
    """The worst first."""
    advice: list[str]

    @classmethod
    def of(cls, classes: list[Any], labels: Indices, people: Indices, held_out: Floats) -> "Estimate":
        """``held_out`` is a method's ``held_out_probabilities``."""
        counts = np.zeros((len(classes), len(classes)), int)
        tested = ~np.isnan(held_out).any(axis=1)
        np.add.at(counts, (labels[tested], held_out[tested].argmax(axis=1)), 1)
        trials, new_people = int(counts.sum()), bool(people.any())
        confusions = _confusions(classes, counts)
        advice = _advice(classes, np.bincount(labels), counts, confusions, new_people)
        return cls(float(counts.trace() / trials) if trials else None, trials, new_people, confusions, advice)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Estimate":
        return replace(cls(**stored), confusions=[Confusion(*pair) for pair in stored["confusions"]])

    @property
    def summary(self) -> str:
        """The accuracy, how far chance alone could have moved it, and whom it holds for."""
        if self.accuracy is None:
            return "none, as no trial could be held out"
        low, high = _wilson(self.accuracy, self.trials)
        whom = "for people that it was not trained on" if self.new_people else "in later and earlier rounds"
        return (
            f"about {self.accuracy:.0%} right {whom} ({low:.0%} to {high:.0%}, from {self.trials:,} trials)"
        )

    def __str__(self) -> str:
        pairs = [f"{first} and {second} ({share:.0%})" for first, second, share in self.confusions]
        confused = [f"Confused most: {', '.join(pairs)}."] if pairs else []
        return "\n".join(
            [f"Estimate: {self.summary}.", *confused, *(f"Next: {step}" for step in self.advice)]
        )


def _confusions(classes: list[Any], counts: Indices) -> list[Confusion]:
    swapped, tested = np.triu(counts + counts.T, 1), counts.sum(axis=1)
    shares = swapped * (swapped > 1) / np.maximum(tested + tested[:, None], 1)
    worst = zip(*np.unravel_index(np.argsort(-shares, axis=None)[:_MOST_PAIRS], shares.shape), strict=True)
    return [
        Confusion(classes[a], classes[b], float(shares[a, b])) for a, b in worst if shares[a, b] >= _CONFUSED
    ]


def _advice(
    classes: list[Any], recorded: Indices, counts: Indices, confusions: list[Confusion], new_people: bool
) -> list[str]:
    names, tested = np.array(classes, str), counts.sum(axis=1)
    is_few = recorded < _ENOUGH_TRIALS
    is_weak = ~is_few & (counts.diagonal() < _WEAK * tested)
    advice = []
    if is_few.any():
        advice.append(f"record more of {abbreviate(names[is_few])}, up to {_ENOUGH_TRIALS} trials of each.")
    if is_weak.any():
        weakest = [at for at in np.argsort(counts.diagonal() / np.maximum(tested, 1)) if is_weak[at]]
        listed = abbreviate(f"{names[at]} ({counts[at, at] / tested[at]:.0%} right)" for at in weakest)
        advice.append(f"record {'more people making' if new_people else 'more rounds of'} {listed}.")
    if confusions and not any(map(is_background, confusions[0][:2])):
        advice.append(f"make {confusions[0].first} and {confusions[0].second} more different, or drop one.")
    if not any(map(is_background, classes)):
        advice.append(f"for fewer false triggers in a stream, record everyday motion as {BACKGROUND}.")
    if not new_people:
        advice.append("for other people to use it, record them too, and name the people in the data set.")
    return advice


def _wilson(share: float, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    prior = _Z_95**2 / trials
    spread = np.sqrt(prior * (share * (1 - share) + prior / 4))
    return (share + prior / 2 - spread) / (1 + prior), (share + prior / 2 + spread) / (1 + prior)

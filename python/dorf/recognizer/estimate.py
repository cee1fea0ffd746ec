"""How well a model will work, from trials that its training held out, and what to record next."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    """Whether people were held out. If not, each label's later and earlier trials faced each other."""
    confusions: list[Confusion]
    """The worst first."""
    advice: list[str]
    people: int | None = None
    """How many people were tested. This and the next two are missing from models of dorf 0.2."""
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the accuracy. One new person gives none."""
    untested: list[Any] = field(default_factory=list)
    """The labels that the accuracy leaves out, since no other person or round could teach them."""

    @classmethod
    def of(
        cls,
        classes: list[Any],
        labels: Indices,
        people: Indices,
        held_out: Floats,
        *,
        new_people: bool = False,
    ) -> "Estimate":
        """From a method's ``held_out_probabilities``, and with its ``held_out_people`` as ``new_people``."""
        tested = ~np.isnan(held_out).any(axis=1)
        if len(np.unique(labels[tested])) < 2:  # One label, such as a shared background, shows nothing.
            tested = np.zeros_like(tested)
        truth, said = labels[tested], held_out[tested].argmax(axis=1)
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (truth, said), 1)
        confusions = _confusions(classes, counts)
        advice = _advice(classes, np.bincount(labels), counts, confusions, new_people)
        if not people.any():
            advice.append("for other people to use it, record them too, and name the people in the data set.")
        elif not (new_people and tested.any()):
            advice.append(
                "to learn how it does for other people, have several people make the same gestures."
            )
        if not tested.any():
            return cls(None, 0, False, confusions, advice)
        right, who = truth == said, np.unique(people[tested], return_inverse=True)[1]
        return cls(
            float(right.mean()),
            len(right),
            new_people,
            confusions,
            advice,
            people=int(who.max()) + 1,
            interval=_over_people(right, who) if new_people else _wilson(right.mean(), len(right)),
            untested=[classes[at] for at in np.flatnonzero(counts.sum(axis=1) == 0)],
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Estimate":
        interval = stored.get("interval")
        confusions = [Confusion(*pair) for pair in stored["confusions"]]
        return replace(cls(**stored), confusions=confusions, interval=interval and tuple(interval))

    @property
    def summary(self) -> str:
        """The accuracy, how far chance alone could have moved it, and whom it holds for."""
        if self.accuracy is None:
            return "none, as too few trials could be held out"
        basis = f"from {self.trials:,} trials"
        if self.new_people and self.people:
            basis += " of 1 person" if self.people == 1 else f" of {self.people:,} people"
        if self.interval:
            basis = "{:.0%} to {:.0%}, ".format(*self.interval) + basis
        whom = "for people that it was not trained on" if self.new_people else "in later and earlier rounds"
        untested = f", not counting {abbreviate(map(str, self.untested))}" if self.untested else ""
        return f"about {self.accuracy:.0%} right {whom} ({basis}){untested}"

    def __str__(self) -> str:
        pairs = [f"{first} and {second} ({share:.0%})" for first, second, share in self.confusions]
        confused = [f"Confused most: {', '.join(pairs)}."] if pairs else []
        return "\n".join(
            [f"Estimate: {self.summary}.", *confused, *(f"Next: {step}" for step in self.advice)]
        )


def _confusions(classes: list[Any], counts: Indices) -> list[Confusion]:
    swapped, tested = np.triu(counts + counts.T, 1), counts.sum(axis=1)
    rates = np.where(swapped > 1, swapped, 0) / np.maximum(tested + tested[:, None], 1)
    worst = zip(*np.unravel_index(np.argsort(-rates, axis=None)[:_MOST_PAIRS], rates.shape), strict=True)
    return [
        Confusion(classes[a], classes[b], float(rates[a, b])) for a, b in worst if rates[a, b] >= _CONFUSED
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
    return advice


def _over_people(right: NDArray[np.bool_], people: Indices) -> tuple[float, float] | None:
    """A 95% interval that counts people, since one person's trials tend to be right or wrong together.

    It is Wilson's interval at an effective sample size: the number of independent trials that would vary as
    much as the people do, reduced by Student's t for how few the people are.
    """
    from scipy.special import stdtrit

    count, trials, share = people.max() + 1, len(right), right.mean()
    if count < 2:
        return None
    variance = count / (count - 1) * np.square(np.bincount(people, right - share)).sum() / trials**2
    effective = min(trials, share * (1 - share) / variance) if variance else trials
    return _wilson(share, effective * (_Z_95 / stdtrit(count - 1, 0.975)) ** 2)


def _wilson(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval."""
    prior = _Z_95**2 / trials
    spread = np.sqrt(prior * (share * (1 - share) + prior / 4))
    low, high = np.clip((share + prior / 2 + np.array([-spread, spread])) / (1 + prior), 0, 1)
    return float(low), float(high)

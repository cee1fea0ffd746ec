"""Simulated data sets, whose trials are computed when they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dorf._util.checks import check_int
from dorf.capture import Recording
from dorf.datasets.dataset import MAX_TRIALS, Dataset
from dorf.datasets.trial import Source, Trial
from dorf.errors import DorfError
from dorf.simulate.gestures import GESTURES, strokes
from dorf.simulate.people import Person
from dorf.simulate.performances import gesture


@dataclass(frozen=True, slots=True)
class _Simulated(Source):
    label: str
    person: Person
    seed: tuple[int, ...]
    settings: Mapping[str, Any]

    def load(self) -> Recording:
        return (gesture(self.label, person=self.person, seed=self.seed, **self.settings).capture,)


def dataset(
    people: int | Sequence[str] = 6,
    gestures: int | Sequence[str] = 4,
    trials: int = 20,
    *,
    variety: float = 1.0,
    seed: int = 0,
    **settings: Any,
) -> Dataset:
    """``trials`` of each gesture by each person, by default in the paper's setting.

    ``people`` and ``gestures`` are counts or names. The people are ``Person.draw(0)`` and onwards, and a
    smaller ``variety`` makes them more alike. Further keywords are those of ``gesture``.

    >>> print(dorf.evaluate(dataset(people=3, trials=5, links=1)))
    """
    if not isinstance(people, Sequence):
        people = [f"person{number + 1}" for number in range(check_int(people, "people", 1, MAX_TRIALS))]
    if not isinstance(gestures, Sequence):
        gestures = GESTURES[: check_int(gestures, "gestures", 1, len(GESTURES))]
    if not people or not gestures:
        raise DorfError("a data set needs at least one person and one gesture")
    check_int(trials, "trials", 1, MAX_TRIALS // (len(people) * len(gestures)))
    for label in gestures:
        strokes(label)
    gesture(gestures[0], seed=seed, **settings)  # Bad settings fail here, not in every trial.

    persons = [Person.draw(number, variety=variety) for number in range(len(people))]
    rows = (
        Trial(
            f"{subject}/{label}/{trial}",
            {"subject": subject, "label": label, "trial": str(trial)},
            _Simulated(label, persons[number], (seed, number, GESTURES.index(label), trial), settings),
        )
        for number, subject in enumerate(people)
        for label in gestures
        for trial in range(1, trials + 1)
    )
    return Dataset(rows, simulated=True, name="simulated gestures")

"""How a model's actions run in time, as the motion meter sees them. A stream is cut by this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf import fast
from dorf._jobs.local import run_jobs
from dorf.datasets import Dataset, Trial
from dorf.errors import DorfError
from dorf.fast import Movement
from dorf.recognizer.labels import is_background

MINOR = 0.25
"""A movement with less than this share of an action's strength is a fidget beside it."""

_SLIGHT = 0.25
"""Motion with less than this share of the weakest class's usual strength is no action at all."""
_COVERED = 0.9
"""A stream waits for as long as this share of the trials pause, times ``_MARGIN``."""
_MARGIN = 1.25
_EARLIER = 0.8
"""Another person may pause this much later in an action."""
_GESTURE_S, _FLUENT_GESTURE_S = 2.6, 3.6
"""A longer action has parts, between which anyone may pause. The second holds if no trial does."""
_PAUSE_PER_SECOND, _MOST_PAUSE_S = 2.0, 3.0
_SHORT = 0.7
"""Of a class's usual length."""
_SUSTAINED = 0.85
"""A trial of a sustained activity moves for this share of its time."""
_TRIALS, _TRIALS_PER_CLASS = 192, 16


class Course(NamedTuple):
    """One training trial."""

    number: int
    """Of its class."""
    seconds: float
    movements: tuple[Movement, ...]

    @property
    def action(self) -> list[Movement]:
        """The movements without the fidgets before and after."""
        least = MINOR * max((each.strength for each in self.movements), default=0)
        return [each for each in self.movements if each.strength >= least]

    @property
    def length_s(self) -> float:
        return self.action[-1].end - self.action[0].start

    @property
    def pauses(self) -> list[tuple[float, float]]:
        """For each pause that more of the action follows: how long it has moved before, and its length."""
        parts: list[Movement] = []
        for movement in self.movements:
            if not is_fidget(movement, parts):
                parts.append(movement)
        return [
            (moving_s(parts[: count + 1]), after.start - before.end)
            for count, (before, after) in enumerate(pairwise(parts))
        ]


@dataclass(frozen=True)
class Pacing:
    """The courses of some trials of each class. With none, every movement is an action of its own."""

    courses: tuple[Course, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, numbers: ArrayLike) -> "Pacing":
        """From trials and the numbers of their classes. Background and clockless trials are left out."""
        numbers = np.asarray(numbers)
        is_action = np.array([not is_background(label) for label in dataset.labels.tolist()])
        classes = np.unique(numbers[is_action]).tolist()
        most = int(np.clip(_TRIALS // max(len(classes), 1), 1, _TRIALS_PER_CLASS))
        jobs = []
        for number in classes:
            members = np.flatnonzero(numbers == number)
            spread = np.linspace(0, len(members) - 1, min(most, len(members))).round().astype(int)
            jobs += [partial(_course, dataset[int(at)], number) for at in members[spread]]
        return cls(tuple(course for _, course in sorted(run_jobs(jobs)) if course))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Pacing":
        return cls(
            tuple(
                Course(int(number), float(seconds), tuple(Movement(*map(float, each)) for each in movements))
                for number, seconds, movements in stored["courses"]
            )
        )

    def extended(self, other: "Pacing") -> "Pacing":
        """With a user's own trials, which push out the oldest of their class."""
        kept: dict[int, list[Course]] = {}
        for course in (*self.courses, *other.courses):
            kept.setdefault(course.number, []).append(course)
        return Pacing(tuple(course for each in kept.values() for course in each[-2 * _TRIALS_PER_CLASS :]))

    def wait_s(self, moved_s: float, probabilities: Sequence[float] | None = None) -> float:
        """How long an action that has moved for ``moved_s`` may still pause, by its likely classes."""
        if not self._moving:
            return 0.0
        longest = [
            max((pause_s for before_s, pause_s in pauses if before_s >= _EARLIER * moved_s), default=0.0)
            for pauses in self._pauses
        ]
        numbers = np.array([course.number for course in self._moving])
        counts = np.bincount(numbers)
        likely = 0 if probabilities is None else np.asarray(probabilities)[numbers]
        # Half an action is easily taken for another, so all classes share half of the weight.
        weights = (likely + 1 / np.count_nonzero(counts)) / counts[numbers]
        seen_s = float(np.quantile(longest, _COVERED, weights=weights, method="inverted_cdf"))
        is_fluent = np.average([not pauses for pauses in self._pauses], weights=weights) > _COVERED
        beyond_s = np.average(self._lengths_s, weights=weights) - (
            _FLUENT_GESTURE_S if is_fluent else _GESTURE_S
        )
        return max(_MARGIN * seen_s, min(_PAUSE_PER_SECOND * float(beyond_s), _MOST_PAUSE_S))

    def is_short(self, seconds: float, probabilities: Sequence[float]) -> bool:
        """Whether an action of its likeliest class usually takes much longer."""
        return seconds < _SHORT * self._usual_s.get(int(np.argmax(probabilities)), 0.0)

    def is_slight(self, movements: Iterable[Movement]) -> bool:
        """Whether they are far weaker than any of the actions."""
        return strength(movements) < _SLIGHT * self._weakest

    @cached_property
    def sustained(self) -> frozenset[int]:
        """The classes, such as walking, that fill most of their trials from end to end."""
        return frozenset(
            number
            for number, courses in self._by_class(self.courses).items()
            if np.median([moving_s(each.movements) / each.seconds for each in courses]) >= _SUSTAINED
        )

    @cached_property
    def longest_s(self) -> float:
        """The length of a long trial."""
        return _quantile([course.seconds for course in self.courses], _COVERED)

    @cached_property
    def lead_s(self) -> float:
        """How far into its trial an action usually starts."""
        return _quantile([course.action[0].start for course in self._moving], 0.5)

    @cached_property
    def fidgets_s(self) -> float:
        """For how long after an action the trials show fidgets."""
        lags = [course.movements[-1].start - course.action[-1].end for course in self._moving]
        return _MARGIN * max([0.0, *lags])

    @cached_property
    def _moving(self) -> list[Course]:
        """The trials of the classes that move at all."""
        by_class = self._by_class(self.courses).values()
        moving = (each for each in by_class if np.median([len(course.movements) for course in each]) >= 1)
        return [course for courses in moving for course in courses if course.movements]

    @cached_property
    def _pauses(self) -> list[list[tuple[float, float]]]:
        return [course.pauses for course in self._moving]

    @cached_property
    def _lengths_s(self) -> list[float]:
        return [course.length_s for course in self._moving]

    @cached_property
    def _usual_s(self) -> dict[int, float]:
        by_class = self._by_class(self._moving).items()
        return {number: _quantile([c.length_s for c in courses], 0.5) for number, courses in by_class}

    @cached_property
    def _weakest(self) -> float:
        by_class = self._by_class(self._moving).values()
        return min((_quantile([strength(c.movements) for c in each], 0.25) for each in by_class), default=0.0)

    @staticmethod
    def _by_class(courses: Iterable[Course]) -> dict[int, list[Course]]:
        by_class: dict[int, list[Course]] = {}
        for course in courses:
            by_class.setdefault(course.number, []).append(course)
        return by_class


def strength(movements: Iterable[Movement]) -> float:
    return sum(each.strength for each in movements)


def moving_s(movements: Iterable[Movement]) -> float:
    return sum(each.end - each.start for each in movements)


def is_fidget(movement: Movement, action: Iterable[Movement]) -> bool:
    """Whether ``movement`` is too weak to belong to the ``action`` before it."""
    return movement.strength < MINOR * strength(action)


def _course(trial: Trial, number: int) -> Course | None:
    try:
        recording = trial.load()
        movements = fast.find_movements(recording)
    except (DorfError, OSError):
        return None
    start_s, seconds = np.min(recording[0].times), np.ptp(recording[0].times)  # type: ignore[arg-type]
    rounded = np.round(np.reshape(movements, (-1, 3)) - [start_s, start_s, 0], 2).tolist()
    return Course(number, round(float(seconds), 2), tuple(Movement(*each) for each in rounded))


def _quantile(values: Sequence[float] | NDArray[np.floating], share: float) -> float:
    return float(np.quantile(values, share)) if len(values) else 0.0

"""What a model knows of its actions' course in time, and the windows and hops that follow from that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from dorf.fast.meter import PAUSE_S, UPDATE_S
from dorf.recognizer.detection.streams import MINOR, Action

# benches/streams.py set these numbers.
THRESHOLD = 0.12
"""The score that gives the best F1 for new people when every motion is one of the model's actions."""
_ACTION_S_PER_UPDATE = 2.6
"""A hop takes one update of the meter for each this many seconds of a usual action."""
_PAUSE_PER_WINDOW = 0.2

_STILL = 0.2
"""A class is still if the meter sees motion in no more than this share of its trials."""
_FILLED = 0.85
"""A sustained activity moves for this share of its trial or mark."""
_VARIED = 2.5
"""Its long marks last this many times as long as its short ones, or longer than ``_SUSTAINED_S``."""
_SUSTAINED_S = 10.0
_GESTURE_TRIAL_S = 3.0
_STEPS_PER_OCTAVE = 4
"""Window lengths are rounded to these steps, so that the folds of an evaluation share their windows."""


class Course(NamedTuple):
    """How one class usually runs in time. It is all zero for the background and for a still class."""

    seconds: float = 0.0
    strength: float = 0.0
    is_sustained: bool = False
    """Whether it goes on for any time, as walking does."""

    @classmethod
    def of(cls, actions: Sequence[Action]) -> "Course":
        moving = [action for action in actions if action.strength]
        if len(moving) <= _STILL * len(actions):
            return cls()
        seconds = np.array([action.end - action.start for action in moving])
        short, middling, long = np.quantile(seconds, [0.1, 0.5, 0.9])
        is_sustained = np.median(seconds / [np.ptp(action.slot) for action in moving]) >= _FILLED
        if moving[0].is_marked:  # Any action fills a tight mark, so its length must tell.
            is_sustained &= long > _VARIED * short or middling > _SUSTAINED_S
        strength = np.median([action.strength for action in moving])
        return cls(round(float(middling), 2), round(float(strength), 2), bool(is_sustained))


@dataclass(frozen=True)
class Detector:
    """The few numbers with which scores become events."""

    courses: tuple[Course, ...]
    """One for each class."""
    window_s: float
    hop_s: float
    """The time from one window to the next. A window is best one hop after its action has ended."""
    is_learned: bool = False
    """Whether the method has learned where actions end. If not, they end where the meter hears a pause."""
    threshold: float = THRESHOLD
    amid_odds: float = 1.0
    """The factor on the odds of an action that has no stillness on both sides."""

    @classmethod
    def of(cls, courses: Sequence[Course], trial_s: float | None) -> "Detector":
        """The window holds the longest action that is not sustained, and the time after it."""
        seconds = [each.seconds for each in courses if each.seconds and not each.is_sustained]
        seconds = seconds or [0.8 * min(trial_s or _GESTURE_TRIAL_S, _SUSTAINED_S)]
        hop_s = round(UPDATE_S * math.ceil(np.median(seconds) / _ACTION_S_PER_UPDATE), 2)
        steps = math.ceil(_STEPS_PER_OCTAVE * math.log2(max(seconds) + hop_s))
        return cls(tuple(courses), round(2 ** (steps / _STEPS_PER_OCTAVE), 2), hop_s)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Detector":
        courses = tuple(Course(*each) for each in stored["courses"])
        return replace(cls(**stored), courses=courses)

    def updated(self, courses: Sequence[Course]) -> "Detector":
        """With the courses of a user's own trials, and of the classes that those add."""
        pairs = zip_longest(courses, self.courses, fillvalue=Course())
        return replace(self, courses=tuple(new if new.seconds else old for new, old in pairs))

    @property
    def windows_s(self) -> tuple[float, float]:
        """The lengths of the two windows that end at each hop. The short one shows how the action ends."""
        return self.window_s / 2, self.window_s

    @property
    def pause_s(self) -> float:
        """The stillness that ends an action if none was learned. A long action may pause for longer."""
        return max(PAUSE_S, _PAUSE_PER_WINDOW * self.window_s if self.hop_s > UPDATE_S else 0)

    @property
    def least_strength(self) -> float:
        """Weaker motion is a fidget, and no action at all."""
        return MINOR * min((each.strength for each in self.courses if each.strength), default=0.0)

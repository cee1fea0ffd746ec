"""People, who never make a gesture quite the same way."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import check_int, check_positive
from dorf.simulate.gestures import Stroke, strokes


@dataclass(frozen=True, kw_only=True)
class Person:
    """Where someone holds their hand, and how they move it. The defaults are the average person."""

    position: tuple[float, float, float] = (3.0, 2.5, 1.2)
    """Where the hand rests, in metres."""
    facing_deg: float = 90.0
    """Forward, anticlockwise from the x axis."""
    size: float = 1.0
    speed: float = 1.0
    style: tuple[float, ...] = (0.0,) * 9
    """A 3 x 3 matrix that, added to the identity, tilts and stretches every gesture."""
    hold_s: float = 0.05
    """The pause at each turning point."""
    wobble: float = 1.0
    """How much one trial differs from the next; 0 makes them all the same."""

    def __post_init__(self) -> None:
        check_positive(self.size, "size")
        check_positive(self.speed, "speed")

    @classmethod
    def draw(cls, number: int, *, variety: float = 1.0) -> Self:
        """Person ``number``, always the same one. ``variety`` scales how far they are from the average."""
        rng = np.random.default_rng([check_int(number, "person", 0, 2**63), 1])
        return cls(hold_s=0.05 * math.exp(0.5 * variety * rng.normal()))._vary(variety, rng)

    def perform(self, name: str, rng: np.random.Generator, within_s: float = math.inf) -> "Movement":
        """One trial of a gesture, hurried if it would take longer than ``within_s``."""
        today = self._vary(0.35 * self.wobble, rng)
        parts = strokes(name)
        moving_s = [
            part.duration_s / today.speed * math.exp(0.06 * self.wobble * rng.normal()) for part in parts
        ]
        knots = np.cumsum([0, *(step for took in moving_s for step in (took, self.hold_s))])[:-1]
        shape = today.size * today.frame @ (np.eye(3) + np.reshape(today.style, (3, 3)))
        return Movement(parts, knots * min(1, within_s / knots[-1]), shape)

    def settle(self, rng: np.random.Generator) -> Self:
        """The same person, with the hand a few centimetres from its usual place."""
        return replace(self, position=tuple(self.position + 0.02 * self.wobble * rng.standard_normal(3)))

    @property
    def frame(self) -> NDArray[np.float64]:
        """The directions forward, left and up, as columns."""
        cos, sin = math.cos(math.radians(self.facing_deg)), math.sin(math.radians(self.facing_deg))
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    def _vary(self, spread: float, rng: np.random.Generator) -> Self:
        return replace(
            self,
            position=tuple((self.position + spread * rng.normal(0, (0.15, 0.15, 0.08))).tolist()),
            facing_deg=self.facing_deg + spread * rng.normal(0, 12),
            size=self.size * math.exp(spread * rng.normal(0, 0.15)),
            speed=self.speed * math.exp(spread * rng.normal(0, 0.15)),
            style=tuple((self.style + spread * rng.normal(0, 0.1, 9)).tolist()),
        )


class Movement(NamedTuple):
    """One trial of a gesture."""

    strokes: tuple[Stroke, ...]
    knots_s: NDArray[np.float64]
    """The start and the end of each stroke."""
    shape: NDArray[np.float64]

    @property
    def duration_s(self) -> float:
        return float(self.knots_s[-1])

    def displacement(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """The hand's (time, 3) distance from its rest, at seconds from the gesture's start."""
        total = np.zeros((len(times), 3))
        for stroke, (start, end) in zip(self.strokes, self.knots_s.reshape(-1, 2), strict=True):
            elapsed = np.clip((times[:, None] - start) / (end - start), 0, 1)
            # The minimum-jerk profile, which human reaching follows closely.
            done = elapsed**3 * (10 - 15 * elapsed + 6 * elapsed**2)
            total += stroke.curve(done) - stroke.curve(np.zeros((1, 1)))
        return total @ self.shape.T

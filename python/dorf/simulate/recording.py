"""Recording a moving hand in a scene."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import check_positive, real_array
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.simulate.radio import Radio, phasor
from dorf.simulate.scene import Scene

Trajectory = Callable[[NDArray[np.float64]], NDArray[np.float64]]
"""Maps ascending seconds to (time, 3) positions in metres."""

_BLOCK_VALUES = 2**17
_INSTANT_S = 1e-4
_DRIFT_PERIODS_S = (30, 300)


class Span(NamedTuple):
    """When a gesture was made, in seconds."""

    label: str
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Simulation:
    """A capture and the truth behind it, at each of its frames."""

    capture: Capture
    scene: Scene
    hand: Trajectory
    spans: tuple[Span, ...] = ()

    @property
    def position(self) -> NDArray[np.float64]:
        """The hand's (time, 3) position in metres."""
        return self._hand_at(0)

    @property
    def velocity(self) -> NDArray[np.float64]:
        """The hand's (time, 3) velocity in m/s."""
        return (self._hand_at(_INSTANT_S) - self._hand_at(-_INSTANT_S)) / (2 * _INSTANT_S)

    @property
    def radial_velocity(self) -> NDArray[np.float64]:
        """How fast the path from transmitter to hand to receiver shortens, in m/s, shaped (link, time)."""
        before, after = (self.scene.path_length(self._hand_at(step)) for step in (-_INSTANT_S, _INSTANT_S))
        return (before - after) / (2 * _INSTANT_S)

    def _hand_at(self, shift_s: float) -> NDArray[np.float64]:
        return self.hand(np.add(self.capture.times, shift_s))  # type: ignore[arg-type]


def observe(
    scene: Scene,
    hand: Trajectory,
    *,
    duration_s: float,
    radio: Radio | None = None,
    area_m2: float = 0.05,
    shoulder: ArrayLike | None = None,
    seed: int | np.random.Generator = 0,
) -> Simulation:
    """Record a reflector of radar cross-section ``area_m2`` that follows ``hand``.

    With a ``shoulder`` position, an arm halfway between the two reflects as well.

    >>> walk = observe(Scene.office(), lambda t: np.c_[3 + 0 * t, 0.5 + t, 1 + 0 * t], duration_s=2)
    >>> walk.radial_velocity.shape
    (3, 200)
    """
    radio, rng = radio or Radio(), np.random.default_rng(seed)
    static = scene.static_paths(radio)
    level = float(np.sqrt(np.mean(np.abs(static.sum(-1)) ** 2)))
    frames = round(check_positive(duration_s, "duration_s") * radio.rate_hz)
    times = radio.clock(frames, len(scene.rx) * len(scene.tx), rng)
    drift_hz = 1 / rng.uniform(*_DRIFT_PERIODS_S, (static.shape[-1], 1))
    drift_start = rng.random(drift_hz.shape)

    csi = np.empty((*static.shape[:-1], len(times)), np.complex64)
    step = max(1, _BLOCK_VALUES // csi[..., 0].size)
    for first in range(0, len(times), step):
        now = times[first : first + step]
        positions = real_array(hand(now), "the hand's positions", ("time", "xyz"), np.float64)
        if positions.shape != (len(now), 3):
            raise DorfError(f"hand must give (x, y, z) for each of {len(now)} times, got {positions.shape}")
        if (positions == positions[0]).all():
            positions = positions[:1]
        channel = static @ (1 + np.float32(radio.faults.drift) * phasor(drift_start + drift_hz * now))
        channel += scene.echo(positions, area_m2, radio)
        if shoulder is not None:
            channel += scene.echo((positions + np.asarray(shoulder)) / 2, area_m2 / 2, radio)
        radio.add_faults(channel, level, rng)
        csi[..., first : first + step] = channel
    return Simulation(radio.capture(csi, times), scene, hand)

"""Ready-made recordings of a person in an office: one gesture, none, or many."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import check_int, check_positive
from dorf.simulate.people import Movement, Person
from dorf.simulate.radio import MAX_VALUES, Radio
from dorf.simulate.recording import Simulation, Span, observe
from dorf.simulate.scene import Scene

Links = int | tuple[int, int]
Seed = int | Sequence[int]

_SHOULDER_M = (-0.3, 0.1, 0.2)


def gesture(
    name: str,
    *,
    person: int | Person = 0,
    frames: int = 500,
    links: Links = 3,
    scene: Scene | None = None,
    seed: Seed = 0,
    **radio: Any,
) -> Simulation:
    """One trial: a gesture somewhere between two still stretches.

    ``scene`` replaces ``Scene.office(links)``. Further keywords are those of ``Radio``: ``subcarriers``,
    ``rate_hz``, ``carrier_hz`` and ``faults``.

    >>> gesture("circle", person=2).capture.csi.shape
    (3, 52, 500)
    """
    receiver, who, rng = Radio(**radio), _person(person), np.random.default_rng(seed)
    duration_s = check_int(frames, "frames", 1, MAX_VALUES) / receiver.rate_hz
    movement = who.perform(name, rng, within_s=0.8 * duration_s)
    start = rng.uniform(0.3, 0.7) * (duration_s - movement.duration_s)
    return _record([(name, start, movement)], duration_s, who, scene or Scene.office(links), receiver, rng)


def still(
    duration_s: float = 5.0,
    *,
    person: int | Person = 0,
    links: Links = 3,
    scene: Scene | None = None,
    seed: Seed = 0,
    **radio: Any,
) -> Simulation:
    """A room in which nothing moves. The keywords are those of ``gesture``."""
    rng = np.random.default_rng(seed)
    return _record([], duration_s, _person(person), scene or Scene.office(links), Radio(**radio), rng)


def stream(
    names: Sequence[str],
    *,
    person: int | Person = 0,
    rest_s: float = 2.0,
    links: Links = 3,
    scene: Scene | None = None,
    seed: Seed = 0,
    **radio: Any,
) -> Simulation:
    """Gestures one after another, with rests of about ``rest_s`` before, between and after them.

    The other keywords are those of ``gesture``.

    >>> [span.label for span in stream(["circle", "shake"]).spans]
    ['circle', 'shake']
    """
    who, rng = _person(person), np.random.default_rng(seed)
    rests = check_positive(rest_s, "rest_s") * rng.uniform(0.75, 1.25, len(names) + 1)
    script, clock = [], rests[0]
    for name, rest in zip(names, rests[1:], strict=True):
        movement = who.perform(name, rng)
        script.append((name, clock, movement))
        clock += movement.duration_s + rest
    return _record(script, clock, who, scene or Scene.office(links), Radio(**radio), rng)


def _person(person: int | Person) -> Person:
    return person if isinstance(person, Person) else Person.draw(person)


def _record(
    script: list[tuple[str, float, Movement]],
    duration_s: float,
    person: Person,
    scene: Scene,
    radio: Radio,
    rng: np.random.Generator,
) -> Simulation:
    rest = np.array(person.settle(rng).position)
    spans = tuple(Span(name, float(start), float(start + move.duration_s)) for name, start, move in script)
    edges = np.array([span[1:] for span in spans]).reshape(-1, 2)

    def hand(times: NDArray[np.float64]) -> NDArray[np.float64]:
        positions = np.tile(rest, (len(times), 1))
        bounds = np.searchsorted(times, edges)
        for index in np.flatnonzero(bounds[:, 0] < bounds[:, 1]):
            _, start, movement = script[index]
            during = slice(*bounds[index])
            positions[during] += movement.displacement(times[during] - start)
        return positions

    shoulder = rest + person.frame @ _SHOULDER_M
    simulation = observe(scene, hand, duration_s=duration_s, radio=radio, shoulder=shoulder, seed=rng)
    return replace(simulation, spans=spans)

"""Captures with the faults that loggers and radios leave in them, in any mixture."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dorf import Capture, simulate

Random = np.random.Generator


def damaged(seed: int) -> tuple[Capture, list[str]]:
    """A simulated gesture with one to three faults, and their names."""
    random = np.random.default_rng(seed)
    capture = simulate.gesture(
        "circle",
        links=int(random.choice([1, 3])),
        subcarriers=30,
        frames=int(random.integers(60, 300)),
        rate_hz=float(random.choice([30, 100])),
        seed=seed,
    ).capture
    names = random.choice(list(FAULTS), random.integers(1, 4), replace=False).tolist()
    for name in names:
        capture = FAULTS[name](capture, random)
    return capture, names


def _with_gaps(capture: Capture, random: Random) -> Capture:
    pauses = np.zeros(len(capture.times))
    count = random.integers(1, 5)
    pauses[random.integers(1, len(pauses), count)] = random.uniform(0.5, 8, count)
    return replace(capture, times=capture.times + pauses.cumsum())


def _stretch(capture: Capture, random: Random) -> slice:
    frames = capture.csi.shape[-1]
    length = round(frames * random.choice([0.01, 0.3, 0.6, 0.95, 1]))
    start = random.integers(frames - length + 1)
    return slice(start, start + length)


def _scaled(capture: Capture, where: tuple[int | slice, ...], factor: float) -> Capture:
    csi = capture.csi.copy()
    largest = float(np.abs(csi).max())
    csi[where] *= min(factor, 1e37 / max(largest, 1))
    return replace(capture, csi=csi)


def _any_scale(random: Random) -> float:
    return float(10 ** random.uniform(-37, 37))


def _frozen(capture: Capture, random: Random) -> Capture:
    csi, stretch = capture.csi.copy(), _stretch(capture, random)
    csi[..., stretch] = csi[..., stretch.start, None]
    return replace(capture, csi=csi)


def _repeated(capture: Capture, random: Random) -> Capture:
    times = random.integers(2, 20)
    return replace(capture, csi=capture.csi[..., np.arange(capture.csi.shape[-1]) // times * times])


def _amplitudes(capture: Capture, _: Random) -> Capture:
    return replace(capture, csi=np.abs(capture.csi), info=replace(capture.info, has_phase=False))


_ALL = slice(None)
FAULTS: dict[str, Callable[[Capture, Random], Capture]] = {
    "gaps": _with_gaps,
    "frozen": _frozen,
    "repeated frames": _repeated,
    "amplitudes": _amplitudes,
    "zero frames": lambda capture, random: _scaled(capture, (_ALL, _ALL, _stretch(capture, random)), 0),
    "zero link": lambda capture, _: _scaled(capture, (0,), 0),
    "zero tones": lambda capture, random: _scaled(capture, (_ALL, slice(random.integers(1, 30))), 0),
    "scaled": lambda capture, random: _scaled(capture, (_ALL,), _any_scale(random)),
    "scaled link": lambda capture, random: _scaled(capture, (0,), _any_scale(random)),
    "scaled tone": lambda capture, random: _scaled(capture, (_ALL, 7), _any_scale(random)),
    "scaled frames": lambda capture, random: _scaled(
        capture, (_ALL, _ALL, _stretch(capture, random)), _any_scale(random)
    ),
}

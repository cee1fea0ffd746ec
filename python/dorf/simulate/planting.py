"""The paper's model of the channel: each delay bin sees one 3D velocity along a unit direction of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import check_int, real_array
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.simulate.radio import Radio, phasor
from dorf.simulate.scene import MAX_ANTENNAS
from dorf.tones import LIGHT_M_S, bandwidth_hz


@dataclass(frozen=True, eq=False)
class Planted:
    """A capture and the motion that was planted in it."""

    capture: Capture
    velocity: NDArray[np.float64]
    """Shaped (time, 3), in m/s, at each frame of the capture."""
    directions: NDArray[np.float64]
    """Shaped (link, path, 3), unit rows."""
    bins: NDArray[np.intp]
    """The delay bin of each path; the static path is in bin 0."""

    @property
    def projections(self) -> NDArray[np.float64]:
        """How fast each path shortens, in m/s, shaped (link, time, path)."""
        return self.velocity @ self.directions.transpose(0, 2, 1)


def planted(
    velocity: ArrayLike | None = None,
    *,
    links: int = 1,
    bins: Sequence[int] = range(2, 26, 2),
    strength: float = 0.1,
    seed: int = 0,
    **radio: Any,
) -> Planted:
    """Plant a (time, 3) ``velocity`` in m/s, one row per packet sent; by default 5 s of a random smooth one.

    One path moves in each of ``bins``, with about ``strength`` times the static path's amplitude. Further
    keywords are those of ``Radio``; the band is 80 MHz at 5.775 GHz unless they say otherwise.

    >>> planted().projections.shape
    (1, 500, 12)
    """
    receiver = Radio(**{"subcarriers": 242, "carrier_hz": 5.775e9, **radio})
    rng = np.random.default_rng(seed)
    if velocity is None:
        seconds = np.arange(round(5 * receiver.rate_hz))[:, None] / receiver.rate_hz
        velocity = 0.7 * np.sin(2 * np.pi * (seconds * (0.23, 0.37, 0.53) + rng.random(3)))
    sent = real_array(velocity, "velocity", ("time", "xyz"), np.float64)
    if sent.shape[1:] != (3,):
        raise DorfError(f"velocity must be shaped (time, 3), got shape {sent.shape}")

    times = receiver.clock(len(sent), check_int(links, "links", 1, MAX_ANTENNAS), rng)
    ticks = np.arange(len(sent)) / receiver.rate_hz
    travelled = (np.cumsum(sent, axis=0) - (sent + sent[0]) / 2) / receiver.rate_hz
    seen, moved = (np.stack([np.interp(times, ticks, axis) for axis in rows.T]) for rows in (sent, travelled))

    directions = rng.standard_normal((links, len(bins), 3))
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    gains = (strength * rng.uniform(0.7, 1.3, (links, len(bins), 1))).astype(np.float32)
    turns = rng.random(gains.shape) + directions @ moved * receiver.carrier_hz / LIGHT_M_S
    delays = phasor(-np.outer(receiver.offsets_hz, bins) / bandwidth_hz(receiver.tones))
    channel = (phasor(rng.random((links, 1, 1))) + delays @ (gains * phasor(turns)))[:, None]
    receiver.add_faults(channel, 1.0, rng)
    return Planted(receiver.capture(channel, times), seen.T, directions, np.asarray(bins, np.intp))

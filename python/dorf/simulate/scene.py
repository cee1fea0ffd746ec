"""A room and the waves in it.

The channel is a sum over paths, H(f) = sum of gain x exp(-j 2 pi f length / c). An antenna reaches a point
directly, off each wall, and off each scatterer; gains fall as 1 / distance.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import check_int, real_array
from dorf.errors import DorfError
from dorf.simulate.radio import Radio, phasor
from dorf.tones import LIGHT_M_S

MAX_ANTENNAS = 64
_NEAREST_M = 0.1
_SERIES_ERROR = 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """Antennas and still objects. Positions are rows of (x, y, z) in metres, with z up."""

    transmitters: ArrayLike
    receivers: ArrayLike
    room: tuple[float, float, float] | None = None
    """The size of a box with a corner at the origin, whose six sides reflect; ``None`` is free space."""
    reflection: float = 0.4
    """The share of a wave's amplitude that a wall sends back."""
    scatterers: ArrayLike = field(default_factory=lambda: np.empty((0, 3)))
    scatterer_area_m2: float = 0.5
    """Radar cross-section of each scatterer."""

    def __post_init__(self) -> None:
        for name in ("transmitters", "receivers"):
            if real_array(getattr(self, name), name, ("xyz",)).shape[-1] != 3:
                raise DorfError(f"{name} must be rows of (x, y, z), got {getattr(self, name)!r}")

    @classmethod
    def office(cls, links: int | tuple[int, int] = 3, seed: int = 0) -> Self:
        """A 6 x 5.6 m room with four pieces of furniture, placed by ``seed``.

        ``links`` is the number of receive antennas, or the pair (receive, transmit).
        """
        receivers, transmitters = links if isinstance(links, tuple) else (links, 1)
        room = (6.0, 5.6, 2.8)

        def row(centre: tuple[float, float, float], count: int) -> NDArray[np.float64]:
            steps = np.arange(check_int(count, "links", 1, MAX_ANTENNAS)) - (count - 1) / 2
            return centre + np.outer(steps, (0.06, 0.01, 0.0)) * min(1, 8 / count)

        furniture = np.random.default_rng(seed).uniform((0.2, 0.2, 0.4), (1.2, 5.4, 1.8), (4, 3))
        furniture[::2, 0] = room[0] - furniture[::2, 0]
        return cls(
            transmitters=row((1.6, 3.1, 0.8), transmitters),
            receivers=row((3.5, 4.0, 1.0), receivers),
            room=room,
            scatterers=furniture,
        )

    @property
    def tx(self) -> NDArray[np.float64]:
        return _rows(self.transmitters)

    @property
    def rx(self) -> NDArray[np.float64]:
        return _rows(self.receivers)

    def static_paths(self, radio: Radio) -> NDArray[np.complex64]:
        """The channel of each path that touches nothing moving, shaped (rx, tx, tone, path)."""
        gains, lengths = (part.transpose(2, 0, 1) for part in self._legs(self.tx, self.rx))
        frequencies = radio.carrier_hz + radio.offsets_hz
        return gains[:, :, None] * phasor(-frequencies[:, None] * lengths[:, :, None] / LIGHT_M_S)

    def echo(self, positions: NDArray[np.float64], area_m2: float, radio: Radio) -> NDArray[np.complex64]:
        """The (rx, tx, tone, time) channel by way of a reflector at (time, 3) ``positions``.

        Every way there combines with every way on, so the sum over paths is the product of two short sums.
        """
        gains, lengths = self._legs(np.concatenate([self.tx, self.rx]), positions)
        gains[: len(self.tx)] *= _strength(area_m2)
        there, on = np.split(_sum_paths(gains, lengths, radio), [len(self.tx)])
        return on[:, None] * there

    def path_length(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        """The length of the shortest path by way of (time, 3) ``positions``, shaped (link, time)."""
        lengths = _distances(self.rx, positions)[:, None] + _distances(self.tx, positions)
        return lengths.reshape(-1, len(positions))

    def _legs(
        self, antennas: NDArray[np.float64], points: NDArray[np.float64]
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Gain and length of each way from each antenna to each point, shaped (antenna, leg, point)."""
        origins = [antennas]
        for axis, size in enumerate(self.room or ()):
            for wall in (0, size):
                origins.append(antennas.copy())
                origins[-1][:, axis] = 2 * wall - antennas[:, axis]
        mirrored = _distances(np.stack(origins, axis=1), points)
        walls = np.r_[1, np.full(len(origins) - 1, -self.reflection)][:, None]

        scatterers = _rows(self.scatterers)
        first, second = _distances(antennas, scatterers)[..., None], _distances(scatterers, points)
        gains = np.concatenate([walls / mirrored, _strength(self.scatterer_area_m2) / first / second], axis=1)
        return gains.astype(np.float32), np.concatenate([mirrored, first + second], axis=1)


def _rows(points: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(points, np.float64).reshape(-1, 3)


def _strength(area_m2: float) -> float:
    return math.sqrt(area_m2 / (4 * math.pi))


def _distances(origins: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    squares = (origins**2).sum(-1)[..., None] - 2 * origins @ points.T + (points**2).sum(-1)
    return np.sqrt(np.maximum(squares, _NEAREST_M**2))


def _sum_paths(
    gains: NDArray[np.float32], lengths: NDArray[np.float64], radio: Radio
) -> NDArray[np.complex64]:
    """Sum (antenna, path, time) paths into an (antenna, tone, time) channel.

    A path's change of length turns the carrier by many turns, but the tones against each other only slightly.
    A short Taylor series in that change therefore splits tone from time, and leaves one matrix product.
    """
    middle = (lengths.max(-1, keepdims=True) + lengths.min(-1, keepdims=True)) / 2
    widest_hz = np.abs(radio.offsets_hz).max()
    edge_angles = (2 * np.pi * widest_hz / LIGHT_M_S * (lengths - middle)).astype(np.float32)
    reach = float(np.abs(edge_angles).max())
    if reach > 1:
        halves = zip(np.array_split(gains, 2, -1), np.array_split(lengths, 2, -1), strict=True)
        return np.concatenate([_sum_paths(*half, radio) for half in halves], axis=-1)

    over_time = [gains * phasor(-radio.carrier_hz / LIGHT_M_S * lengths)]
    over_tones = [phasor(-radio.offsets_hz / LIGHT_M_S * middle)]
    while reach ** len(over_time) / math.factorial(len(over_time)) > _SERIES_ERROR:
        step = (-1j * radio.offsets_hz / widest_hz / len(over_time)).astype(np.complex64)
        over_tones.append(over_tones[-1] * step)
        over_time.append(over_time[-1] * edge_angles)
    return np.concatenate(over_tones, axis=1).transpose(0, 2, 1) @ np.concatenate(over_time, axis=1)

"""Joining pre-cut trials into one recording, with no step where two of them meet."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dorf import fast
from dorf.capture import Capture, Recording
from dorf.datasets.marks import Span

_MOST_CUT = 0.1
"""Up to this share is cut from each end of a trial, so that the actions come to no beat."""
_SEAM_S = 0.15
"""The channel on each side of a seam is the mean of this long, and of at least three frames."""
_RETURN_S = 20.0
"""The joined channel drifts back to the first trial's this slowly, so that no meter takes it for motion."""


def joined(recordings: Sequence[Recording]) -> tuple[Recording, list[Span]]:
    """The recordings one after another, and the time that each takes in the result."""
    lengths = np.array([min(np.ptp(np.asarray(each.times)) for each in trial) for trial in recordings])
    shares = np.random.default_rng(round(1000 * lengths.sum())).uniform(0, _MOST_CUT, (len(lengths), 2))
    cuts = np.c_[shares[:, 0], 1 - shares[:, 1]] * lengths[:, None]
    recording = tuple(_join(captures, cuts.tolist()) for captures in zip(*recordings, strict=True))
    return recording, list(pairwise(np.cumsum([0, *np.diff(cuts).ravel()]).tolist()))


def _join(captures: Sequence[Capture], cuts: Sequence[Span]) -> Capture:
    """Two trials never have the same static channel, so each adds only its own change to one room's."""
    parts = [fast.clean(capture) for capture in captures]
    pieces, clocks, elapsed_s = [], [], 0.0
    room = reached = None
    for part, (start_s, end_s) in zip(parts, cuts, strict=True):
        assert part.times is not None and part.gain is not None
        kept = slice(*part.times.searchsorted([start_s, end_s]))
        times, csi, gain = part.times[kept] - start_s, part.csi[..., kept], part.gain[:, None, kept]
        if not len(times):  # This receiver had stopped.
            elapsed_s += end_s - start_s
            continue
        seam = max(3, int(times.searchsorted(_SEAM_S)))
        csi = csi / (np.abs(csi).max() + 1e-30)  # Or the squares of huge values would overflow.
        csi /= np.linalg.norm(csi[..., :seam].mean(axis=2), axis=1)[:, None, None] + 1e-6
        static = csi[..., :seam].mean(axis=2, keepdims=True)
        if room is None or reached is None:
            room = reached = static
        # Turned to the room's phase, the change moves the amplitudes as it did in its own trial.
        csi = (csi - static) * np.exp(1j * (np.angle(room) - np.angle(static)))
        csi += room + (reached - room) * np.exp(-times / _RETURN_S, dtype=np.float32)
        reached = csi[..., -seam:].mean(axis=2, keepdims=True)
        csi *= gain / (np.median(gain, axis=2, keepdims=True) + 1e-30)
        pieces.append(csi if part.info.has_phase else np.abs(csi))
        clocks.append(times + elapsed_s)
        elapsed_s += end_s - start_s
    csi = np.concatenate(pieces, axis=2, dtype=np.complex64)
    return Capture.unchecked(csi, np.concatenate(clocks), parts[0].info)

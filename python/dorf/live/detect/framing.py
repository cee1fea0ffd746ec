"""Making an action from a stream look like the trials that a model was trained on."""

import numpy as np
from numpy.typing import NDArray

from dorf.capture import Capture

_CLEAR_OF_MOTION_S = 0.1
_LEAST_FRAMES = 3


def framed(capture: Capture, start_s: float, end_s: float, duration_s: float, lead_s: float) -> Capture:
    """``capture`` drawn out to ``duration_s``, by playing the stillness around its action back and forth.

    The stillness that follows an action has not come yet when its result is due. As far as there is room,
    the action comes to start ``lead_s`` into the result.
    """
    times = np.asarray(capture.times)
    step_s = float(np.ptp(times)) / max(len(times) - 1, 1) or np.inf
    first, last = times.searchsorted([start_s - _CLEAR_OF_MOTION_S, end_s + _CLEAR_OF_MOTION_S]).tolist()
    missing = max(round((duration_s - np.ptp(times)) / step_s), 0)
    lead = _bounces(first, min(round((lead_s - (start_s - times[0])) / step_s), missing))
    tail = _bounces(len(times) - last, missing - len(lead))
    frames = np.concatenate([lead[::-1], np.arange(len(times)), len(times) - 1 - tail])
    before, after = step_s * np.arange(-len(lead), 0), step_s * np.arange(1, len(tail) + 1)
    clock = np.concatenate([times[0] + before, times, times[-1] + after])
    return Capture.unchecked(capture.csi.take(frames, axis=-1), clock - clock[0], capture.info)


def _bounces(still: int, count: int) -> NDArray[np.int_]:
    """``count`` steps to and fro over ``still`` frames, of which the outermost is 0."""
    if still < _LEAST_FRAMES or count <= 0:
        return np.empty(0, int)
    return still - 1 - np.abs(np.arange(1, count + 1) % (2 * still - 2) - (still - 1))

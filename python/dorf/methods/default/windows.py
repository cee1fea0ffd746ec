"""A ridge regression on the windows of a stream, which says whether an action ends there, and which.

A row holds the features of all windows that end at one time. Its targets are the action's one-hot label, and
last the end score, which is 1 just after an action and 0 between and astride actions.

Its class scores w are combined with the scores t that the classifier of trials gives the long window, and
with that window's familiarity f as each class:

    p = softmax(_INVERSE_TEMPERATURE * (w + t) / 2)
    score = sigmoid(_BIAS + _WEIGHTS . (w, t, end score, log p, log f, min(log(f / strange), 0)))

The last term rejects a window that hardly any known trial resembles, however well it scores otherwise. A
window is cut more tightly than a trial, so ``strange`` is lowered until the training's own windows pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dorf._util.types import Floats
from dorf.methods.base import WindowScores
from dorf.methods.default.ensemble import factors_of
from dorf.methods.linear import softmax
from dorf.methods.ridge import Blocks, Bytes

# benches/streams.py set these numbers.
_PENALTY = 0.5
"""Neighbouring windows are alike, so it is higher than that for trials."""
_INVERSE_TEMPERATURE = 12.0
_WEIGHTS, _BIAS = np.array([3.0, 2.0, 6.0, 0.6, 0.25, 1.0]), -6.0
_STRANGE, _LEAST_FAMILIARITY = 0.005, 1e-5
_OWN_STRANGE_SHARE = 0.1
"""At most this share of the training's own actions is less familiar than ``strange``."""
AT_END, SAMPLED_ACTIONS = 0.8, 40
"""It is measured on about so many windows, whose target for the end score is higher than this."""


@dataclass(frozen=True, eq=False)
class WindowRidge:
    mean: Bytes
    weights: Floats
    """Shaped (target, feature)."""
    offsets: Floats
    strange: Floats

    @classmethod
    def fit(cls, rows: Bytes, targets: Floats, mix: Floats, familiarities: Sequence[float]) -> "WindowRidge":
        """``rows`` are shaped (row, window, family, feature), and ``mix`` weighs the families.

        ``familiarities`` are those of some windows that hold a whole action, each as its own class.
        """
        blocks, offsets = Blocks.of(rows.reshape(len(rows), -1, rows.shape[-1])), targets.mean(axis=0)
        factors = factors_of(blocks, np.tile(mix, (1, rows.shape[1])))
        weights = blocks.weights(factors, np.ones(1, np.float32), targets - offsets, _PENALTY)
        strange = np.clip(np.quantile(familiarities or 1, _OWN_STRANGE_SHARE), _LEAST_FAMILIARITY, _STRANGE)
        return cls(
            blocks.mean.ravel(), weights.reshape(-1, len(offsets)).T.copy(), offsets, np.asarray(strange)
        )

    def scores(self, row: Bytes) -> tuple[Floats, float]:
        """Each class's score, and the end score."""
        scores = self.weights @ np.subtract(row.ravel(), self.mean, dtype=np.float32) + self.offsets
        return scores[:-1], float(np.clip(scores[-1], 0, 1))


def combined(
    window_scores: Floats, trial_scores: Floats, end: float, familiarity: Floats | None, strange: Floats
) -> WindowScores:
    """The formula above."""
    probabilities = softmax(_INVERSE_TEMPERATURE * (window_scores + trial_scores).astype(np.float64) / 2)
    known = np.ones_like(probabilities) if familiarity is None else familiarity.clip(_LEAST_FAMILIARITY)
    terms = [window_scores, trial_scores, np.full_like(known, end), np.log(probabilities), np.log(known)]
    terms.append(np.log(np.minimum(known / strange, 1)))
    return WindowScores(end, probabilities, 1 / (1 + np.exp(-_BIAS - _WEIGHTS @ terms)), known)

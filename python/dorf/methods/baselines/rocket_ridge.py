"""The classifier that AMAP, CMAP and the CSI ratio model share: MiniRocket features into ridge."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats
from dorf.methods.base import Method
from dorf.methods.baselines.layout import Layout
from dorf.methods.baselines.minirocket import FEATURES, MiniRocket
from dorf.methods.baselines.series import Series
from dorf.methods.linear import Ridge


@dataclass
class RocketRidge(Method):
    """Classifies what ``layout.merge`` gives. The links fall into units, each with features of its own."""

    reconstruction = True
    parallel_folds = True
    voting: ClassVar[bool] = False
    """Whether each unit has a classifier and a vote, in place of one classifier on all features."""

    def units(self, layout: Layout) -> list[NDArray[np.intp]]:
        """The links of each unit."""
        return [np.arange(len(layout.links))]

    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        self._layout = layout = Layout.typical(features)
        channels = np.arange(len(layout.links) * layout.tones).reshape(-1, layout.tones)
        units = [channels[links].ravel() for links in self.units(layout)]
        trials = Mapped(self._channels, features)
        self._rocket = MiniRocket.fit(trials, length=layout.frames, units=units, seed=self.seed)
        # The features depend on the fold, so the cache cannot hold them; for a large set, nor can memory.
        with tempfile.TemporaryFile() as file:
            rows = np.memmap(file, np.float32, "w+", shape=(len(features), len(units) * FEATURES))
            for row, series in zip(rows, trials, strict=True):
                row[:] = self._rocket.transform(series)
            parts = np.split(np.asarray(rows), len(units) if self.voting else 1, axis=1)
            self._ridges = [Ridge.fit(part, labels) for part in parts]

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return np.array([self._probabilities(trial) for trial in features])

    def state(self) -> Arrays:
        state = {**self._layout.state(), **self._rocket.state(), "voters": np.asarray(len(self._ridges))}
        for unit, ridge in enumerate(self._ridges):
            state |= ridge.state(f"ridge{unit}.")
        return state

    def restore(self, state: Arrays) -> None:
        self._layout, self._rocket = Layout.restore(state), MiniRocket.restore(state)
        self._ridges = [Ridge.restore(state, f"ridge{unit}.") for unit in range(int(state["voters"]))]

    def _channels(self, trial: Arrays) -> Series:
        series = self._layout.conform(trial)
        return series.reshape(-1, series.shape[-1])

    def _probabilities(self, trial: Arrays) -> Floats:
        parts = self._rocket.transform(self._channels(trial)).reshape(len(self._ridges), 1, -1)
        opinions = np.concatenate([r.predict_proba(p) for r, p in zip(self._ridges, parts, strict=True)])
        return vote(opinions) if self.voting else opinions[0]


def vote(opinions: Floats) -> Floats:
    """Shares of the vote, from (voter, class) probabilities. Their mean is a vote that breaks ties."""
    votes = np.bincount(opinions.argmax(axis=1), minlength=opinions.shape[1])
    shares: Floats = (votes + opinions.mean(axis=0)) / (len(opinions) + 1)
    return shares

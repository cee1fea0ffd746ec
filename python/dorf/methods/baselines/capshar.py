"""CapsHAR: a capsule network on the CSI magnitudes of all links, as one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dorf._util.checks import check_int
from dorf._util.extras import require_torch
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats
from dorf.capture import Recording
from dorf.methods.base import Method
from dorf.methods.baselines.amplitude import magnitudes
from dorf.methods.baselines.layout import Layout
from dorf.methods.baselines.series import Series, resize, standard_scores

# The image stays between what three unpadded convolutions need and about the largest that was published.
_FRAMES = (160, 500)
_COLUMNS = (72, 1024)


@dataclass
class CapsHar(Method):
    """The published network and schedule. It is by far the slowest method without a GPU."""

    name = "capshar"
    reconstruction = True

    epochs: int = 100

    def __post_init__(self) -> None:
        check_int(self.epochs, "epochs", 1, 10**6)
        require_torch(self.name)

    def extract(self, recording: Recording) -> Arrays:
        return magnitudes(recording)

    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        from dorf.nn import capsules, train

        typical = Layout.typical(features)
        links = len(typical.links)
        tones = np.clip(typical.tones, -(-_COLUMNS[0] // links), max(2, _COLUMNS[1] // links))
        self._layout = replace(typical, tones=int(tones), frames=int(np.clip(typical.frames, *_FRAMES)))
        shape = self._layout.frames, links * self._layout.tones
        self._classifier = train(
            lambda: capsules.CapsNet(*shape, int(labels.max()) + 1),
            Mapped(self._image, features),
            labels,
            capsules.published_recipe(shape[1], self.epochs),
            seed=self.seed,
        )

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return self._classifier.predict_proba(Mapped(self._image, features))

    def state(self) -> Arrays:
        return {**self._layout.state(), **self._classifier.state()}

    def restore(self, state: Arrays) -> None:
        from dorf.nn import capsules, restore

        self._layout = layout = Layout.restore(state)
        sizes = layout.frames, len(layout.links) * layout.tones, state["priors"].shape[1]
        self._classifier = restore(lambda: capsules.CapsNet(*sizes), state)

    def _image(self, trial: Arrays) -> Series:
        """Shaped (time, link and tone). The network takes one size, so time is stretched to fit."""
        series = standard_scores(resize(self._layout.conform(trial), self._layout.frames))
        return np.ascontiguousarray(series.reshape(-1, self._layout.frames).T)

"""The DoRF paper's own method, and MORIC (arXiv 2506.12997), which it extends with the field."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._util.checks import check_int, one_of
from dorf._util.extras import require_torch
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats
from dorf.capture import Capture, Recording
from dorf.errors import DorfError
from dorf.fast.sphere import checked_grid
from dorf.methods.base import Method
from dorf.methods.baselines.projections import BY_DEPARTURES, DEPARTURES, FrontEnd
from dorf.methods.baselines.series import Series
from dorf.methods.linear import Ridge

if TYPE_CHECKING:
    from dorf.nn import MoricClassifier


@dataclass
class _MoricClassified(Method):
    """ROCKET features of each projection of all links and receivers, into the MORIC network."""

    parallel_folds = True
    former_settings: ClassVar[Mapping[str, Any]] = {"departures": 0}

    kernels: int = 1000
    heads_first: bool = False
    """Run the heads on every projection and pool afterwards. It costs hundreds of times more."""
    epochs: int = 2500
    patience: int = 200
    departures: int = len(BY_DEPARTURES) - 1
    """How many of the front end's departures from the paper to make. 0 is the literal reading."""
    classifier: str = "moric"
    """``ridge`` puts ridge regression in place of the paper's network, and needs no PyTorch."""

    def __post_init__(self) -> None:
        for setting in ("kernels", "epochs", "patience"):
            check_int(getattr(self, setting), setting, 1, 100_000)
        check_int(self.departures, "departures", 0, len(BY_DEPARTURES) - 1)
        if one_of(self.classifier, "classifier", ("moric", "ridge")) == "moric":
            require_torch(self.name)
        elif self.heads_first:
            raise DorfError("heads_first is a setting of the MORIC network, which classifier=ridge replaces")

    @abstractmethod
    def series(self, front_end: FrontEnd, capture: Capture) -> Series:
        """What the projections are made of, with time as the last axis."""

    @abstractmethod
    def projection_features(self, series: Series, kernels: int) -> Series:
        """Shaped (projection, feature). Unless the heads come first, rows may be pooled already."""

    @property
    def provenance(self) -> str | None:
        sentences = []
        if self.departures:
            sentences.append(
                f"{self.name} with departures={self.departures} departs from its paper: "
                f"{'; '.join(DEPARTURES[: self.departures])}. "
                f"{self.name}:departures=0 is the literal reading."
            )
        if self.classifier == "ridge":
            sentences.append("With classifier=ridge, ridge regression replaces the paper's MORIC network.")
        return " ".join(sentences) or None

    def extract(self, recording: Recording) -> Arrays:
        rows = np.concatenate([self._receiver_features(capture) for capture in recording])
        return {"features": rows.astype(np.float16) if self.heads_first else rows.max(axis=0)}

    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        if self.classifier == "ridge":
            self._classifier: Ridge | MoricClassifier = Ridge.fit(_rows(features), labels)
            return
        from dorf import nn

        self._classifier = nn.MoricClassifier.fit(
            _rows(features),
            labels,
            seed=self.seed,
            heads_first=self.heads_first,
            epochs=self.epochs,
            patience=self.patience,
        )

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return self._classifier.predict_proba(_rows(features))

    def state(self) -> Arrays:
        return self._classifier.state()

    def restore(self, state: Arrays) -> None:
        if self.classifier == "ridge":
            self._classifier = Ridge.restore(state)
            return
        from dorf import nn

        self._classifier = nn.MoricClassifier.restore(state)

    def _receiver_features(self, capture: Capture) -> Series:
        front_end = BY_DEPARTURES[self.departures]
        windows = front_end.windows(self.series(front_end, capture))
        kernels = math.ceil(self.kernels / len(windows))  # So that the network's input keeps its size.
        return np.hstack([self.projection_features(window, kernels) for window in windows])


@dataclass
class DorfPaper(_MoricClassified):
    """A velocity for each link by Algorithm 1, its field on the sphere, and the MORIC network."""

    name = "dorf-paper"

    grid: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_grid(self.grid)

    def series(self, front_end: FrontEnd, capture: Capture) -> Series:
        return front_end.velocity(capture)

    def projection_features(self, series: Series, kernels: int) -> Series:
        velocity = series.swapaxes(1, 2)
        if not self.heads_first:
            return fast.field_features(velocity, kernels=kernels, grid=self.grid, seed=self.seed)[None]
        field = np.moveaxis(fast.project_sphere(velocity, grid=self.grid), 1, -1)
        return fast.series_features(field.reshape(-1, field.shape[-1]), kernels, seed=self.seed)


@dataclass
class MoricMethod(_MoricClassified):
    """The delay bins' projections, straight into the network."""

    name = "moric"
    reconstruction = True

    def series(self, front_end: FrontEnd, capture: Capture) -> Series:
        return front_end.projections(capture)

    def projection_features(self, series: Series, kernels: int) -> Series:
        return fast.series_features(series, kernels, seed=self.seed)


def _rows(features: Sequence[Arrays]) -> Sequence[Floats]:
    return Mapped(lambda trial: trial["features"], features)

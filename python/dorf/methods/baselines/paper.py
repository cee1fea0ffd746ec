"""The DoRF paper's own method, and MORIC (arXiv 2506.12997), which it extends with the field."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf import fast
from dorf._util.checks import check_int
from dorf._util.extras import require_torch
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats
from dorf.capture import Capture, Recording
from dorf.fast.sphere import checked_grid
from dorf.methods.base import Method
from dorf.methods.baselines.series import (
    PAPER_RATE_HZ,
    Series,
    hampel,
    phase_about_mean,
    rate_of,
    retime,
    standard_scores,
)

_WINDOW_S = 0.32
_GATE_DB = 2.0


@dataclass
class _MoricClassified(Method):
    """ROCKET features of each projection of all links and receivers, into the MORIC network."""

    parallel_folds = True

    kernels: int = 1000
    heads_first: bool = False
    """Run the heads on every projection and pool afterwards. It costs hundreds of times more."""
    epochs: int = 2500
    patience: int = 200

    def __post_init__(self) -> None:
        for setting in ("kernels", "epochs", "patience"):
            check_int(getattr(self, setting), setting, 1, 100_000)
        require_torch(self.name)

    @abstractmethod
    def projection_features(self, capture: Capture, kernels: fast.Kernels) -> Series:
        """Shaped (projection, feature). Unless the heads come first, rows may be pooled already."""

    def extract(self, recording: Recording) -> Arrays:
        kernels = fast.Kernels.draw(self.kernels, seed=self.seed)
        rows = np.concatenate([self.projection_features(capture, kernels) for capture in recording])
        return {"features": rows.astype(np.float16) if self.heads_first else rows.max(axis=0)}

    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        from dorf.nn import MoricClassifier

        self._classifier = MoricClassifier.fit(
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
        from dorf.nn import MoricClassifier

        self._classifier = MoricClassifier.restore(state)


@dataclass
class DorfPaper(_MoricClassified):
    """The paper as written: the ``paper`` preset, one field for each link, and the MORIC network."""

    name = "dorf-paper"

    grid: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_grid(self.grid)

    def projection_features(self, capture: Capture, kernels: fast.Kernels) -> Series:
        motion = fast.extract_dorf(capture, preset="paper")
        axes = retime(motion.velocity.swapaxes(1, 2), motion.rate_hz or PAPER_RATE_HZ, PAPER_RATE_HZ)
        # The kernels' biases suit unit variance. One factor for all three axes keeps the motion's shape.
        axes = axes - axes.mean(axis=-1, keepdims=True)
        velocity = standard_scores(axes.reshape(len(axes), -1)).reshape(axes.shape).swapaxes(1, 2)
        if not self.heads_first:
            return fast.field_features(velocity, kernels=kernels, grid=self.grid)[None]
        projections = np.moveaxis(fast.project_sphere(velocity, grid=self.grid), 1, -1)
        return fast.series_features(projections.reshape(-1, projections.shape[-1]), kernels)


@dataclass
class MoricMethod(_MoricClassified):
    """The Doppler projections of all delay bins, straight into the network."""

    name = "moric"
    reconstruction = True

    def projection_features(self, capture: Capture, kernels: fast.Kernels) -> Series:
        fast.check_clock(capture, window_s=_WINDOW_S)
        cleaned = fast.clean(capture, preset="paper")
        rate_hz = rate_of(cleaned)
        profile = fast.delay_profile(_without_phase_spikes(cleaned.csi))
        peaks = fast.doppler_peaks(profile, rate_hz=rate_hz, window_s=_WINDOW_S).swapaxes(1, 2)
        projections = retime(peaks.reshape(-1, peaks.shape[-1]), rate_hz, PAPER_RATE_HZ)
        return fast.series_features(standard_scores(projections[noise_gate(projections)]), kernels)


def noise_gate(projections: Series) -> NDArray[np.bool_]:
    """Which (projection, time) rows vary over 2 dB more in the middle than in the first and last tenth.

    The best one always passes.
    """
    edge = max(1, projections.shape[1] // 10)
    noise = np.hstack([projections[:, :edge], projections[:, -edge:]]).var(axis=1)
    ratio = projections[:, edge:-edge].var(axis=1) / (noise + 1e-20)
    passed: NDArray[np.bool_] = ratio > 10 ** (_GATE_DB / 10)
    passed[ratio.argmax()] = True
    return passed


def _without_phase_spikes(csi: NDArray[np.complex64]) -> NDArray[np.complex64]:
    phase = phase_about_mean(csi)
    correction = hampel(phase) - phase
    spikes = correction != 0
    mended = csi.copy()
    mended[spikes] *= np.exp(1j * correction[spikes])
    return mended


def _rows(features: Sequence[Arrays]) -> Sequence[Floats]:
    return Mapped(lambda trial: trial["features"], features)

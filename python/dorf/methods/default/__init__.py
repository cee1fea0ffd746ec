"""The default method. docs/default-method.md describes it."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np

from dorf import fast
from dorf._util import blas
from dorf._util.checks import check_int, one_of
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats, Indices
from dorf.capture import Recording
from dorf.methods.base import Method, WindowScores
from dorf.methods.default import ensemble, storage
from dorf.methods.default.cross_validation import InnerFolds
from dorf.methods.default.kernels import (
    FAMILIES,
    LEVEL,
    LOG_SPECTROGRAM,
    MOTION,
    PLACE,
    KernelBank,
    draw_kernels,
)
from dorf.methods.default.personal import Personal, Trials
from dorf.methods.default.windows import AT_END, SAMPLED_ACTIONS, WindowRidge, combined

FEATURES_VERSION = 2

_MIXES = (
    {"field": 1.0, "doppler": 1.0},
    {"energy": 1.0, "strength": 1.0},
    {LOG_SPECTROGRAM: 1.0},
    {LEVEL: 1.0},
    dict.fromkeys(MOTION, 1.0) | {LOG_SPECTROGRAM: 3.0} | dict.fromkeys(PLACE, 1.8) | {LEVEL: 1.0},
)
"""Each regression's weight on each family. The ``PLACE`` families mislead alone, so only the last has any."""
_BATCH = 256
_NO_NETWORKS = (
    "network=True has no effect, since the default method no longer trains networks. "
    "For a network on the spectrogram, use the method cnn:input=spectrogram."
)


@dataclass
class Dorf(Method):
    """Ridge regressions on the features of random convolutional kernels."""

    name = "dorf"
    parallel_folds = True
    most_augmented_trials = ensemble.MOST_AUGMENTED_ROWS // 2
    former_settings: ClassVar[Mapping[str, Any]] = {"features_version": 1}

    kernels: int = 500
    """Per family."""
    families: str = "+".join(FAMILIES)
    augment: bool = True
    """Whether a copy of each trial trains too: a slower one, or a faster one that is cut to its motion."""
    weigh: bool = True
    """Whether the ridge regressions are weighed on the training people."""
    network: bool = False
    """Whether the features include the spectrogram that the networks of a model from dorf 0.2 read."""
    features_version: int = FEATURES_VERSION
    """In version 1, which models of dorf 0.1 have, a lone antenna keeps its received level."""

    def __post_init__(self) -> None:
        check_int(self.kernels, "kernels", 1, 5000)
        check_int(self.seed, "seed", 0, 2**32 - 1)
        check_int(self.features_version, "features_version", 1, FEATURES_VERSION)
        names = (one_of(name.strip(), "a family", FAMILIES) for name in self.families.split("+"))
        self._families = tuple(dict.fromkeys(names))
        self._stored_kernels: KernelBank | None = None
        self._windows: WindowRidge | None = None
        self._held_out: Floats | None = None
        self._held_out_people = False

    def extract(self, recording: Recording) -> Arrays:
        seed = self.seed if self.augment else None
        found = self._kernels().describe(recording, copy_seed=seed, restore_level=self.features_version == 1)
        return found if self.network else {"features": found["features"]}

    def without_augmentation(self) -> Self:
        plain = copy(self)
        plain.augment = False
        return plain

    def feature_vector(self, features: Arrays) -> Floats:
        return np.asarray(features["features"][0].ravel() / 255, np.float32)

    def fit(self, features: Sequence[Arrays], labels: Indices, groups: Indices) -> None:
        mixes = dict.fromkeys(tuple(mix.get(family, 0.0) for family in self._families) for mix in _MIXES)
        with blas.at_most(fast.threads()):
            fitted, self._held_out = ensemble.fit(
                Mapped(itemgetter("features"), features),
                labels,
                groups,
                np.array([mix for mix in mixes if any(mix)]),
                weigh=self.weigh,
            )
        self._model, self._windows = Personal.of(fitted), None
        self._held_out_people = InnerFolds.of(labels, groups).by_people

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return self.predict_familiar(features)[0]

    def predict_familiar(self, features: Sequence[Arrays]) -> tuple[Floats, Floats | None]:
        batches = (features[start : start + _BATCH] for start in range(0, len(features), _BATCH))
        probabilities, p_values = zip(
            *(self._model.predict(self._trials(each)) for each in batches), strict=True
        )
        return np.concatenate(probabilities), None if p_values[0] is None else np.concatenate(p_values)

    def fit_windows(self, windows: Sequence[Sequence[Arrays]], targets: Floats) -> None:
        rows = np.array([[window["features"][0] for window in item] for item in windows])
        mix = np.array([_MIXES[-1][family] for family in self._families])
        ends = np.flatnonzero(targets[:, -1] > AT_END)
        with blas.at_most(fast.threads()):
            familiarities = [
                float(found[targets[at, :-1].argmax()])
                for at in ends[:: max(1, len(ends) // SAMPLED_ACTIONS)]
                if (found := self._model.evidence(self._trials(windows[at][-1:]))[2]) is not None
            ]
            self._windows = WindowRidge.fit(rows, targets.astype(np.float32), mix, familiarities)

    def score_windows(self, windows: Sequence[Arrays], least_end: float) -> WindowScores:
        assert self._windows
        trials = self._trials(windows)
        window_scores, end = self._windows.scores(trials.rows)
        scores, corrections, familiarity = self._model.evidence(trials[-1:])
        if len(self._model.labels):  # The ridge on windows knows nothing of calibration.
            window_scores = scores
        return combined(
            window_scores + corrections,
            scores + corrections,
            max(end, least_end),
            familiarity,
            self._windows.strange,
        )

    def calibrate(self, features: Sequence[Arrays], labels: Indices) -> None:
        self._model = self._model.calibrated(self._trials(features), labels, self.background)

    def adapt(self, features: Sequence[Arrays]) -> None:
        self._model = self._model.adapted(self._trials(features), self.background)

    def unadapt(self) -> None:
        self._model = self._model.unadapted(self.background)

    @property
    def shares(self) -> dict[str, float]:
        """The weight that training gave each family of kernels, and the networks of a stored model."""
        fitted = self._model.ensemble
        learned = {"network": fitted.networks.weight} if fitted.networks.members else {}
        weights = fitted.family_weights * (1 - sum(learned.values()))
        return dict(zip(self._families, weights.tolist(), strict=True)) | learned

    @property
    def provenance(self) -> str:
        return (
            "dorf is this package's own method, and not that of the DoRF paper (arXiv 2507.12132): it has "
            "further features and another classifier. The nearest to the paper's is dorf-paper."
        )

    @property
    def notes(self) -> list[str]:
        return [_NO_NETWORKS] if self.network else []

    @property
    def held_out_probabilities(self) -> Floats | None:
        return self._held_out

    @property
    def held_out_people(self) -> bool:
        return self._held_out_people

    def state(self) -> Arrays:
        windows = vars(self._windows).items() if self._windows else ()
        named = {f"windows.{name}": part for name, part in windows}
        return {**self._kernels().state(), **storage.state_of(self._model), **named}

    def restore(self, state: Arrays) -> None:
        if "anchors" in state:
            state = {**self._kernels().state(), **storage.from_format_1(state)}
        self._stored_kernels, self._model = KernelBank.restore(state, self._families), storage.restored(state)
        windows = {
            name.removeprefix("windows."): state[name] for name in state if name.startswith("windows.")
        }
        self._windows = WindowRidge(**windows) if windows else None

    def _kernels(self) -> KernelBank:
        return self._stored_kernels or draw_kernels(self._families, self.kernels, self.seed)

    def _trials(self, features: Sequence[Arrays]) -> Trials:
        trials = [{name: copies[0] for name, copies in trial.items()} for trial in features]
        networks = self._model.ensemble.networks
        rows = np.array([trial["features"].ravel() for trial in trials])
        if not networks.members:
            return Trials(rows, np.zeros((len(rows), 0), np.float32))
        return Trials(rows, networks.scores(np.array([trial["log_spectrograms"] for trial in trials])))

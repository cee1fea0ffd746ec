"""Networks on an image of amplitudes or a spectrogram: four standard ones, and a user's own."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dorf._util.checks import check_int, check_positive, one_of
from dorf._util.extras import require_torch
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats, Indices
from dorf.capture import Recording
from dorf.errors import DorfError
from dorf.methods.base import Method
from dorf.methods.baselines.amplitude import magnitudes
from dorf.methods.baselines.layout import Layout
from dorf.methods.baselines.series import Series, resize, standard_scores

if TYPE_CHECKING:
    from torch.nn import Module

    from dorf.nn import Recipe

_BATCH = 32
_EPOCHS, _LEAST_STEPS = 30, 500
_FRAMES = (64, 512)
_MOST_TONES, _LEAST_TONES, _ROWS = 16, 4, 48
"""Neighbouring tones nearly repeat each other, so they are averaged until all links have about 48."""


@dataclass
class NetworkMethod(Method):
    """Subclass it with a ``name`` and a ``network``, to train any PyTorch module on images of one size.

    For a tensor of your own, let ``extract`` give ``{"image": array}``, shaped (channel, row, time).

    >>> from torch import nn
    >>> class Linear(NetworkMethod):
    ...     name = "linear"
    ...     def network(self, shape, classes):
    ...         return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), classes))
    """

    parallel_folds = True
    _has_own_tensor = False
    """Whether ``fit`` got images of an unknown kind. dorf cannot tell which changes keep their class."""

    input: str = "amplitudes"
    """Or ``spectrogram``."""
    steps: int | None = None
    """By default those of 30 epochs, and at least 500."""
    learning_rate: float = 4e-3
    """At its peak."""

    def __post_init__(self) -> None:
        one_of(self.input, "input", ("amplitudes", "spectrogram"))
        check_positive(self.learning_rate, "learning_rate")
        if self.steps is not None:
            check_int(self.steps, "steps", 1, 10**8)
        require_torch(self.name)

    @abstractmethod
    def network(self, shape: tuple[int, int, int], classes: int) -> "Module":
        """A new module from (batch, *shape) to (batch, classes) logits. ``shape`` is (channel, row, time)."""

    def recipe(self, trials: int) -> "Recipe":
        """How to train on this many trials."""
        from dorf.nn import Recipe, augment

        per_epoch = math.ceil(trials / _BATCH)
        steps = self.steps or max(_LEAST_STEPS, _EPOCHS * per_epoch)
        vary = augment.vary_amplitudes if self.input == "amplitudes" else augment.vary_spectrograms
        return Recipe(
            steps=steps,
            batch=_BATCH,
            rate=self.learning_rate,
            schedule="one-cycle",
            weight_decay=0.05,
            patience=math.ceil(
                steps / per_epoch / 2
            ),  # With fewer, training could stop while the learning rate is at its peak.
            augment=None if self._has_own_tensor else vary,
        )

    def extract(self, recording: Recording) -> Arrays:
        from dorf.nn.data import spectrogram_image

        return (
            magnitudes(recording) if self.input == "amplitudes" else {"image": spectrogram_image(recording)}
        )

    def fit(self, features: Sequence[Arrays], labels: Indices, groups: Indices) -> None:
        from dorf.nn import train, validation_trials

        has_amplitudes = {"series", "links", "rate_hz"} <= features[0].keys()
        self._amplitudes = _AmplitudeImages.fit(features) if has_amplitudes else None
        self._has_own_tensor = self.input == "amplitudes" and not has_amplitudes
        # dorf's own images are near 1, so half precision holds them. Other values may overflow it.
        precision = np.float32 if self._has_own_tensor else np.float16
        images = self._stacked([self._image(trial).astype(precision) for trial in features])
        self._sizes = [*images.shape[1:], int(labels.max()) + 1]
        validation = validation_trials(labels, groups, seed=self.seed)
        recipe = self.recipe(len(labels) - len(validation))
        self._classifier = train(self._build, images, labels, recipe, validation=validation, seed=self.seed)

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return self._classifier.predict_proba(Mapped(self._image_as_trained, features))

    def state(self) -> Arrays:
        scaling = self._amplitudes.state() if self._amplitudes else {}
        return {**self._classifier.state(), **scaling, "sizes": np.array(self._sizes)}

    def restore(self, state: Arrays) -> None:
        from dorf.nn import restore

        self._amplitudes = _AmplitudeImages.restore(state) if {"links", "unit"} <= state.keys() else None
        self._sizes = state["sizes"].tolist()
        self._classifier = restore(self._build, state)

    def _build(self) -> "Module":
        channels, rows, frames, classes = self._sizes
        return self.network((channels, rows, frames), classes)

    def _image(self, trial: Arrays) -> Series:
        if self._amplitudes:
            return self._amplitudes.image(trial)
        image = trial.get("image")
        if image is None or image.ndim != 3 or np.iscomplexobj(image):
            given = ", ".join(f"{name}: {array.dtype} {array.shape}" for name, array in trial.items())
            raise DorfError(
                f'extract of the method {self.name} must give {{"image": array}}, with real numbers shaped '
                f"(channel, row, time); it gave {{{given}}}"
            )
        return image

    def _image_as_trained(self, trial: Arrays) -> Series:
        image = self._image(trial)
        self._check_one_shape({image.shape, tuple(self._sizes[:-1])})
        return image

    def _stacked(self, images: list[Series]) -> Series:
        self._check_one_shape({image.shape for image in images})
        return np.array(images)

    def _check_one_shape(self, shapes: set[tuple[int, ...]]) -> None:
        if len(shapes) > 1:
            raise DorfError(
                f"extract of the method {self.name} must give every trial an image of one shape; "
                f"it gave {min(shapes)} and {max(shapes)}"
            )


@dataclass(frozen=True, eq=False)
class _AmplitudeImages:
    layout: Layout
    unit: float = 1.0
    """The spread of the median training trial. One unit for all keeps a hand weaker than a body."""

    @classmethod
    def fit(cls, features: Sequence[Arrays]) -> "_AmplitudeImages":
        typical = Layout.typical(features)
        tones = int(np.clip(_ROWS // len(typical.links), _LEAST_TONES, _MOST_TONES))
        layout = replace(
            typical, tones=min(tones, typical.tones), frames=int(np.clip(typical.frames, *_FRAMES))
        )
        return cls(layout, float(np.median([trial["series"].std() for trial in features])) or 1.0)

    def image(self, trial: Arrays) -> Series:
        """Shaped (link, tone, time), with all links equally strong, and strong ripples compressed."""
        series = resize(self.layout.conform(trial), self.layout.frames)
        levelled = standard_scores(series.reshape(len(series), -1)).reshape(series.shape)
        return np.asarray(np.arcsinh(levelled * series.std() / self.unit))

    def state(self) -> Arrays:
        return {**self.layout.state(), "unit": np.asarray(self.unit)}

    @classmethod
    def restore(cls, state: Arrays) -> "_AmplitudeImages":
        return cls(Layout.restore(state), float(state["unit"]))


@dataclass
class _Standard(NetworkMethod):
    def network(self, shape: tuple[int, int, int], classes: int) -> "Module":
        from dorf.nn.standard import BY_NAME

        return BY_NAME[self.name](shape, classes)


@dataclass
class Cnn(_Standard):
    """A plain convolutional network."""

    name = "cnn"


@dataclass
class ResNet(_Standard):
    """A residual network."""

    name = "resnet"


@dataclass
class Lstm(_Standard):
    """A bidirectional LSTM."""

    name = "lstm"


@dataclass
class Transformer(_Standard):
    """A transformer encoder."""

    name = "transformer"

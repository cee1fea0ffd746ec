"""The MORIC network (arXiv 2506.12997), with the sizes and the training of section 4.2 of the DoRF paper."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dorf._util.types import Arrays, Floats, Indices
from dorf.errors import DorfError
from dorf.nn.classifier import Inputs, TrainedNetwork, restore
from dorf.nn.training import Recipe, train
from dorf.nn.validation import validation_trials


class Moric(nn.Module):
    """Classifies an unordered set of projections from the random-kernel features of each.

    The input is shaped (batch, projection, feature), or (batch, feature) if it is pooled already, as from
    ``dorf.fast.field_features``. The output is the logits, shaped (batch, class). An element-wise max makes
    them independent of the order and the repetition of projections. It comes first, as in the DoRF paper;
    with ``heads_first`` it comes after the heads, which then run once per projection.

    The buffers ``mean`` and ``scale`` standardise the features, and start as the identity.
    """

    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        features: int = 2000,
        classes: int = 4,
        *,
        heads: int = 2,
        hidden: int = 256,
        reduced: int = 128,
        heads_first: bool = False,
    ) -> None:
        super().__init__()
        self.heads_first = heads_first
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.entry = nn.Linear(features, heads * hidden)  # every head's first layer, side by side
        self.heads = nn.ModuleList(nn.Linear(hidden, reduced) for _ in range(heads))
        self.classifier = nn.Sequential(
            nn.Linear(heads * reduced, reduced), nn.ReLU(), nn.Linear(reduced, classes)
        )

    def forward(self, features: Tensor) -> Tensor:
        width = len(self.mean)
        if features.ndim not in (2, 3) or features.shape[-1] != width:
            raise DorfError(
                f"features must be shaped (batch, projection, {width}) or (batch, {width}), "
                f"got {tuple(features.shape)}"
            )
        if features.ndim == 3 and not self.heads_first:
            features = features.amax(dim=1)
        standard = (features - self.mean).mul_(self.scale)
        parts = self.entry(standard).relu().chunk(len(self.heads), dim=-1)
        reduced = torch.cat([head(part) for head, part in zip(self.heads, parts, strict=True)], dim=-1)
        if reduced.ndim == 3:
            reduced = reduced.amax(dim=1)
        logits: Tensor = self.classifier(reduced.relu())
        return logits


@dataclass(frozen=True, eq=False)
class MoricClassifier(TrainedNetwork):
    """A trained MORIC network.

    Each of the ``rows`` is one trial's features: shaped (feature,) if they are pooled, or else
    (projection, feature) with any number of projections.
    """

    network: Moric

    @classmethod
    def fit(
        cls,
        rows: Inputs,
        labels: Indices,
        *,
        seed: int = 0,
        heads_first: bool = False,
        epochs: int = 2500,
        patience: int = 200,
    ) -> "MoricClassifier":
        """Train on four fifths of each class, and keep the weights with the least loss on the rest."""
        recipe = Recipe(
            epochs=epochs, patience=patience, batch=64, rate=1e-4, at_once=1 if heads_first else None
        )
        # Unpooled features are megabytes per trial, so each is read whenever it is used.
        inputs = rows if heads_first else np.array([np.atleast_2d(row).max(axis=0) for row in rows])
        mean, scale = _standardisation(inputs)

        def build() -> Moric:
            network = Moric(len(mean), int(labels.max()) + 1, heads_first=heads_first)
            network.mean.copy_(torch.from_numpy(mean))
            network.scale.copy_(torch.from_numpy(scale))
            return network

        validation = validation_trials(labels, seed=seed)
        return cls(**vars(train(build, inputs, labels, recipe, validation=validation, seed=seed)))

    def state(self) -> Arrays:
        """The arrays for a model file."""
        return {**super().state(), "heads_first": np.asarray(self.network.heads_first)}

    @classmethod
    def restore(cls, state: Arrays) -> "MoricClassifier":
        """The classifier that gave ``state``."""
        sizes, heads_first = (len(state["mean"]), len(state["classifier.2.bias"])), bool(state["heads_first"])
        return cls(**vars(restore(lambda: Moric(*sizes, heads_first=heads_first), state)))


def _standardisation(rows: Inputs) -> tuple[Floats, Floats]:
    """Each feature's mean over all projections, and the factor to unit variance: zero if it is constant."""
    projections = (np.atleast_2d(row).astype(np.float64) for row in rows)
    count, total, squares = np.asarray(sum(np.stack([p**0, p, p**2]).sum(axis=1) for p in projections))
    mean = total / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
    return mean, 1 / np.where(spread > 1e-6 * np.abs(mean) + 1e-20, spread, np.inf)

"""MORIC's training procedure: section 4.2 of the DoRF paper."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dorf._util.checks import check_int
from dorf._util.types import Arrays, Floats
from dorf.methods.linear import Rows, softmax, standardisation
from dorf.nn._shared import best_device, load_weights, weights_of
from dorf.nn.moric import Moric

LEARNING_RATE = 1e-4
WEIGHT_DECAY = 0.01
BATCH = 64
LABEL_SMOOTHING = 0.1
VALIDATION_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class MoricClassifier:
    """A trained MORIC network that takes and gives NumPy arrays.

    Each of the ``rows`` is one trial's features: shaped (feature,) if they are pooled, or else
    (projection, feature) with any number of projections.
    """

    network: Moric
    losses: tuple[float, ...] = ()
    """The validation loss after each epoch."""

    @classmethod
    def fit(
        cls,
        rows: Rows,
        labels: NDArray[np.intp],
        *,
        seed: int = 0,
        heads_first: bool = False,
        epochs: int = 2500,
        patience: int = 200,
    ) -> "MoricClassifier":
        """Train on four fifths of each class, and keep the weights with the least loss on the rest.

        Training ends after ``patience`` epochs without a new least. It runs on the GPU if there is one.
        """
        check_int(epochs, "epochs", 1, 10**6)
        check_int(patience, "patience", 1, 10**6)
        generator = torch.Generator().manual_seed(seed)
        width, classes = np.shape(rows[0])[-1], int(labels.max()) + 1
        network = Moric(width, classes, heads_first=heads_first, generator=generator).to(best_device())
        targets = torch.tensor(labels, dtype=torch.long)
        training, validation = split_trials(targets, generator)
        trainer = _TorchTrainer(network, rows, targets)
        losses: list[float] = []
        best_epoch = 0
        for epoch in range(epochs):
            for batch in training[torch.randperm(len(training), generator=generator)].split(BATCH):
                trainer.step(batch)
            losses.append(sum(map(trainer.summed_loss, validation.split(BATCH))) / len(validation))
            if epoch == 0 or losses[epoch] < losses[best_epoch]:
                best, best_epoch = trainer.weights(), epoch
            elif epoch - best_epoch >= patience:
                break
        load_weights(network, best)
        return cls(network.eval(), tuple(losses))

    @torch.no_grad()
    def predict_proba(self, rows: Rows) -> Floats:
        """Shaped (trial, class)."""
        logits = torch.cat([self.network(_tensor(row, self.network)[None]) for row in rows])
        return softmax(logits.cpu().double().numpy())

    def state(self) -> Arrays:
        """The arrays for a model file."""
        return {**weights_of(self.network), "heads_first": np.asarray(self.network.heads_first)}

    @classmethod
    def restore(cls, state: Arrays) -> "MoricClassifier":
        """The classifier that gave ``state``."""
        width, classes = len(state["mean"]), len(state["classifier.2.bias"])
        network = Moric(width, classes, heads_first=bool(state["heads_first"]), generator=torch.Generator())
        load_weights(network, state)
        return cls(network.to(best_device()).eval())


def split_trials(labels: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Training and validation trials. Every class trains; if none can spare a trial, all serve as both."""
    shuffled = torch.randperm(len(labels), generator=generator)
    held = torch.zeros(len(labels), dtype=torch.bool)
    for label in labels.unique():
        members = shuffled[labels[shuffled] == label]
        held[members[: min(math.ceil(VALIDATION_SHARE * len(members)), len(members) - 1)]] = True
    training, validation = torch.where(~held)[0], torch.where(held)[0]
    return training, validation if len(validation) else training


class _Pooled:
    """One vector per trial: read once, standardised once, and kept on the device."""

    def __init__(self, rows: Rows, network: Moric) -> None:
        pooled = np.empty((len(rows), len(network.mean)), np.float32)
        for trial, row in enumerate(rows):
            pooled[trial] = np.atleast_2d(row).max(axis=0)
        _set_standardisation(network, *standardisation(pooled))
        self.inputs = torch.from_numpy(pooled).to(network.mean.device).sub_(network.mean).mul_(network.scale)

    def pieces(self, batch: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The heads' inputs for ``batch``, in parts that fit in memory, each with its trials."""
        yield self.inputs[batch], batch


class _ProjectionSets:
    """Every projection's features. They are megabytes per trial, so each is read whenever it is used."""

    def __init__(self, rows: Rows, network: Moric) -> None:
        self._rows, self._network = rows, network
        total, squares, count = np.zeros(len(network.mean)), np.zeros(len(network.mean)), 0
        for row in rows:
            projections = np.atleast_2d(row).astype(np.float64)
            total += projections.sum(axis=0)
            squares += np.square(projections).sum(axis=0)
            count += len(projections)
        mean = total / count
        spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
        # Two rows with that mean and spread leave the rule for constant features in one place.
        _set_standardisation(network, *standardisation(np.stack([mean - spread, mean + spread])))

    def pieces(self, batch: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The heads' inputs for ``batch``, in parts that fit in memory, each with its trials."""
        for trial in batch.split(1):
            yield self._network.prepare(_tensor(self._rows[int(trial)], self._network)[None]), trial


class _TorchTrainer:
    """AdamW steps on the mean loss of a batch, on any device and in either order of heads and pooling."""

    def __init__(self, network: Moric, rows: Rows, labels: Tensor) -> None:
        self._network, self._labels = network, labels.to(network.mean.device)
        self._trials = (_ProjectionSets if network.heads_first else _Pooled)(rows, network)
        self._optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)

    def step(self, batch: Tensor) -> None:
        self._network.zero_grad()
        for loss in self._summed_losses(batch):
            (loss / len(batch)).backward()
        self._optimiser.step()

    @torch.no_grad()
    def summed_loss(self, batch: Tensor) -> float:
        return float(sum(self._summed_losses(batch)))

    def weights(self) -> Arrays:
        return weights_of(self._network)

    def _summed_losses(self, batch: Tensor) -> Iterator[Tensor]:
        for inputs, trials in self._trials.pieces(batch):
            logits, labels = self._network.classify(inputs), self._labels[trials]
            yield functional.cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING, reduction="sum")


def _set_standardisation(network: Moric, mean: Floats, scale: Floats) -> None:
    network.mean.copy_(torch.from_numpy(mean))
    network.scale.copy_(torch.from_numpy(scale))


def _tensor(row: Floats, network: Moric) -> Tensor:
    return torch.from_numpy(np.array(row, np.float32)).to(network.mean.device)

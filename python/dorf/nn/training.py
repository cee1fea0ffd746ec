"""The trainer that all networks share."""

import atexit
import gc
import math
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import AdamW, lr_scheduler

from dorf._jobs.local import checkpoint
from dorf._util.checks import check_int, check_positive, one_of
from dorf._util.types import Indices
from dorf.errors import DorfError
from dorf.nn.classifier import Inputs, TrainedNetwork, batch_of
from dorf.nn.device import best_device, cpu_threads, repeatable_convolutions, seeded

_MOST = 10**8


@atexit.register
def _let_triton_unload() -> None:
    """Undo the ``gc.freeze`` by which the command line shortens its exit.

    PyTorch's optimisers import Triton, whose bindings print 30 lines about leaks if they are not collected.
    """
    if "triton" in sys.modules:
        gc.unfreeze()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a network is trained with AdamW."""

    epochs: int = 100
    steps: int | None = None
    """In place of ``epochs``: this many full batches, so the time does not depend on the number of trials."""
    batch: int = 32
    rate: float = 1e-3
    schedule: Literal["constant", "one-cycle"] | Callable[[int], float] = "constant"
    """``one-cycle`` rises to ``rate`` and falls to zero. A function gives each epoch's factor on it."""
    weight_decay: float = 0.01
    label_smoothing: float = 0.1
    patience: int | None = None
    """Training ends after this many epochs without a new least validation loss."""
    augment: Callable[[Tensor], Tensor] | None = None
    """Alters each training batch. Its random numbers from PyTorch follow the seed."""
    loss: Callable[[Any, Tensor, Tensor], Tensor] | None = None
    """In place of cross-entropy: a batch's mean loss from the network, the inputs and the labels."""
    at_once: int | None = None
    """The most trials in one pass through the network. With 1 they may differ in shape."""
    threads: int | None = 1
    """On a CPU; ``None`` is PyTorch's own number. Small networks gain more from folds side by side."""

    def __post_init__(self) -> None:
        for name in ("epochs", "steps", "batch", "patience", "at_once", "threads"):
            if getattr(self, name) is not None:
                check_int(getattr(self, name), name, 1, _MOST)
        check_positive(self.rate, "rate")
        if not callable(self.schedule):
            one_of(self.schedule, "schedule", ("constant", "one-cycle"))


def train(
    build: Callable[[], nn.Module],
    inputs: Inputs,
    labels: Indices,
    recipe: Recipe | None = None,
    *,
    validation: Indices | None = None,
    seed: int = 0,
) -> TrainedNetwork:
    """Train the network that ``build`` makes, on the GPU if there is one. ``labels`` count from 0.

    The trials at the positions ``validation`` do not train, and the weights with the least loss on them are
    kept; without any, the last weights are. On a CPU the ``seed`` decides the result, also while other
    threads train.

    >>> inputs, labels = np.eye(2), np.arange(2)
    >>> classifier = train(lambda: nn.Linear(2, 2), inputs, labels, Recipe(steps=50, rate=0.1))
    >>> classifier.predict_proba(inputs).argmax(axis=1).tolist()
    [0, 1]
    """
    recipe, labels = recipe or Recipe(), np.asarray(labels)
    if len(inputs) != len(labels):
        raise DorfError(f"there are {len(inputs):,} inputs, but {len(labels):,} labels")
    aside = np.zeros(len(labels), bool)
    aside[[] if validation is None else validation] = True
    if aside.all():
        raise DorfError("there is no trial to train on")
    if labels.dtype.kind not in "iu" or labels.min() < 0:
        raise DorfError("labels must be class numbers that count from 0")
    with seeded(seed):
        network = build().to(best_device())
    with cpu_threads(recipe.threads), repeatable_convolutions():
        run = _Run(network, inputs, labels, recipe, np.random.default_rng(seed))
        losses = run.train(np.flatnonzero(~aside), np.flatnonzero(aside))
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise DorfError("training gave weights that are not finite: check the inputs, or lower the rate")
    network.zero_grad()
    return TrainedNetwork(network.eval(), tuple(losses))


@dataclass(frozen=True, eq=False)
class _Run:
    network: nn.Module
    inputs: Inputs
    labels: Indices
    recipe: Recipe
    random: np.random.Generator

    def train(self, training: Indices, validation: Indices) -> list[float]:
        """Leave the network with its best weights, and give each epoch's validation loss."""
        losses: list[float] = []
        best_epoch, best = 0, None
        for epoch in self._epochs(training):
            if len(validation):
                losses.append(self._validation_loss(validation))
                if best is None or losses[epoch] < losses[best_epoch]:
                    best_epoch, best = epoch, deepcopy(self.network.state_dict())
                elif epoch - best_epoch == self.recipe.patience:
                    break
        if best is not None:
            self.network.load_state_dict(best)
        return losses

    def _epochs(self, trials: Indices) -> Iterator[int]:
        """Train on ``trials``, and pause after each epoch with its number."""
        recipe = self.recipe
        per_epoch = math.ceil(len(trials) / recipe.batch)
        steps = recipe.steps or recipe.epochs * per_epoch
        optimiser = AdamW(
            self.network.parameters(), recipe.rate, weight_decay=recipe.weight_decay, fused=True
        )
        schedule = self._schedule(optimiser, steps, per_epoch)
        for epoch, done in enumerate(range(0, steps, per_epoch)):
            self.network.train()
            order = self.random.permutation(trials)
            if recipe.steps:
                order = np.resize(order, min(per_epoch, steps - done) * recipe.batch)
            for batch in _parts(order, recipe.batch):
                checkpoint()
                optimiser.zero_grad()
                for part in _parts(batch, recipe.at_once or recipe.batch):
                    (self._loss(part, recipe.augment) * len(part) / len(batch)).backward()
                optimiser.step()
                schedule.step()
            yield epoch

    @torch.no_grad()
    def _validation_loss(self, trials: Indices) -> float:
        self.network.eval()
        parts = _parts(trials, self.recipe.at_once or self.recipe.batch)
        return sum(float(self._loss(part, None)) * len(part) for part in parts) / len(trials)

    def _loss(self, trials: Indices, augment: Callable[[Tensor], Tensor] | None) -> Tensor:
        inputs = batch_of(self.inputs, trials.tolist(), self.network)
        labels = torch.from_numpy(self.labels[trials]).to(inputs.device, torch.long)
        with seeded(int(self.random.integers(2**32))):
            inputs = augment(inputs) if augment else inputs
            if self.recipe.loss:
                return self.recipe.loss(self.network, inputs, labels)
            logits = self.network(inputs)
        if logits.ndim != 2 or len(logits) != len(labels) or logits.shape[1] <= self.labels[trials].max():
            raise DorfError(
                f"the network must give logits shaped (batch, class) = "
                f"({len(labels)}, {self.labels.max() + 1}), got {tuple(logits.shape)}"
            )
        return functional.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)

    def _schedule(self, optimiser: AdamW, steps: int, per_epoch: int) -> lr_scheduler.LRScheduler:
        factor = self.recipe.schedule
        if factor == "one-cycle":
            return lr_scheduler.OneCycleLR(optimiser, self.recipe.rate, total_steps=steps)
        return lr_scheduler.LambdaLR(
            optimiser, lambda step: factor(step // per_epoch) if callable(factor) else 1.0
        )


def _parts(trials: Indices, size: int) -> list[Indices]:
    return [trials[start : start + size] for start in range(0, len(trials), size)]

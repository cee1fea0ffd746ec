"""A ridge classifier on weighted families of features, which can be adapted to one user."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from dorf._util.types import Arrays, Floats
from dorf.errors import DorfError
from dorf.methods.default import solve
from dorf.methods.default.rehearsal import Numbers, Rehearsal, anchor_averages, likeness
from dorf.methods.default.solve import Bytes
from dorf.methods.linear import fit_sharpness, landmark_trials, softmax

MAX_CALIBRATION = 2000

_ADDED_TARGET = 1.3
_REHEARSED = 800
_MOST_VARIED_ROWS = 12_000


@dataclass(frozen=True, eq=False)
class Classifier:
    """Scores are near 1 for a trial's own class and near 0 for the others."""

    shares: Floats
    """The weight of each family, with sum 1."""
    mean: Floats
    scale: Floats
    weights: Floats
    """Shaped (feature, class)."""
    offsets: Floats
    sharpness: Floats
    """The factor that turns scores into log-probabilities."""
    usual: Floats
    """The median and the spread of the likeness of known gestures by held-out people."""
    anchors: Bytes
    """Means of training trials, and then the user's own trials."""
    own_labels: Numbers
    corrections: Floats
    """What calibration adds to the scores, times the product with each anchor; then a constant row."""

    @classmethod
    def fit(
        cls, trials: Sequence[Bytes], labels: Numbers, groups: Numbers, prior: Floats, *, weigh: bool
    ) -> "Classifier":
        """Each trial is shaped (view, family, feature), with the recording itself as its first view."""
        views, families, width = trials[0].shape
        views = int(np.clip(_MOST_VARIED_ROWS // len(trials), 1, views))
        rows = np.empty((len(trials), views, families, width), np.uint8)
        for row, trial in zip(rows, trials, strict=True):
            row[:] = trial[:views]

        classes = labels.max() + 1
        chosen = landmark_trials(labels, max(_REHEARSED, 2 * classes))
        sample = rows[chosen, 0].swapaxes(0, 1).astype(np.float32, order="C")
        anchors = np.hstack(anchor_averages(labels[chosen], groups[chosen]) @ sample)
        sample -= sample.mean(axis=1, keepdims=True)
        grams = np.array([family @ family.T for family in sample])
        # Shares have one unit, so only families are scaled. The added part is the bytes' rounding.
        variances = np.trace(grams, axis1=1, axis2=2) / len(chosen) + width / 12
        rehearsal = Rehearsal.of(grams / variances[:, None, None], labels[chosen], groups[chosen])
        shares = rehearsal.weigh(prior) if weigh else prior
        sharpness, usual = rehearsal.outcome(shares)

        flat = rows.reshape(len(rows) * views, -1)
        mean = (flat.sum(axis=0, dtype=np.uint32) / len(flat)).astype(np.float32)
        scale = np.sqrt(shares / variances).astype(np.float32).repeat(width)
        targets = np.eye(classes, dtype=np.float32)[labels.repeat(views)]
        offsets = targets.mean(axis=0)
        return cls(
            shares=shares,
            mean=mean,
            scale=scale,
            weights=solve.weights(flat, mean, scale, targets - offsets, solve.PENALTY * views),
            offsets=offsets,
            sharpness=np.asarray(sharpness),
            usual=usual,
            anchors=np.rint(anchors).astype(np.uint8),
            own_labels=labels[:0],
            corrections=np.zeros((len(anchors) + 1, classes), np.float32),
        )

    def judge(self, row: Bytes) -> tuple[Floats, float]:
        """One trial's probabilities, and about what share of known gestures that looks stranger."""
        point = self._standard(row.ravel())
        products = self._anchors @ point
        scores = point @ self.weights + self.offsets + np.append(products, 1) @ self.corrections
        distance = point @ point + np.min(self._anchor_squares - 2 * products)
        familiarity = NormalDist(*self.usual).cdf(likeness(scores[None], distance)[0])
        return softmax(self.sharpness * scores.astype(np.float64)), float(familiarity)

    def calibrated(self, rows: Bytes, labels: Numbers) -> "Classifier":
        """Corrects the scores on the user's trials, these and earlier ones, and not on the other anchors."""
        own_labels = np.concatenate([self.own_labels, labels])
        if len(own_labels) > MAX_CALIBRATION:
            raise DorfError(
                f"a model takes up to {MAX_CALIBRATION:,} calibration trials, got {len(own_labels):,}: "
                f"train on them instead"
            )
        added = max(0, labels.max() + 1 - len(self.offsets))
        weights, offsets = np.pad(self.weights, ((0, 0), (0, added))), np.pad(self.offsets, (0, added))
        anchors = np.concatenate([self.anchors, rows.reshape(len(rows), -1)])
        points, own = self._standard(anchors), np.arange(len(anchors)) >= len(anchors) - len(own_labels)
        # An added class has no training behind it, and would lose every close call.
        targets = np.diag(np.where(offsets > 0, 1, _ADDED_TARGET))[own_labels]
        errors = np.zeros((len(anchors), len(offsets)))
        errors[own] = targets - (points[own] @ weights + offsets)

        # What all of a user's trials share can only be told from a gesture's own traits if all were shown.
        counts = np.bincount(own_labels, minlength=len(offsets))
        shared = own * bool(counts.all())
        inverse = solve.dual(points @ points.T + np.outer(shared, shared), np.eye(len(anchors)))
        corrections = inverse @ errors
        left_out = targets - (corrections / np.diag(inverse)[:, None])[own]
        sharpness = fit_sharpness(left_out, own_labels) if counts.min() > 1 else self.sharpness
        return replace(
            self,
            weights=weights,
            offsets=offsets,
            sharpness=np.asarray(sharpness),
            anchors=anchors,
            own_labels=own_labels,
            corrections=np.vstack([corrections, shared @ corrections]).astype(np.float32),
        )

    def state(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _standard(self, rows: Bytes) -> Floats:
        return np.asarray((rows - self.mean) * self.scale)

    @cached_property
    def _anchors(self) -> Floats:
        return self._standard(self.anchors)

    @cached_property
    def _anchor_squares(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self._anchors, self._anchors))

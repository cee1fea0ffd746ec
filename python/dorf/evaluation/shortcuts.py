"""How well the labels can be told without the motion, on the same folds as the methods."""

from collections.abc import Callable, Iterator

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.evaluation.folds import UNTESTED
from dorf.evaluation.splits import Split
from dorf.evaluation.survey import Properties
from dorf.methods.ridge import primal_weights, solve

_MOST_NEIGHBOURS = 1500
"""More training trials than this are thinned, since the fit on the static channel is cubic in them."""
_MOST_ROWS = 20_000
_BATCH = 2048
_STEPS = 12
_KERNEL_PENALTY = 0.03
_STEP_PENALTY = 1.0
_WORDS = {
    "length": ("frames", "seconds"),
    "rate": ("rate_hz",),
    "gaps": ("lost_s",),
    "antennas": ("links", "antennas", "receivers"),
    "radio": ("tones", "carrier_hz", "has_phase"),
    "noise floor": ("noise_db",),
    "gain": ("gain_db", "rssi_dbm"),
}
_WORD_OF = np.array([next(w for w, names in _WORDS.items() if name in names) for name in Properties._fields])

_Scorer = Callable[[Floats], Floats]


def from_static_channel(static: Floats, split: Split) -> Indices:
    """Each tested trial's label by kernel ridge regression on its mean amplitudes."""
    return _cross_validate(_kernel_ridge, static, split, _MOST_NEIGHBOURS)


def from_properties(properties: Floats, split: Split) -> tuple[Indices, Callable[[], str]]:
    """Each tested trial's label from its ``Properties``, and a function that names the most telling one."""
    known = np.nan_to_num(properties, nan=-1e9, posinf=-1e9, neginf=-1e9)

    def accuracy_by(word: str) -> float:
        predicted = _cross_validate(_step_ridge, known[:, word == _WORD_OF], split, _MOST_ROWS)
        return float(np.mean(predicted == split.labels))

    return _cross_validate(_step_ridge, known, split, _MOST_ROWS), lambda: max(_WORDS, key=accuracy_by)


def _cross_validate(
    fit: Callable[[Floats, Floats], _Scorer], rows: Floats, split: Split, most: int
) -> Indices:
    predicted = np.full(len(rows), UNTESTED)
    for train, test in _tasks(split, most):
        classes, labels = np.unique(split.labels[train], return_inverse=True)
        targets = np.eye(len(classes))[labels]
        prior = targets.mean(axis=0)
        score = fit(rows[train], targets - prior)
        for batch in np.array_split(test, -(-len(test) // _BATCH)):
            predicted[batch] = classes[np.argmax(score(rows[batch]) + prior, axis=1).astype(np.intp)]
    return predicted


def _tasks(split: Split, most: int) -> Iterator[tuple[Indices, Indices]]:
    """Pairs of training and test trials. As for the methods, calibration trials count as training."""
    for fold in split.folds:
        train = np.sort(np.random.default_rng(0).permutation(fold.train)[:most])
        if split.calibrate:
            yield from ((np.append(train, held.calibration), held.test) for held in fold.held_out)
        else:
            yield train, np.concatenate([held.test for held in fold.held_out])


def _kernel_ridge(rows: Floats, targets: Floats) -> _Scorer:
    """A Laplace kernel finds both a trend that holds for all people and a neighbour in time."""
    centre = rows.mean(axis=0)
    known = rows - centre
    sizes = np.einsum("ij,ij->i", known, known)
    width = np.sqrt(2 * np.median(sizes)) + np.float32(1e-6)

    def kernel(others: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", others, others)[:, None] + sizes - 2 * (others @ known.T)
        return np.asarray(np.exp(np.sqrt(np.maximum(squares, 0)) / -width))

    weights = solve(kernel(known), targets.astype(known.dtype), _KERNEL_PENALTY)
    return lambda others: kernel(others - centre) @ weights


def _step_ridge(rows: Floats, targets: Floats) -> _Scorer:
    """A sum of step functions of each property, which needs no units and is blind to outliers."""
    ordered = np.sort(rows, axis=0)
    thresholds, columns = [], []
    for column, values in enumerate(ordered.T):
        above = np.searchsorted(values, values[np.arange(_STEPS) * len(values) // _STEPS], "right")
        above = np.unique(np.append(above[above < len(values)], np.diff(values).argmax() + 1))
        thresholds += list((values[above - 1] + values[above]) / 2)
        columns += [column] * len(above)
    steps = rows[:, columns] > thresholds
    centre = steps.mean(axis=0)
    known = steps - centre
    weights = primal_weights(known, targets, _STEP_PENALTY)
    return lambda others: ((others[:, columns] > thresholds) - centre) @ weights

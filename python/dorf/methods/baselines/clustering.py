"""Clustering and outlier removal for APNSS + APSC.

A trial needs these dozens of times on a few dozen points, where scikit-learn spends far longer on checking
its input than on the work.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

Points = NDArray[np.floating[Any]]
"""Shaped (point, coordinate)."""

_NEIGHBOURS = 10
_OUTLIER_SHARE = 0.1


def outlier_factors(points: Points) -> Points:
    """Each point's local outlier factor (Breunig et al., 2000), from up to ten neighbours."""
    count = min(_NEIGHBOURS, len(points) - 1)
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argpartition(distances, count - 1, axis=1)[:, :count]
    near = np.take_along_axis(distances, neighbours, axis=1)
    density = 1 / (np.maximum(near, near.max(axis=1)[neighbours]).mean(axis=1) + 1e-10)
    factors: Points = density[neighbours].mean(axis=1) / density
    return factors


def inliers(points: Points) -> Points:
    """``points`` without the tenth that has the largest outlier factors."""
    dropped = round(_OUTLIER_SHARE * len(points))
    return points[np.argsort(outlier_factors(points))[:-dropped]] if dropped else points


def two_means(points: Points) -> NDArray[np.bool_]:
    """Lloyd's algorithm from the two points that lie farthest apart. Equal points all get ``False``."""
    distances = cdist(points, points)
    centres = points[list(np.unravel_index(distances.argmax(), distances.shape))]
    sides = np.zeros(len(points), bool)
    for _ in range(100):
        before, sides = sides, cdist(points, centres).argmin(axis=1) == 1
        if np.array_equal(sides, before):
            break
        centres = np.stack([points[~sides].mean(axis=0), points[sides].mean(axis=0)])
    return sides


def spectral_halves(points: Points) -> NDArray[np.bool_]:
    """The normalised cut (Shi and Malik, 2000) of the points' Gaussian affinities."""
    affinity = np.exp(-cdist(points, points, "sqeuclidean"))
    root = np.sqrt(affinity.sum(axis=1))
    # The leading eigenvector is `root` and says nothing, so it is taken out.
    normalised = affinity / np.outer(root, root) - np.outer(root, root) / (root @ root)
    last = len(points) - 1
    fiedler = eigh(normalised, subset_by_index=(last, last), check_finite=False)[1]
    return two_means(fiedler / root[:, None])

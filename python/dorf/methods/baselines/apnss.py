"""APNSS + APSC (Hasanzadeh and Valaee, MLSP 2024): one Doppler velocity, from the best pair of antennas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfiltfilt
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.cluster import k_means, spectral_clustering
from sklearn.neighbors import LocalOutlierFactor

from dorf import fast
from dorf._core import baselines
from dorf._util.mapped import Mapped
from dorf._util.types import Arrays, Floats
from dorf.capture import Capture, Recording
from dorf.errors import NotApplicableError
from dorf.methods.base import Method
from dorf.methods.baselines.csi_ratio import Pair, antenna_pairs, ratio_phase
from dorf.methods.baselines.layout import MOST_TONES, commonest_links, nearest_links
from dorf.methods.baselines.series import PAPER_RATE_HZ, Series, cleaned, rate_of, retime, standard_scores
from dorf.methods.linear import Ridge

_SCORED_TONES, _SCORED_FRAMES = 3, 100
_LOW_PASS = butter(2, 2.5, fs=PAPER_RATE_HZ, output="sos")
_MUSIC_WINDOW, _MUSIC_TONES = 32, 8
_KERNELS = 10_000
_NEIGHBOURS, _OUTLIER_SHARE = 10, 0.1


@dataclass
class ApnssApsc(Method):
    """ROCKET and ridge on one velocity for each receiver and transmit antenna."""

    name = "apnss-apsc"
    reconstruction = True
    parallel_folds = True

    def extract(self, recording: Recording) -> Arrays:
        features = {}
        for receiver, pairs in antenna_pairs(recording).items():
            for transmitter, velocity in _velocities(recording[receiver], pairs).items():
                series = standard_scores(velocity)
                features[receiver, transmitter] = fast.series_features(series, _KERNELS, seed=self.seed)
        return {"features": np.array(list(features.values())), "links": np.array(list(features))}

    def fit(self, features: Sequence[Arrays], labels: NDArray[np.intp], groups: NDArray[np.intp]) -> None:
        self._links = commonest_links([trial["links"] for trial in features])
        self._ridge = Ridge.fit(Mapped(self._row, features), labels)

    def predict_proba(self, features: Sequence[Arrays]) -> Floats:
        return self._ridge.predict_proba(Mapped(self._row, features))

    def state(self) -> Arrays:
        return {"links": self._links, **self._ridge.state()}

    def restore(self, state: Arrays) -> None:
        self._links, self._ridge = state["links"], Ridge.restore(state)

    def _row(self, trial: Arrays) -> Floats:
        return trial["features"][nearest_links(self._links, trial["links"])].ravel()


def pair_score(csi: NDArray[np.complex64], pair: Pair) -> float:
    """How closely the raw phases of two links follow each other, from 0 to 1.

    Plotted against each other, the phases of a good pair form one line, which wrapping cuts in two.
    """
    tones = _spread(csi.shape[1], _SCORED_TONES + 2)[1:-1]
    phases = np.angle(csi[np.ix_(np.array(pair), tones, _spread(csi.shape[2], _SCORED_FRAMES))])
    scores = []
    for points in _distinct(phases.transpose(1, 2, 0)):
        affinity = np.exp(-cdist(points, points, "sqeuclidean"))
        sides = spectral_clustering(affinity, n_clusters=2, assign_labels="cluster_qr", random_state=0) == 1
        lines = [_inliers(half) for half in (points[sides], points[~sides]) if len(half) > 2]
        scores.append(np.mean([abs(_correlations(line.T)[0, 1]) for line in lines]))
    return float(np.median(scores))


def doppler_tracks(phase: Series) -> Series:
    """From a (tone, time) phase at 100 Hz, the smoothed Doppler in Hz of each run of eight tones."""
    slow = sosfiltfilt(_LOW_PASS, phase, padlen=min(9, phase.shape[-1] - 1)).astype(np.float32)
    mirrored = np.pad(slow, [(0, 0), (_MUSIC_WINDOW // 2, _MUSIC_WINDOW // 2 - 1)], "reflect")
    tracks: Series = uniform_filter1d(uniform_filter1d(PAPER_RATE_HZ * baselines.music(mirrored), 8), 50)
    return tracks


def combine(tracks: Floats) -> Floats:
    """One velocity from many tracks, each of which may have either sign."""
    tracks = _distinct(tracks)
    first = _blend_clusters(tracks)
    return _blend_clusters(np.array([_aligned(track, first) for track in tracks]))


@config_context(assume_finite=True, skip_parameter_validation=True)  # Its checks take longer than the work.
def _velocities(capture: Capture, pairs: list[Pair]) -> dict[int, Series]:
    """The velocity of the best pair, for each transmit antenna."""
    if capture.csi.shape[1] < _MUSIC_TONES:
        raise NotApplicableError(f"MUSIC needs {_MUSIC_TONES} subcarriers, got {capture.csi.shape[1]}")
    fast.check_clock(capture)
    even, links = cleaned(capture), capture.info.links
    csi = even.csi[:, _spread(even.csi.shape[1], MOST_TONES)]
    velocities = {}
    for transmitter in sorted({links[a][1] for a, _ in pairs}):
        heard = [pair for pair in pairs if links[pair[0]][1] == transmitter]
        best = max(heard, key=lambda pair: pair_score(capture.csi, pair)) if len(heard) > 1 else heard[0]
        phase = retime(np.unwrap(ratio_phase(csi, best)).astype(np.float32), rate_of(even), PAPER_RATE_HZ)
        velocities[transmitter] = combine(doppler_tracks(phase))
    return velocities


def _blend_clusters(tracks: Floats) -> Floats:
    """The medians of two clusters of tracks, each weighted by how well its tracks agree."""
    tracks = _inliers(tracks)
    sides = _two_means(tracks)
    clusters = [_inliers(half) for half in (tracks[sides], tracks[~sides]) if len(half)]
    weights = np.array([_agreement(cluster) for cluster in clusters])
    medians = [np.median(cluster, axis=0) for cluster in clusters]
    leader = medians[weights.argmax()]
    blend: Floats = np.average([_aligned(median, leader) for median in medians], axis=0, weights=weights)
    return blend


def _two_means(points: Floats) -> NDArray[np.bool_]:
    """Each point's cluster, from a start at the two that lie farthest apart."""
    if len(points) < 2:
        return np.zeros(len(points), bool)
    farthest = divmod(cdist(points, points).argmax(), len(points))
    return np.asarray(k_means(points, 2, init=points[list(farthest)], n_init=1, tol=0)[1] == 1)


def _inliers(points: Floats) -> Floats:
    """``points`` without the tenth that has the largest local outlier factors."""
    dropped = round(_OUTLIER_SHARE * len(points))
    if not dropped:
        return points
    factors = LocalOutlierFactor(min(_NEIGHBOURS, len(points) - 1), algorithm="kd_tree").fit(points)
    return points[np.argsort(factors.negative_outlier_factor_)[dropped:]]


def _distinct(points: Floats) -> Floats:
    """``points`` moved a hair apart: a dead link gives equal ones, which have no clusters or outliers."""
    return points + np.random.default_rng(0).normal(0, 1e-4, points.shape)


def _agreement(tracks: Floats) -> float:
    """The median correlation between tracks, kept above zero. A lone track has none."""
    between = _correlations(tracks)[np.triu_indices(len(tracks), 1)]
    return max(float(np.median(between)) if len(between) else 0.0, 1e-6)


def _aligned(track: Floats, leader: Floats) -> Floats:
    return track if (track - track.mean()) @ leader >= 0 else -track


def _correlations(rows: Floats) -> Floats:
    scores = standard_scores(rows)
    return scores @ scores.T / scores.shape[1]


def _spread(count: int, most: int) -> NDArray[np.intp]:
    """At most ``most`` evenly spaced positions out of ``count``."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import Capture, DorfError, simulate
from dorf.methods.default import Dorf, solve
from dorf.methods.default.classifier import MAX_CALIBRATION, Classifier

PLAIN = Dorf(kernels=100, augment=False)


def features(*captures):
    return PLAIN.extract(captures)["views"][0].astype(int)


@pytest.mark.parametrize("factor", [1e-25, 1e25j])
def test_the_scale_of_the_values_does_not_matter(factor):
    capture = simulate.gesture("circle").capture
    scaled = replace(capture, csi=(capture.csi * factor).astype("c8"))
    assert np.abs(features(scaled) - features(capture)).mean() < 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("links", "tones"), [(1, 3), (1, 30), (2, 52), (16, 242)])
@pytest.mark.parametrize("kind", ["constant", "noise", "dead link"])
def test_any_shape_gives_features_of_one_size(links, tones, kind):
    csi = np.random.default_rng(0).normal(size=(links, tones, 40, 2)).view(complex)[..., 0]
    if kind == "constant":
        csi[:] = csi[..., :1]
    elif kind == "dead link":
        csi[0] = 0
    capture = Capture.from_array(csi, rate_hz=20, subcarriers=np.arange(tones) - tones // 2)
    assert Dorf(kernels=5).extract((capture,))["views"].shape == (3, 6, 20)


def test_receivers_may_differ_in_rate_length_and_antennas():
    first = simulate.gesture("circle").capture
    second = simulate.gesture("circle", links=1, subcarriers=30, rate_hz=50, frames=200).capture
    assert features(first, second).shape == features(first).shape
    assert np.abs(features(first, second) - features(first)).mean() > 1


def test_one_antenna_is_enough_where_the_gain_is_mostly_steady():
    data = simulate.dataset(4, ["circle", "push-pull", "shake"], 3, links=1)
    assert dorf.evaluate(data, PLAIN).to_dict()["methods"]["dorf"]["mean"] > 0.7


def test_the_still_room_does_not_give_labels_away():
    """Each label has a room of its own, with links of unequal strength, and nothing moves."""
    rng = np.random.default_rng(0)
    rooms = rng.normal(size=(3, 3, 52, 1, 2)).view(complex)[..., 0] * rng.uniform(0.3, 1, (3, 3, 1, 1))
    rooms /= np.sqrt(np.mean(np.abs(rooms) ** 2, axis=(1, 2), keepdims=True))
    labels = np.arange(120) % 3
    csi = rooms[labels] + 0.03 * rng.normal(size=(120, 3, 52, 200, 2)).view(complex)[..., 0]
    assert dorf.Recognizer(PLAIN).fit(csi[:30], labels[:30]).score(csi[30:], labels[30:]) < 0.48


def test_limits_and_settings_are_checked():
    with pytest.raises(DorfError, match="--segment"):
        features(Capture.from_array(np.ones((1, 30, 13_000), "c8"), rate_hz=20))
    with pytest.raises(DorfError, match="a family must be"):
        Dorf(families="field+colour")
    with pytest.raises(DorfError, match="calibration trials"):
        fitted(*planted(2, 5)).calibrated(np.zeros((MAX_CALIBRATION + 1, 2, 300), "u1"), np.zeros(2001, int))


def planted(people, trials, seed=0, alike=2.2, own=12):
    """Family 0 shows the class alike for everyone. Family 1 shows it in each one's own way."""
    rng = np.random.default_rng(seed)
    labels, groups = np.tile(np.arange(4).repeat(trials), people), np.arange(people).repeat(4 * trials)
    common = np.random.default_rng(99).normal(size=(4, 300))[labels] * alike
    private = rng.normal(size=(people, 4, 300))[groups, labels] * own
    rows = 128 + np.stack([common, private], axis=1) + 14 * rng.normal(size=(len(labels), 2, 300))
    return rows[:, None].astype(np.uint8), labels, groups


def fitted(rows, labels, groups):
    return Classifier.fit(rows, labels, groups, np.array([0.5, 0.5]), weigh=True)


def test_families_are_weighed_for_new_people_or_else_for_later_trials():
    assert fitted(*planted(4, 15)).shares[0] > 0.75
    assert fitted(*planted(1, 15, alike=0, own=2.5)).shares[1] > 0.6


def test_confidence_matches_the_accuracy_on_new_people():
    model, (rows, labels, _) = fitted(*planted(5, 15)), planted(30, 5, seed=1)
    probabilities = np.array([model.judge(row[0])[0] for row in rows])
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert 0.5 < accuracy < 0.95 and abs(probabilities.max(axis=1).mean() - accuracy) < 0.07


def test_one_trial_of_each_class_is_enough_to_fit():
    rows, labels, groups = planted(1, 1)
    assert [fitted(rows, labels, groups).judge(row[0])[0].argmax() for row in rows] == [0, 1, 2, 3]


def test_the_solver_for_large_sets_agrees_with_the_direct_one(monkeypatch):
    rows, labels, _ = planted(5, 15)
    rows = rows.reshape(len(rows), -1)
    problem = (rows, rows.mean(axis=0, dtype="f4"), np.full(600, 0.003, "f4"), np.eye(4)[labels] - 0.25, 0.2)
    direct = solve.weights(*problem)
    monkeypatch.setattr(solve, "MAX_DIRECT", 0)
    assert np.linalg.norm(solve.weights(*problem) - direct) < 0.05 * np.linalg.norm(direct)

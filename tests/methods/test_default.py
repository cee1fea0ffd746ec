from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dorf
from dorf import Capture, DorfError, simulate
from dorf._core import cues
from dorf.methods.default import Dorf, solve
from dorf.methods.default.classifier import MAX_CALIBRATION, Classifier
from dorf.methods.default.paths import Paths
from dorf.methods.default.tracks import BANDS_HZ, RATE_HZ, Tracks

PLAIN = Dorf(kernels=100, augment=False)


def features(*captures):
    return PLAIN.extract(captures)["views"][0].astype(int)


@given(st.integers(1, 70), st.integers(1, 4), st.integers(0, 99))
def test_shares_equal_plain_numpy(frames, count, seed):
    rng = np.random.default_rng(seed)
    tracks, windows = rng.normal(size=(count, frames)), rng.random((2, frames))
    taps, biases = rng.normal(size=(9, 2, 7)), rng.normal(size=9)
    chosen, dilations = rng.integers(count, size=(9, 2), dtype="u4"), rng.integers(1, 11, 9, dtype="u1")
    reads = np.clip(
        np.arange(frames) + dilations.astype(int)[:, None, None] * np.arange(-3, 4)[:, None], 0, frames - 1
    )
    outputs = (
        np.einsum("kej,kejt->kt", taps, tracks[chosen[:, :, None, None], reads[:, None]]) + biases[:, None]
    )
    found = cues.shares(
        *(a.astype("f4") for a in (tracks, windows, taps)), chosen, dilations, biases.astype("f4")
    )
    np.testing.assert_allclose(found, (outputs > 0) @ windows.T, atol=1e-4)


def test_a_band_hears_its_own_side_and_passes_noise_at_unit_gain():
    tone = np.exp(2j * np.pi * 0.1 * np.arange(400))[None].astype("c8")
    own, lower, mirrored = cues.band_powers(tone, [0.1, 0.02, -0.1], 0.4)[:, 200]
    assert own > 1000 * max(lower, mirrored)
    noise = np.random.default_rng(0).normal(size=(20, 2000, 2)).astype("f4").view("c8")[..., 0]
    np.testing.assert_allclose(cues.band_powers(noise, [0.03, -0.3], 0.4).mean(axis=1), 40, rtol=0.1)


@pytest.mark.parametrize("per_chain", [False, True])
def test_the_doppler_tracks_tell_push_from_pull(per_chain):
    made = simulate.gesture("push-pull", person=5, faults=simulate.Faults(gain_per_chain=per_chain))
    signs = Tracks(Paths.of((made.capture,))).doppler()[len(BANDS_HZ) :][1:4].mean(axis=0)
    truth = np.interp(np.arange(len(signs)) / RATE_HZ, made.capture.times, made.radial_velocity[0])
    assert np.sum(signs * truth) > 0.6 * np.sum(np.abs(signs * truth))


def test_field_tracks_are_averages_over_the_sphere_whatever_its_turn():
    paths = Paths.of((simulate.gesture("circle").capture,))
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0].astype("f4")
    turned = replace(paths, velocity=turn @ paths.velocity)
    np.testing.assert_allclose(Tracks(turned).field(), Tracks(paths).field(), atol=5e-3)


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
    assert Paths.of((first, second)).antennas == ((0,), (1,), (2,), (3,))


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

"""The published methods, from simulated CSI to classes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import safetensors.numpy

import dorf
from dorf import Capture, DorfError, simulate
from dorf.errors import NotApplicableError
from dorf.methods import NAMES, create
from dorf.methods.baselines import apnss
from dorf.methods.baselines.csi_ratio import antenna_pairs
from dorf.methods.baselines.paper import noise_gate
from dorf.methods.baselines.rocket_ridge import vote

SMALL_NETWORK = {"kernels": 200, "epochs": 150}
CASES = {name: (name, {}) for name in NAMES if name != "dorf"} | {
    "dorf-paper": ("dorf-paper", SMALL_NETWORK),
    "moric": ("moric", SMALL_NETWORK),
    "capshar": ("capshar", {"epochs": 20}),
    "heads-first": ("dorf-paper", {"kernels": 200, "epochs": 25, "grid": 2, "heads_first": True}),
}
# The paper's front end keeps every delay bin, and in the empty ones any noise reads as fast motion.
RADIO = {"frames": 160, "rate_hz": 50, "subcarriers": 30, "faults": simulate.Faults(snr_db=80)}
every_method = pytest.mark.parametrize("case", CASES)


def method_of(case, **changes):
    name, settings = CASES[case]
    return create(name, **settings | changes)


@cache
def easy_task():
    data = simulate.dataset(4, ["push-pull", "shake"], 8, variety=0.1, **RADIO)
    people = np.unique(data.subjects, return_inverse=True)[1]
    return [trial.load() for trial in data], (data.labels == "shake").astype(np.intp), people


@cache
def features_of(case):
    return [method_of(case).extract(recording) for recording in easy_task()[0]]


def trained(case, labels, **changes):
    """A method that has seen the first two people, and the features of the other two."""
    method, features = method_of(case, **changes), features_of(case)
    method.fit(features[:32], labels[:32], easy_task()[2][:32])
    return method, features[32:]


@cache
def expert(case):
    return trained(case, easy_task()[1])


def accuracy(method, features, labels):
    return np.mean(method.predict_proba(features).argmax(axis=1) == labels[32:])


@every_method
def test_it_learns_an_easy_task_for_new_people(case):
    assert accuracy(*expert(case), easy_task()[1]) >= 0.8


@every_method
def test_it_is_at_chance_on_shuffled_labels(case):
    labels = np.random.default_rng(0).permuted(easy_task()[1].reshape(4, -1), axis=1).ravel()
    assert 0.25 <= accuracy(*trained(case, labels), labels) <= 0.75


@every_method
def test_a_restored_method_predicts_exactly_the_same(case):
    method, features = expert(case)
    copy = method_of(case)
    copy.restore(safetensors.numpy.load(safetensors.numpy.save(dict(method.state()))))
    np.testing.assert_array_equal(copy.predict_proba(features[:4]), method.predict_proba(features[:4]))


@every_method
def test_a_prediction_depends_on_its_own_trial_alone(case):
    method, features = expert(case)
    together = method.predict_proba(features[6:10])
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose(method.predict_proba(features[7:8])[0], together[1], atol=1e-9)


@pytest.mark.parametrize("case", ["moric", "cmap", "capshar"])
def test_the_seed_decides_the_result(case):
    brief = {} if case == "cmap" else {"epochs": 1}
    runs = [trained(case, easy_task()[1], seed=seed, **brief) for seed in (1, 1, 2)]
    first, again, other = (method.predict_proba(features[:3]) for method, features in runs)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@cache
def odd_recordings():
    def recorded(name, **radio):
        return simulate.gesture(name, **RADIO | radio).capture

    plain = recorded("shake")
    return [
        (recorded("shake", frames=600, rate_hz=20, links=2),),
        (recorded("push-pull", frames=100, rate_hz=100, links=(3, 2), subcarriers=114),),
        (recorded("shake", frames=800, rate_hz=400, links=(1, 2), subcarriers=52),),
        (plain, recorded("shake", frames=90, rate_hz=30, links=2)),
        (Capture.from_array(plain.csi),),
        (replace(plain, csi=np.ones_like(plain.csi)),),
        (replace(plain, csi=plain.csi * np.float32([1, 0, 1])[:, None, None]),),
    ]


@every_method
@pytest.mark.filterwarnings("error")
def test_trials_may_differ_in_length_rate_antennas_and_receivers(case):
    method = method_of(case, **({"epochs": 1} if "epochs" in CASES[case][1] else {}))
    features = [method.extract(recording) for recording in odd_recordings()]
    method.fit(features, np.arange(len(features)) % 3, np.zeros(len(features), np.intp))
    for model in (method, expert(case)[0]):
        np.testing.assert_allclose(model.predict_proba(features).sum(axis=1), 1)


@pytest.mark.parametrize("case", ["dorf-paper", "moric", "cmap", "csi-ratio", "apnss-apsc"])
def test_a_model_still_recognises_at_another_rate_and_gain(case):
    method, _ = expert(case)
    radio = RADIO | {"frames": 240, "rate_hz": 75}
    data = simulate.dataset(1, ["push-pull", "shake"], 4, variety=0.1, seed=1, **radio)
    features = [method.extract([replace(c, csi=300 * c.csi) for c in trial.load()]) for trial in data]
    assert np.mean(method.predict_proba(features).argmax(axis=1) == (data.labels == "shake")) >= 7 / 8


def test_with_one_link_the_ratio_methods_say_why_and_the_others_run():
    data = simulate.dataset(2, ["push-pull", "shake"], 2, links=1, **RADIO)
    names = ["amap", "csi-ratio", "apnss-apsc", "moric:epochs=1", "dorf-paper:epochs=1", "capshar:epochs=1"]
    report = dorf.evaluate(data, names)
    assert set(report.not_run) == {"csi-ratio", "apnss-apsc"} and len(report.methods) == 4
    assert all("two antennas" in reason for reason in report.not_run.values())


@every_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frames", [1, 4])
def test_a_capture_of_a_few_frames_is_refused(case, frames):
    capture = Capture.from_array(easy_task()[0][0][0].csi[..., :frames], rate_hz=50)
    with pytest.raises(DorfError, match="too short"):
        method_of(case).extract((capture,))


def test_music_needs_eight_subcarriers():
    capture = simulate.gesture("shake", **RADIO | {"subcarriers": 6}).capture
    with pytest.raises(NotApplicableError, match="8 subcarriers, got 6"):
        create("apnss-apsc").extract((capture,))


@pytest.mark.parametrize(
    ("name", "setting"),
    [("moric", "kernels"), ("moric", "patience"), ("dorf-paper", "grid"), ("capshar", "epochs")],
)
def test_a_bad_setting_is_refused_before_any_work(name, setting):
    with pytest.raises(DorfError, match=f"{setting} must be"):
        create(name, **{setting: 0})


def test_the_field_gives_the_same_features_whether_it_is_built_or_not():
    recording = easy_task()[0][0]
    every = create("dorf-paper", kernels=50, grid=4, heads_first=True).extract(recording)["features"]
    pooled = create("dorf-paper", kernels=50, grid=4).extract(recording)["features"]
    assert every.shape == (3 * 32, 100)
    np.testing.assert_allclose(every.max(axis=0), pooled, rtol=2e-3, atol=0.01)


def test_pairs_share_a_transmit_antenna_unless_there_is_one_receive_antenna():
    def pairs(*links):
        return antenna_pairs((Capture.from_array(np.ones((len(links), 30, 9), complex), links=links),))[0]

    assert pairs((0, 0), (0, 1), (1, 0), (1, 1)) == [(0, 2), (1, 3)]
    assert pairs((0, 0), (0, 1)) == [(0, 1)]


def test_the_pair_score_prefers_antennas_whose_phases_follow_each_other():
    random = np.random.default_rng(0)
    errors = random.normal(size=(3, 30, 200)) * np.array([0.05, 0.05, 3])[:, None, None]
    csi = np.exp(1j * (random.uniform(0, 7, 200) + errors + np.arange(3)[:, None, None]))
    assert apnss.pair_score(csi, (0, 1)) > 0.95 and apnss.pair_score(csi, (0, 2)) < 0.5


def test_tracks_of_either_sign_combine_into_the_planted_one():
    random = np.random.default_rng(0)
    planted = np.sin(np.linspace(0, 9, 200))
    tracks = random.choice([-1, 1], (30, 1)) * planted + 0.2 * random.normal(size=(30, 200))
    tracks[:2] = 10 * random.normal(size=(2, 200))
    assert abs(np.corrcoef(apnss.combine(tracks), planted)[0, 1]) > 0.99


def test_the_noise_gate_keeps_what_moves_in_the_middle_or_else_the_best():
    projections = np.tile([1.0, -1.0], (3, 50))
    projections[:, 10:90] *= np.array([[1.0], [1.2], [1.3]])  # 0, 1.6 and 2.3 dB
    assert noise_gate(projections).tolist() == [False, False, True]
    assert noise_gate(projections[:2]).tolist() == [False, True]


def test_a_majority_wins_the_vote_and_confidence_breaks_ties():
    assert vote(np.array([[0.51, 0.49], [0.51, 0.49], [0.0, 1.0]])).argmax() == 0
    assert vote(np.array([[0.6, 0.4], [0.1, 0.9]])).argmax() == 1

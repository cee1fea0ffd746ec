"""The published methods and the usual networks, from simulated CSI to classes."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from torch import nn

import dorf
from dorf import Capture, DorfError, simulate
from dorf.errors import NotApplicableError
from dorf.methods import create
from dorf.methods.baselines import apnss
from dorf.methods.baselines.csi_ratio import antenna_pairs
from dorf.methods.baselines.networks import NetworkMethod
from dorf.methods.baselines.projections import FrontEnd, noise_gate
from dorf.methods.baselines.rocket_ridge import vote
from dorf.methods.choice import choose, create_method

RADIO = {"frames": 160, "rate_hz": 50, "subcarriers": 30}
STEADY = [
    "dorf-paper:kernels=200,epochs=60",
    "moric:kernels=200,epochs=60",
    "cmap",
    "csi-ratio",
    "apnss-apsc",
]
NETWORKS = [f"{name}:steps=40" for name in ("cnn", "resnet", "lstm", "transformer")]
OTHERS = [
    "amap",
    "cnn:steps=40,input=spectrogram",
    "moric:kernels=40,epochs=25,heads_first=True",
]


@cache
def easy_task(people=4, trials=8, **radio):
    data = simulate.dataset(people, ["push-pull", "shake"], trials, variety=0.1, **RADIO | radio)
    return [trial.load() for trial in data], (data.labels == "shake").astype(np.intp)


def trained(method, recordings, labels):
    """``method`` after the first 32 trials, which are the first people's."""
    method.fit([method.extract(recording) for recording in recordings[:32]], labels[:32], np.arange(32) // 16)
    return method


@cache
def expert(case):
    return trained(create_method(case), *easy_task())


def accuracy(method, recordings, labels):
    return np.mean(
        method.predict_proba([method.extract(each) for each in recordings]).argmax(axis=1) == labels
    )


@pytest.mark.parametrize("case", STEADY + NETWORKS + OTHERS)
def test_it_learns_an_easy_task_for_new_people(case):
    recordings, labels = easy_task()
    assert accuracy(expert(case), recordings[32:], labels[32:]) >= 0.8


@pytest.mark.parametrize("case", STEADY)
def test_a_model_still_recognises_at_another_rate_and_gain(case):
    recordings, labels = easy_task(1, 4, frames=240, rate_hz=75, seed=1)
    louder = [(replace(capture, csi=300 * capture.csi),) for (capture,) in recordings]
    assert accuracy(expert(case), louder, labels) >= 7 / 8


@pytest.mark.parametrize(
    "case",
    [
        *(f"{name}:departures=0,kernels=200,epochs=100" for name in ("dorf-paper", "moric")),
        "capshar:epochs=20",
    ],
)
def test_a_method_that_amplifies_noise_learns_where_there_is_next_to_none(case):
    recordings, labels = easy_task(faults=simulate.Faults(snr_db=80))
    method = trained(create_method(case), recordings, labels)
    assert accuracy(method, recordings[32:], labels[32:]) >= 0.8


def test_dorf_tells_the_four_gestures_of_the_demo_apart():
    report = dorf.evaluate(simulate.dataset(6, 4, 6), create("dorf-paper", kernels=400, epochs=80))
    assert report.methods["dorf-paper"].mean >= 0.85


def test_segments_share_the_motion_and_not_the_stillness():
    series = np.zeros((2, 600), np.float32)
    series[:, 100:400] = np.cos(np.arange(300)), np.sin(np.arange(300))
    whole, *segments = FrontEnd(segments=3).windows(series)
    assert whole is series
    assert [np.count_nonzero(part[0]) for part in segments] == pytest.approx([105] * 3, abs=6)
    assert [part.shape[-1] for part in segments] == pytest.approx([110] * 3, abs=6)


def test_a_users_own_module_is_evaluated():
    class Small(NetworkMethod):
        name = "small"

        def network(self, shape, classes):
            return nn.Sequential(nn.AvgPool2d((1, shape[2])), nn.Flatten(), nn.LazyLinear(classes))

    data = simulate.dataset(2, ["push-pull", "shake"], 4, variety=0.1, **RADIO)
    assert dorf.evaluate(data, Small(input="spectrogram", steps=60)).methods["small"].mean >= 0.8


class OwnTensor(NetworkMethod):
    """Its image is the spread of each tone, in a unit too large for half precision."""

    name = "own"

    def extract(self, recording):
        sizes = np.abs(recording[0].csi)
        return {"image": 1e7 * np.diff(sizes / sizes.mean()).std(axis=-1, keepdims=True)}

    def network(self, shape, classes):
        return nn.Sequential(nn.Flatten(), nn.LazyBatchNorm1d(), nn.LazyLinear(classes))


def test_a_users_own_tensor_is_learned():
    data = simulate.dataset(1, ["push-pull", "shake"], 8, variety=0.1, **RADIO)
    method, labels = OwnTensor(steps=100), (data.labels == "shake").astype(np.intp)
    features = [method.extract(trial.load()) for trial in data]
    method.fit(features, labels, np.zeros_like(labels))
    assert np.mean(method.predict_proba(features).argmax(axis=1) == labels) >= 0.8
    assert method.recipe(16).augment is None and create("cnn").recipe(16).augment is not None
    with pytest.raises(DorfError, match=r"one shape; it gave \(2, 30, 1\) and \(3, 30, 1\)"):
        method.predict_proba([{"image": features[0]["image"][:2]}])


@pytest.mark.parametrize(
    ("features", "complaint"),
    [
        (lambda csi: {"mine": np.abs(csi)}, r"must give \{.image.*it gave \{mine: float32 \(3, 30, 160\)"),
        (lambda csi: {"image": np.abs(csi[0])}, r"shaped \(channel, row, time\); it gave .*\(30, 160\)"),
        (lambda csi: {"image": csi}, "real numbers.*complex64"),
        (lambda csi: {"image": np.abs(csi[..., : np.abs(csi[0, 0]).argmax() + 1])}, "an image of one shape"),
    ],
)
def test_an_extract_that_gives_no_image_is_told_what_to_give(features, complaint):
    class Wrong(OwnTensor):
        def extract(self, recording):
            return features(recording[0].csi)

    with pytest.raises(DorfError, match=complaint):
        dorf.evaluate(simulate.dataset(2, ["push-pull", "shake"], 2, **RADIO), Wrong(steps=1))


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(), [RandomForestClassifier], "sklearn.ensemble:RandomForestClassifier"],
)
def test_a_scikit_learn_estimator_is_pointed_to_the_feature_extractor(estimator):
    with pytest.raises(DorfError, match=r"^RandomForestClassifier is a scikit-learn.*FeatureExtractor"):
        choose(estimator, seed=0)


def test_without_pytorch_a_method_names_the_extra_at_once_and_all_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NotApplicableError, match=r'lstm needs PyTorch.*pip install "\.\[torch\]"'):
        dorf.Recognizer("lstm").fit("no such folder")
    chosen, absent = choose(["all", "capshar:epochs=3"], seed=0)
    assert set(chosen) == {"dorf", "amap", "cmap", "csi-ratio", "apnss-apsc"}
    assert set(absent) == {"dorf-paper", "moric", "capshar:epochs=3"}
    assert all("the extra torch" in reason for reason in absent.values())


def test_with_one_link_the_ratio_methods_say_why_and_the_others_run():
    data = simulate.dataset(2, ["push-pull", "shake"], 2, links=1, **RADIO)
    names = ["amap", "csi-ratio", "apnss-apsc", "moric:epochs=1", "dorf-paper:epochs=1", "capshar:epochs=1"]
    report = dorf.evaluate(data, names)
    assert set(report.not_run) == {"csi-ratio", "apnss-apsc"} and len(report.methods) == 4
    assert all("two antennas" in reason for reason in report.not_run.values())


def test_music_needs_eight_subcarriers():
    capture = simulate.gesture("shake", **RADIO | {"subcarriers": 6}).capture
    with pytest.raises(NotApplicableError, match="8 subcarriers, got 6"):
        create("apnss-apsc").extract((capture,))


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("moric", "kernels"),
        ("moric", "patience"),
        ("dorf-paper", "grid"),
        ("capshar", "epochs"),
        ("cnn", "steps"),
        ("cnn", "input"),
        ("lstm", "learning_rate"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(name, setting):
    with pytest.raises(DorfError, match=f"{setting} must be"):
        create(name, **{setting: 0})


def test_the_field_gives_the_same_features_whether_it_is_built_or_not():
    recording = easy_task()[0][0]
    every = create("dorf-paper", kernels=50, grid=4, heads_first=True).extract(recording)["features"]
    pooled = create("dorf-paper", kernels=50, grid=4).extract(recording)["features"]
    assert every.shape == (3 * 32, 4 * 2 * 13)
    np.testing.assert_allclose(every.max(axis=0), pooled, rtol=2e-3, atol=0.02)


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

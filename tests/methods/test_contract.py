"""What holds for every method in the registry, at settings too tiny to learn much."""

import pickle
from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest

from dorf import Capture, DorfError, Recognizer, simulate
from dorf.errors import NotApplicableError
from dorf.methods import NAMES
from dorf.methods.choice import create_method

TINY = {"kernels": 20, "epochs": 1, "steps": 2, "grid": 2}
VARIANTS = (
    "dorf-paper:heads_first=True",
    "dorf-paper:departures=0",
    "dorf-paper:classifier=ridge",
    "moric:departures=0",
    "cnn:input=spectrogram",
)
NEED_TWO_LINKS = {"csi-ratio", "apnss-apsc"}
NEED_PHASE = {*NEED_TWO_LINKS, "dorf-paper:departures=0", "moric:departures=0"}

LABELS, PEOPLE = np.arange(12) % 2, np.arange(12) // 4

pytestmark = [pytest.mark.parametrize("case", NAMES + VARIANTS), pytest.mark.filterwarnings("error")]


def recorded(trial, **radio):
    settings = {"frames": 100, "rate_hz": 50, "subcarriers": 30, "links": 2} | radio
    return simulate.gesture(
        ("push-pull", "shake")[trial % 2], person=trial // 4, seed=trial, **settings
    ).capture


@cache
def recordings(kind="plain"):
    make = {
        "plain": lambda trial: (recorded(trial),),
        "one antenna": lambda trial: (recorded(trial, links=1),),
        "amplitudes": lambda trial: (Capture.from_array(np.abs(recorded(trial).csi), rate_hz=50),),
        "receivers": lambda trial: (recorded(trial), recorded(trial + 2, frames=90, rate_hz=40, links=3)),
    }[kind]
    return [make(trial) for trial in range(len(LABELS))]


def tiny(case, seed=0):
    method = create_method(case, seed)
    return replace(method, **{field.name: TINY[field.name] for field in fields(method) if field.name in TINY})


def fitted(case, kind="plain", seed=0):
    method = tiny(case, seed)
    features = [method.extract(recording) for recording in recordings(kind)]
    method.fit(features, LABELS, PEOPLE)
    return method, features


fitted_once = cache(fitted)


def answers(method, features):
    probabilities = method.predict_proba(features)
    assert len(probabilities) == len(features) and probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    return probabilities


def test_the_seed_decides_the_result(case):
    first = answers(*fitted_once(case))
    np.testing.assert_array_equal(answers(*fitted(case)), first)
    assert not np.array_equal(answers(*fitted(case, seed=1)), first)


def test_it_survives_pickling_before_and_after_training(case):
    method, features = fitted_once(case)
    assert pickle.loads(pickle.dumps(tiny(case))) == method
    np.testing.assert_array_equal(
        answers(pickle.loads(pickle.dumps(method)), features), answers(method, features)
    )


def test_a_saved_model_predicts_the_same(case, tmp_path):
    model = Recognizer(tiny(case)).fit(recordings(), LABELS, PEOPLE)
    model.save(tmp_path / "m.dorf")
    loaded = Recognizer.load(tmp_path / "m.dorf")
    assert loaded.method_ == model.method_
    np.testing.assert_array_equal(
        loaded.predict_proba(recordings()[:2]), model.predict_proba(recordings()[:2])
    )


def test_predicting_changes_neither_the_model_nor_the_features(case):
    method, features = fitted_once(case)
    state, given = pickle.loads(pickle.dumps((dict(method.state()), features)))
    first = answers(method, features)
    np.testing.assert_equal((dict(method.state()), features), (state, given))
    np.testing.assert_array_equal(answers(method, features), first)


def test_a_row_depends_on_its_own_trial_alone(case):
    method, features = fitted_once(case)
    alone = np.concatenate([answers(method, [trial]) for trial in features[:4]])
    np.testing.assert_allclose(answers(method, features)[:4], alone, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "refusing", "reason"),
    [
        ("one antenna", NEED_TWO_LINKS, "two antennas"),
        ("amplitudes", NEED_PHASE, "phase"),
        ("receivers", (), ""),
    ],
    ids=["one antenna", "amplitudes", "receivers"],
)
def test_it_tells_trials_of_another_radio_apart_or_says_why_not(case, kind, refusing, reason):
    if case in refusing:
        with pytest.raises(NotApplicableError, match=reason):
            fitted(case, kind)
    else:
        assert len(np.unique(answers(*fitted(case, kind)), axis=0)) == len(LABELS)


def test_every_receiver_counts(case):
    first, second = recordings("receivers")[0]
    alone, both = (tiny(case).extract(each) for each in [(first, first), (first, second)])
    assert any(not np.array_equal(alone[name], both[name]) for name in both)


def test_trials_may_differ_in_length_rate_antennas_and_receivers(case):
    plain = recorded(0, links=3)
    odd = [
        (recorded(1, frames=300, rate_hz=20),),
        (recorded(2, rate_hz=100, links=(3, 2), subcarriers=114),),
        (recorded(3, frames=800, rate_hz=400, links=(1, 2), subcarriers=52),),
        recordings("receivers")[0],
        (replace(plain, csi=np.ones_like(plain.csi)),),
        (replace(plain, csi=plain.csi * np.float32([1, 0, 1])[:, None, None]),),
    ]
    method = tiny(case)
    features = [method.extract(recording) for recording in odd]
    method.fit(features, np.arange(len(odd)) % 3, np.zeros(len(odd), np.intp))
    assert answers(method, features).shape == (len(odd), 3)
    assert answers(fitted_once(case)[0], features).shape == (len(odd), 2)


def test_a_recording_without_a_clock_is_usable(case):
    method = fitted_once(case)[0]
    assert answers(method, [method.extract((Capture.from_array(recorded(0).csi),))]).shape == (1, 2)


@pytest.mark.parametrize("frames", [1, 4])
def test_a_capture_of_a_few_frames_is_refused(case, frames):
    with pytest.raises(DorfError, match="too short"):
        tiny(case).extract((recorded(0).take(slice(frames)),))

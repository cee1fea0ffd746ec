import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import dorf
from dorf import Dataset, DorfError, FeatureExtractor, Recognizer, simulate

SMALL = "dorf:kernels=100"
GESTURES = ["circle", "push-pull", "shake"]


@pytest.fixture(scope="module")
def everyone():
    return simulate.dataset(5, GESTURES, 4, frames=350)


@pytest.fixture(scope="module")
def known(everyone):
    return everyone[everyone.subjects != "person5"]


@pytest.fixture(scope="module")
def stranger(everyone):
    return everyone[everyone.subjects == "person5"]


@pytest.fixture(scope="module")
def model(known):
    return Recognizer(SMALL).fit(known)


def test_it_recognises_a_new_person(model, stranger):
    probabilities = model.predict_proba(stranger)
    assert model.classes_.tolist() == GESTURES
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.score(stranger) == np.mean(model.predict(stranger) == stranger.labels) > 0.9


def test_a_prediction_uses_its_own_recording_alone(model, stranger):
    together = model.predict_proba(stranger)
    np.testing.assert_array_equal(model.predict_proba(stranger[5:6])[0], together[5])
    assert list(model.recognize(stranger[5].load()[0]).probabilities.values()) == together[5].tolist()


def test_letters_that_differ_in_case_stay_apart(known):
    letters = np.array(["a", "A", "b"])[np.unique(known.labels, return_inverse=True)[1]]
    model = Recognizer(SMALL).fit(known, letters)
    assert model.score(known[letters == "a"], np.full(16, "A")) == 0
    assert model.calibrate(known, letters).predict(known).tolist() == letters.tolist()
    assert model.calibrate(known[:1], ["B"]).classes_.tolist() == ["A", "a", "b", "B"]


def test_scikit_learn_clones_and_cross_validates_it(model, known):
    fresh = clone(model)
    assert is_classifier(fresh) and fresh.get_params() == {"method": SMALL, "seed": 0}
    with pytest.raises(DorfError, match="not fitted"):
        fresh.predict(known)
    scores = cross_val_score(fresh, known, known.labels, groups=known.subjects, cv=LeaveOneGroupOut())
    assert len(scores) == 4 and scores.mean() > 0.8
    with pytest.raises(DorfError, match="no parameter 'kernels'"):
        fresh.set_params(kernels=3)


def test_features_serve_in_a_pipeline(known, stranger):
    pipeline = make_pipeline(FeatureExtractor(SMALL), RidgeClassifier()).fit(known, known.labels)
    assert pipeline[0].transform(stranger).shape == (len(stranger), 6 * 4 * 100)
    assert pipeline.score(stranger, stranger.labels) > 0.8


def test_the_same_seed_and_a_pickle_give_the_same_answers(model, known, stranger):
    expected = model.predict_proba(stranger)
    np.testing.assert_array_equal(clone(model).fit(known).predict_proba(stranger), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(stranger), expected)


def test_arrays_and_numeric_labels(known, tmp_path):
    csi = np.array([trial.load()[0].csi for trial in known[:24:2]])
    labels = np.array([GESTURES.index(label) for label in known.labels[:24:2]]) * 5
    Recognizer(SMALL).fit(csi, labels).save(tmp_path / "m.dorf")
    loaded = Recognizer.load(tmp_path / "m.dorf")
    assert loaded.predict(csi).tolist() == labels.tolist() and loaded.score(csi, labels) == 1


@pytest.mark.parametrize(
    "radio",
    [{"frames": 1500}, {"rate_hz": 60, "frames": 240}, {"rate_hz": 400, "frames": 1400}, {"links": 2}],
)
def test_other_lengths_rates_and_antennas(model, radio):
    trials = simulate.dataset(1, GESTURES, 2, seed=1, **radio)
    assert model.score(trials) >= 5 / 6


def test_motion_cut_from_its_stillness_is_recognised(model):
    for label in GESTURES:
        made = simulate.gesture(label, person=1, seed=7)
        capture, (span,) = made.capture, made.spans
        kept = (capture.times > span.start - 0.4) & (capture.times < span.end + 0.4)
        cut = replace(capture, csi=capture.csi[..., kept], times=capture.times[kept], rssi_dbm=None)
        assert model.recognize(cut).label == label


def test_stillness_is_unfamiliar_and_gestures_are_not(model, stranger):
    assert not model.recognize(simulate.still().capture).familiar
    assert np.mean([model.recognize(trial).familiar for trial in stranger]) > 0.8


def test_calibration_adds_a_gesture_and_keeps_the_others(known, stranger):
    model = Recognizer(SMALL).fit(known[known.labels != "circle"])
    early = np.isin(stranger.field("trial"), ["1", "2"])
    model.calibrate(stranger[early & (stranger.labels == "circle")])
    assert model.classes_.tolist() == ["push-pull", "shake", "circle"]
    assert model.score(stranger[~early]) == 1


def test_calibration_learns_what_a_user_means_and_accumulates(model, stranger):
    meant = np.roll(stranger.labels, 4)
    early = np.flatnonzero(stranger.field("trial") != "4")
    once, twice = (pickle.loads(pickle.dumps(model)) for _ in range(2))
    once.calibrate(stranger[early], meant[early])
    for part in np.array_split(early, 2):
        twice.calibrate(stranger[part], np.char.upper(meant[part]))
    assert twice.classes_.tolist() == GESTURES
    np.testing.assert_allclose(twice.predict_proba(stranger), once.predict_proba(stranger), atol=1e-4)
    assert model.score(stranger[3::4], meant[3::4]) == 0 and once.score(stranger[3::4], meant[3::4]) > 0.6


def test_unusable_trials_are_named_in_training_and_refused_in_prediction(known, model):
    captures = [trial.load()[0] for trial in known[:12:3]]
    short = dorf.Capture.from_array(captures[0].csi[..., :5], rate_hz=100)
    fitted = Recognizer(SMALL).fit([*captures, short], [*known.labels[:12:3], "shake"])
    assert [path for path, _ in fitted.skipped_] == ["trial 4"]
    with pytest.raises(DorfError, match=r"trial 1.*short"):
        model.predict([captures[0], short])


def test_labels_are_needed(known):
    with pytest.raises(DorfError, match="no labels"):
        Recognizer().fit(Dataset.from_captures([known[0].load()]))
    with pytest.raises(DorfError, match=r"have 1: circle"):
        Recognizer(SMALL).fit(known[:2])


def test_another_method_trains_and_says_that_it_cannot_be_calibrated(known, tmp_path):
    Recognizer("cmap").fit(known[:12]).save(tmp_path / "m.dorf")
    model = Recognizer.load(tmp_path / "m.dorf")
    found = model.recognize(known[0])
    assert (found.label, found.familiarity, found.familiar) == ("circle", None, True)
    assert model.trial_s_ == pytest.approx(3.5, abs=0.1)
    with pytest.raises(DorfError, match="cannot be calibrated"):
        model.calibrate(known[:2])

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import dorf
from dorf import Dataset, DorfError, FeatureExtractor, Recognizer, simulate
from dorf.recognizer import BACKGROUND, Estimate
from support.evaluation import Nearest, arrays, write_folder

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
    np.testing.assert_allclose(model.predict_proba(stranger[5:6])[0], together[5], atol=1e-5)
    alone = model.recognize(stranger[5].load()[0]).probabilities.values()
    np.testing.assert_allclose(list(alone), together[5], atol=1e-5)


def test_letters_that_differ_in_case_stay_apart(known):
    letters = np.array(["a", "A", "b"])[np.unique(known.labels, return_inverse=True)[1]]
    model = Recognizer(SMALL).fit(known, letters)
    assert model.score(known[letters == "a"], np.full(16, "A")) == 0
    assert model.calibrate(known, letters).predict(known).tolist() == letters.tolist()
    assert model.calibrate(known[:1], ["B"]).classes_.tolist() == ["A", "a", "b", "B"]


def test_scikit_learn_clones_and_cross_validates_it(model, known):
    fresh = clone(model)
    assert is_classifier(fresh)
    assert fresh.get_params() == {"method": SMALL, "seed": 0, "sensitivity": 0.5, "streams": True}
    with pytest.raises(NotFittedError, match="not fitted") as caught:
        fresh.predict(known)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), DorfError)
    scores = cross_val_score(fresh, known, known.labels, groups=known.subjects, cv=LeaveOneGroupOut())
    assert len(scores) == 4 and scores.mean() > 0.8
    with pytest.raises(DorfError, match="no parameter 'kernels'"):
        fresh.set_params(kernels=3)


def test_features_serve_in_a_pipeline(known, stranger):
    pipeline = make_pipeline(FeatureExtractor(SMALL), RidgeClassifier()).fit(known, known.labels)
    assert pipeline[0].transform(stranger).shape == (len(stranger), len(pipeline[0].get_feature_names_out()))
    assert pipeline.score(stranger, stranger.labels) > 0.8


def test_a_search_reaches_the_methods_settings_and_routes_the_people():
    class Counting(Nearest):
        def fit(self, features, labels, groups):
            self.people = len(set(groups))
            super().fit(features, labels, groups)

    data = arrays()
    search = GridSearchCV(make_pipeline(Recognizer(Counting())), {"recognizer__method__power": [2.0]})
    with sklearn.config_context(enable_metadata_routing=True):
        search.set_params(cv=LeaveOneGroupOut(), error_score="raise")
        search.fit([trial.load() for trial in data], data.labels, groups=data.subjects)
        declined = clone(Recognizer().set_fit_request(groups=False))
    best = search.best_estimator_[0]
    assert (search.best_score_, best.method_.power, best.method_.people) == (1, 2, 3)
    assert best.get_params()["method__power"] == 2
    assert declined.get_metadata_routing().fit.requests == {"groups": False}
    named = Recognizer(SMALL).set_params(method__kernels=7, seed=3)._new_method()
    assert (named.kernels, named.seed) == (7, 3)


def test_features_come_as_a_table_with_names():
    pytest.importorskip("pandas")
    table = FeatureExtractor(Nearest()).set_output(transform="pandas").fit_transform(arrays())
    assert table.shape == (18, 30) and table.columns[1] == "nearest1"


@pytest.mark.parametrize("trained", [[0, 1], [0.0, 1.0], ["0", "1"], ["00", "01"], [False, True]])
def test_a_number_is_one_label_however_it_is_written(trained):
    data = arrays()
    numbers = np.unique(data.labels, return_inverse=True)[1]
    model = Recognizer(Nearest()).fit(data, np.array(trained, object)[numbers])
    for written in ([0, 1], [0.0, 1.0], ["00", "01"], ["0.0", "1.0"]):
        y = np.array(written)[numbers]
        assert model.score(data, y) == 1 and model.calibrate(data, y).classes_.tolist() == trained
    added = model.calibrate(data[:1], ["02"]).classes_.tolist()
    assert added == [*trained, "02" if isinstance(trained[0], str) else 2]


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


def test_motion_cut_from_its_stillness_is_recognised(model):
    for label in GESTURES:
        made = simulate.gesture(label, person=1, seed=7)
        capture, (span,) = made.capture, made.spans
        kept = (capture.times > span.start - 0.4) & (capture.times < span.end + 0.4)
        cut = replace(capture, csi=capture.csi[..., kept], times=capture.times[kept], rssi_dbm=None)
        assert model.recognize(cut).label == label


def test_stillness_is_unfamiliar_and_gestures_are_not(model, stranger):
    assert model.recognize(simulate.still(3.5, seed=1).capture).reason == "unlike the model's gestures"
    assert np.mean([model.recognize(trial).familiar for trial in stranger]) > 0.8


def test_sensitivity_trades_misses_for_false_triggers(model, stranger, monkeypatch):
    untrained = [simulate.gesture(name, person=4, frames=350).capture for name in ("left-right", "zigzag")]
    trials, familiar = [*stranger, *untrained, simulate.still().capture], []
    for sensitivity in (0, 0.5, 1):
        monkeypatch.setattr(model, "sensitivity", sensitivity)
        familiar.append(sum(model.recognize(trial, cut=True).familiar for trial in trials))
    assert familiar[0] < familiar[1] < familiar[2] == len(trials)
    monkeypatch.setattr(model, "sensitivity", 50)
    with pytest.raises(DorfError, match="from 0 to 1"):
        model.recognize(stranger[0])


def test_one_gesture_and_the_background_make_a_model(known, stranger):
    model = Recognizer(SMALL).fit(known, np.where(known.labels == "circle", "circle", BACKGROUND.title()))
    found = [model.recognize(trial) for trial in stranger]
    assert [each.familiar for each in found] == (stranger.labels == "circle").tolist()
    assert found[-1].reason == "it is everyday motion"


def test_adapting_skips_flawed_recordings_and_can_be_undone(tmp_path):
    class Adapting(Nearest):
        seen = 0

        def adapt(self, features):
            self.seen += len(features)

        def unadapt(self):
            self.seen = 0

    data = arrays()
    model, capture = Recognizer(Adapting()).fit(data), data[0].load()[0]
    (write_folder(tmp_path, "{}_{}_{}.npz") / "README.md").write_text("notes")
    model.adapt(tmp_path).adapt([capture, capture.take(slice(9))])
    assert model.adapted_ == model.method_.seen == 19 and "cut short" in model.skipped_[0].reason
    assert model.adapt(capture.take(slice(9)), cut=True).adapted_ == 20
    with pytest.raises(DorfError, match="no clock"):
        model.adapt([capture.csi])
    assert model.adapted_ == 20 and model.unadapt().adapted_ == model.method_.seen == 0


def test_the_estimate_names_the_confused_gestures_and_what_to_record():
    labels = np.repeat([0, 1, 2], [10, 10, 4])
    said = np.eye(3)[[1] * 3 + [0] * 7 + [0] + [1] * 9 + [2] * 4]
    said[-4:] = np.nan
    estimate = Estimate.of(["wave", "push", "kick"], labels, np.zeros(24, int), said)
    assert (estimate.accuracy, estimate.trials, estimate.confusions) == (0.8, 20, [("wave", "push", 0.2)])
    for words in (
        "(58% to 92%",
        "more of kick",
        "more rounds of wave (70% right)",
        BACKGROUND,
        "other people",
    ):
        assert words in str(estimate)


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_a_child_recognises_whenever_it_was_forked(model, stranger, tmp_path):
    (tmp_path / "both").write_bytes(pickle.dumps((model, stranger[0].load())))
    script = """import os, pickle, signal, sys, threading
both = open(sys.argv[1], "rb").read()
def recognise():
    model, recording = pickle.loads(both)
    model.recognize(recording)
recognise()
stop = threading.Event()
def work():
    while not stop.is_set():
        recognise()
threading.Thread(target=work).start()
try:
    for _ in range(20):
        if not os.fork():
            signal.alarm(60)
            recognise()
            os._exit(0)
        assert os.wait()[1] == 0
finally:
    stop.set()
"""
    threads = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "both"], env=threads, check=True, timeout=200)


def test_help_needs_no_pytorch():
    script = "import sys; sys.modules['torch'] = None; import dorf; dorf.datasets.Source; help(dorf)"
    assert "class Recognizer" in subprocess.check_output([sys.executable, "-c", script], text=True)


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


def test_a_model_of_one_trial_per_label_cannot_judge_and_says_what_to_record(known):
    model = Recognizer(SMALL).fit(known[:12:4])
    assert model.recognize(known[1]).familiar is None and "record more of circle" in str(model.estimate_)


def test_a_large_set_is_extracted_without_the_copies_that_its_method_would_drop():
    class Augmenting(Nearest):
        most_augmented_trials = 10

        def without_augmentation(self):
            return Nearest(power=0)

    for trials, is_plain in ((10, False), (11, True)):
        assert (Recognizer(Augmenting()).fit(arrays()[:trials]).method_.means == 1).all() == is_plain


def test_labels_are_needed(known):
    with pytest.raises(DorfError, match="no labels"):
        Recognizer().fit(Dataset.from_captures([known[0].load()]))
    with pytest.raises(DorfError, match=r"have 1: circle"):
        Recognizer(SMALL).fit(known[:2])


def test_another_method_trains_and_says_that_it_cannot_be_calibrated(known, tmp_path):
    Recognizer("cmap").fit(known[:12]).save(tmp_path / "m.dorf")
    model = Recognizer.load(tmp_path / "m.dorf")
    found = model.recognize(known[0])
    assert (found.label, found.familiarity, found.familiar) == ("circle", None, None)
    assert model.trial_s_ == pytest.approx(3.5, abs=0.1)
    with pytest.raises(DorfError, match="cannot be calibrated"):
        model.calibrate(known[:2])


def test_undoing_an_adaptation_restores_a_saved_model_that_has_a_background(tmp_path):
    data = dorf.simulate.dataset(3, 3, 3, frames=200, links=1)
    captures = [trial.load()[0] for trial in data]
    labels = np.where(data.labels == data.labels[0], "background", data.labels)
    model = (
        dorf.Recognizer(streams=False).fit(captures[:18], labels[:18]).calibrate(captures[18:], labels[18:])
    )
    calibrated = model.predict_proba(captures)
    model.adapt(captures).save(tmp_path / "m.dorf")
    undone = dorf.Recognizer.load(tmp_path / "m.dorf").unadapt()
    np.testing.assert_allclose(undone.predict_proba(captures), calibrated, atol=1e-4)

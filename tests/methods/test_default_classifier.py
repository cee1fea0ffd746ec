"""The default method's classifier and what it learns of a user, on planted features."""

import numpy as np
import pytest

import dorf
from dorf import DorfError
from dorf.methods.default import ensemble, personal
from dorf.methods.default.personal import Personal, Trials

MIXES = np.array([[1.0, 0], [0.5, 0.5]])


def planted(people, trials, seed=0, alike=2.2, own=12):
    """Family 0 shows the class alike for everyone. Family 1 shows it in each one's own way."""
    rng = np.random.default_rng(seed)
    labels, groups = np.tile(np.arange(4).repeat(trials), people), np.arange(people).repeat(4 * trials)
    common = np.random.default_rng(99).normal(size=(4, 300))[labels] * alike
    private = rng.normal(size=(people, 4, 300))[groups, labels] * own
    rows = 128 + np.stack([common, private], axis=1) + 14 * rng.normal(size=(len(labels), 2, 300))
    return rows[:, None].astype(np.uint8), labels, groups


def fitted(rows, labels, groups):
    return Personal.of(ensemble.fit(rows, labels, groups, MIXES)[0])


def trials_of(rows):
    return Trials(rows.reshape(len(rows), -1), np.zeros((len(rows), 0), "f4"))


def accuracy(model, rows, labels):
    return np.mean(model.predict(trials_of(rows))[0].argmax(axis=1) == labels)


@pytest.fixture(scope="module")
def model():
    return fitted(*planted(5, 15))


def test_families_are_weighed_for_new_people_or_else_for_later_trials():
    assert fitted(*planted(4, 15)).ensemble.family_weights[1] < 0.2
    assert fitted(*planted(1, 15, alike=0, own=2.5)).ensemble.family_weights[1] > 0.35


def test_confidence_matches_the_accuracy_on_new_people(model):
    rows, labels, _ = planted(30, 5, seed=1)
    right = accuracy(model, rows, labels)
    assert 0.5 < right < 0.95 and abs(model.predict(trials_of(rows))[0].max(axis=1).mean() - right) < 0.07


def test_a_huge_set_leaves_out_kernels_but_no_trial(monkeypatch):
    monkeypatch.setattr(ensemble, "_MOST_BYTES", 100_000)
    thinned, (rows, labels, _) = fitted(*planted(5, 15, alike=5)), planted(10, 5, seed=1, alike=5)
    assert np.mean(thinned.ensemble.weights == 0) == pytest.approx(0.5, abs=0.02)
    assert accuracy(thinned, rows, labels) > 0.95


def test_reusing_the_training_products_for_the_inner_folds_changes_nothing(monkeypatch):
    rows, labels, groups = planted(4, 15)
    rows = np.concatenate([rows, planted(4, 15, seed=1)[0] // 2], axis=1)  # Copies with another mean.
    reused = ensemble.fit(rows, labels, groups, MIXES)[1]
    monkeypatch.setattr(ensemble, "_MOST_BYTES", rows.size - 1)  # Thinned features cannot be reused.
    np.testing.assert_allclose(ensemble.fit(rows, labels, groups, MIXES)[1], reused, atol=0.01)


def test_held_out_probabilities_never_saw_their_trials():
    rows, labels, groups = planted(4, 15, alike=0)
    held_out = ensemble.fit(rows, labels, groups, MIXES)[1]
    assert np.mean(held_out.argmax(axis=1) == labels) < 0.45


def test_one_trial_of_each_class_fits_but_cannot_judge_familiarity():
    rows, labels, groups = planted(1, 1)
    probabilities, familiarity = fitted(rows, labels, groups).predict(trials_of(rows))
    assert probabilities.argmax(axis=1).tolist() == [0, 1, 2, 3] and familiarity is None


def gains(model, chosen):
    """The mean gain for new people who adapt on the `chosen` of half of their trials."""
    found = []
    for seed in range(1, 7):
        rows, labels, _ = planted(1, 30, seed)
        own = np.flatnonzero((np.arange(120) % 2 == 0) & chosen(labels))
        adapted = model.adapted(trials_of(rows[own]))
        found.append(accuracy(adapted, rows[1::2], labels[1::2]) - accuracy(model, rows[1::2], labels[1::2]))
    return np.mean(found)


def test_adapting_learns_a_person_without_labels(model):
    assert gains(model, lambda labels: labels >= 0) > 0.08


def test_adapting_gains_for_a_real_person_who_favours_one_gesture(shared):
    data = dorf.load_dataset(shared / "data/gestures", pattern="{subject}_{label}_{trial}.dat")
    own = data[data.subjects == "zz"]
    model = dorf.Recognizer(streams=False).fit(data[data.subjects != "zz"])
    counts = dict(zip(model.classes_, [25, 16, 11, 7, 5, 3], strict=True))
    made = own[np.concatenate([np.flatnonzero(own.labels == label)[:n] for label, n in counts.items()])]
    before = model.score(made)
    assert model.adapt(made).score(made) > before + 0.05


def test_one_trial_of_each_label_restores_a_real_model_whose_radios_moved(shared):
    data = dorf.load_dataset(shared / "data/heights")
    moved = data[data.subjects == "height120"]
    model = dorf.Recognizer(streams=False).fit(data[data.subjects != "height120"])
    is_shown = np.isin(np.arange(len(moved)), np.unique(moved.labels, return_index=True)[1])
    assert (
        model.score(moved[~is_shown]) < 0.5 < 0.75 < model.calibrate(moved[is_shown]).score(moved[~is_shown])
    )


@pytest.mark.parametrize("made", [1, 2])
def test_adapting_on_some_gestures_does_no_harm(model, made):
    assert gains(model, lambda labels: labels < made) > -0.01


def test_adapting_on_motions_that_are_no_gestures_does_no_harm(model):
    (rows, labels, _), (strange, _, _) = planted(8, 10, seed=1), planted(1, 15, seed=2, alike=0)
    assert accuracy(model.adapted(trials_of(strange)), rows, labels) > accuracy(model, rows, labels) - 0.02


def test_calibrating_and_adapting_go_in_either_order_and_adapting_can_be_undone(model):
    rows, labels, _ = planted(1, 20, seed=3)
    labelled, unlabelled, test = (trials_of(rows[start::10]) for start in (0, 1, 2))
    unlabelled += trials_of(rows[3::4])
    calibrated = model.calibrated(labelled, labels[::10])
    first, second = (
        calibrated.adapted(unlabelled),
        model.adapted(unlabelled).calibrated(labelled, labels[::10]),
    )
    np.testing.assert_allclose(first.predict(test)[0], second.predict(test)[0], atol=1e-5)
    assert not np.allclose(first.predict(test)[0], calibrated.predict(test)[0], atol=1e-5)
    np.testing.assert_allclose(second.unadapted().predict(test)[0], calibrated.predict(test)[0], atol=1e-5)


def test_a_common_gesture_does_not_push_the_others_out_of_memory(model, monkeypatch):
    monkeypatch.setattr(personal, "MAX_UNLABELLED", 40)
    rows, labels, _ = planted(1, 60, seed=1, alike=6)
    early, late = rows[::6], rows[labels == 0]
    kept = model.adapted(trials_of(early)).adapted(trials_of(late)).unlabelled
    assert np.bincount(model.predict(kept)[0].argmax(axis=1)).tolist() == [10] * 4


def test_calibration_has_a_limit(model):
    count = personal.MAX_CALIBRATION + 1
    with pytest.raises(DorfError, match="calibration trials"):
        model.calibrated(trials_of(np.zeros((count, 600), "u1")), np.zeros(count, int))

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

from dorf.methods import linear
from dorf.methods.linear import Ridge


def blobs(trials, features, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(trials) % 3
    centres = np.random.default_rng(9).normal(size=(3, features)) * 3 / np.sqrt(features)
    return (5 + 2 * (centres[labels] + rng.normal(size=(trials, features)))).astype(np.float32), labels


@pytest.mark.parametrize(("trials", "features"), [(60, 400), (200, 12)])
def test_scores_equal_scikit_learns(trials, features):
    (rows, labels), (new, _) = blobs(trials, features), blobs(30, features, seed=1)
    scaler = StandardScaler().fit(rows.astype(float))
    peer = RidgeClassifierCV(alphas=linear.PENALTIES).fit(scaler.transform(rows.astype(float)), labels)
    expected = peer.decision_function(scaler.transform(new.astype(float)))
    np.testing.assert_allclose(Ridge.fit(rows, labels).scores(new), expected, atol=2e-3)


def test_a_large_set_gives_nearly_the_exact_fit(monkeypatch):
    rows, labels = blobs(700, 20)
    exact = Ridge.fit(rows, labels).scores(rows)
    monkeypatch.setattr(linear, "MAX_EXACT", 500)
    np.testing.assert_allclose(Ridge.fit(list(rows), labels).scores(list(rows)), exact, atol=0.15)


def test_a_sample_keeps_a_rare_class():
    labels = np.r_[np.zeros(500, int), 1, 1, np.zeros(500, int)]
    assert np.bincount(labels[linear.balanced_sample(labels, 20)]).tolist() == [18, 2]


def test_probabilities_match_the_accuracy_on_new_trials():
    model, (new, labels) = Ridge.fit(*blobs(300, 400)), blobs(3000, 400, seed=1)
    probabilities = Ridge.restore(model.state("a."), "a.").predict_proba(new)
    assert abs(probabilities.max(1).mean() - (probabilities.argmax(1) == labels).mean()) < 0.06


def test_constant_features_give_the_commonest_class():
    model = Ridge.fit(np.ones((5, 7), np.float32), np.array([0, 1, 1, 1, 2]))
    assert model.predict_proba(np.zeros((1, 7))).argmax() == 1

"""The accuracy that training expects, and whom it claims it for."""

import numpy as np
import pytest

from dorf import Recognizer, simulate
from dorf.recognizer import Estimate

SMALL = "dorf:kernels=20"


@pytest.fixture(scope="module")
def data():
    return simulate.dataset(2, 4, 4, frames=150, links=1)


def without(data, first, second):
    """``data`` without these labels of the first and of the second person."""
    is_first = data.subjects == "person1"
    return data[~np.where(is_first, np.isin(data.labels, first), np.isin(data.labels, second))]


def test_people_who_share_no_labels_give_no_figure_for_new_people(data):
    labels = simulate.GESTURES
    estimate = Recognizer(SMALL).fit(without(data, labels[:2], labels[2:4])).estimate_
    assert not estimate.new_people and "later and earlier rounds" in estimate.summary
    assert "several people make the same gestures" in str(estimate)


def test_one_shared_label_gives_no_figure(data):
    labels = simulate.GESTURES
    estimate = Recognizer(SMALL).fit(without(data, labels[:1], labels[1:3])).estimate_
    assert estimate.accuracy is None and not estimate.new_people


def test_labels_that_only_one_person_made_are_named_and_stored(data, tmp_path):
    model = Recognizer(SMALL).fit(without(data, ["circle"], []))
    assert model.estimate_.new_people and model.estimate_.summary.endswith("2 people), not counting circle")
    model.save(tmp_path / "m.dorf")
    assert Recognizer.load(tmp_path / "m.dorf").estimate_ == model.estimate_


def estimate_of(right):
    """``right`` is shaped (person, trial)."""
    labels, people = np.arange(right.size) % 2, np.arange(right.size) // right.shape[1]
    said = np.where(right.ravel(), labels, 1 - labels)
    return Estimate.of(["a", "b"], labels, people, np.eye(2)[said], new_people=True)


@pytest.mark.parametrize("people", [2, 4, 12])
def test_the_interval_covers_the_mean_of_people_who_differ(people):
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(400):
        skills = random.beta(8, 2, (people, 1))
        low, high = estimate_of(random.random((people, 100)) < skills).interval
        covered.append(low <= 0.8 <= high)
        widths.append(high - low)
    assert np.mean(covered) > 0.9 and np.mean(widths) < 1.6 / people + 0.05


def test_one_held_out_person_gives_no_interval():
    estimate = estimate_of(np.ones((1, 50), bool))
    assert estimate.interval is None and "(from 50 trials of 1 person)" in estimate.summary

"""Long background, unmarked time and ignored time, as training and evaluation take them."""

import numpy as np
import pytest

import dorf
from dorf import simulate
from dorf.datasets import Dataset
from dorf.recognizer.detection.background import for_classifier, with_background
from dorf.recognizer.detection.streams import plans_of


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """Makes a data set from rows that mark one still minute."""
    folder, capture = tmp_path_factory.mktemp("marks"), simulate.still(60, links=1).capture
    np.savez(folder / "a.npz", csi=capture.csi, times=capture.times)

    def load(*rows):
        lines = [f"a.npz,{start},{end},{label},ana" for start, end, label in rows]
        (folder / "marks.csv").write_text("\n".join(["path,start,end,label,subject", *lines]))
        return with_background(dorf.load_dataset(folder / "marks.csv", allow_one_person=True))

    return load


def played(dataset):
    return [plan.stretch for plan in plans_of(dataset, {}, [0] * len(dataset))]


def test_ignored_time_is_cut_out_of_a_mark_of_background(marked):
    dataset = marked((0, 3, "wave"), (3, 60, "background"), (20, 40, "ignore"))
    spans = [(trial.source.start_s, trial.source.end_s) for trial in dataset]
    assert len(spans) > 10 and all(end <= 20 or start >= 40 for start, end in spans)
    (_, first_end), (second_start, _) = played(dataset)
    assert first_end <= 20 and second_start >= 40


def test_an_action_stays_whole_where_ignored_time_overlaps_it(marked):
    dataset = marked((2, 5, "wave"), (10, 31, "ignore"), (30, 33, "wave"))
    (_, first_end), (second_start, _) = played(dataset)
    assert first_end <= 10 and second_start == 30


def test_the_classifier_learns_a_bounded_number_of_background_pieces():
    short, long = simulate.still(1, links=1).capture, simulate.still(3, links=1).capture
    labels = ["wave"] * 4 + ["background"] * 200
    dataset = with_background(Dataset.from_captures([short] * 4 + [long] * 200, labels))
    learned = dataset[for_classifier(dataset)].labels
    assert len(dataset) >= 204 and (learned == "wave").sum() == 4 and (learned == "background").sum() == 120


def test_evaluation_cuts_long_background_as_training_does():
    data = simulate.dataset(2, ["circle"], 4, frames=300, links=1)
    long = [simulate.still(20, links=1, seed=seed).capture for seed in range(2)]
    captures = [trial.load()[0] for trial in data] + long
    people = [*data.subjects, *sorted(set(data.subjects))]
    report = dorf.evaluate(Dataset.from_captures(captures, ["circle"] * 8 + ["background"] * 2, people))
    assert report.methods["dorf"].trials == 8 + 2 * 6

"""A report claims only what its split and its methods can show."""

import json
from copy import deepcopy

import numpy as np
import pytest

from dorf import Dataset, DorfError, Recognizer, evaluate, load_dataset, simulate
from dorf.evaluation import HoldOut, PredefinedSplit
from dorf.features import extract_features
from dorf.methods.choice import create_method
from support import evaluation
from support.evaluation import Nearest, arrays, table, write_folder

SMALL = "dorf:kernels=20"


@pytest.mark.parametrize("pattern", [None, "{subject}/{label}/*"])
@pytest.mark.parametrize("names", [("train", "test"), ("Training", "test_amp"), ("train", "val")])
def test_folders_for_training_and_testing_are_a_split_and_no_people(tmp_path, names, pattern):
    data = load_dataset(write_folder(tmp_path, rows=table(names)), pattern)
    assert set(data.field("split")) == set(names) and "subject" not in data.field_names
    report = evaluate(data, Nearest)
    assert (report.protocol, report.by, report.folds) == ("PredefinedSplit", "split", [names[1]])
    assert not report.new_people and "new person" not in str(report)
    assert report.headline.startswith("6 trials tested (of 12)")


def test_the_command_trains_on_train_alone_and_leaves_validation_out(cli, tmp_path):
    write_folder(tmp_path, rows=table(["train", "val", "test"]))
    method = f"{evaluation.__file__}:Nearest"
    for by in ([], ["--by", "split"]):
        printed = json.loads(cli("evaluate", tmp_path, "--method", method, "--json", *by).stdout)
        assert list(printed["methods"]["nearest"]["folds"]) == ["test"]
        assert [entry["path"][:4] for entry in printed["skipped"]] == ["val/"] * 6
    data = load_dataset(tmp_path)
    ((train, _),) = PredefinedSplit().split(data)
    assert set(data.field("split")[train]) == {"train"}


def test_a_split_with_people_is_the_default_and_people_can_still_be_held_out(tmp_path):
    data = load_dataset(write_folder(tmp_path, rows=table(["train/ana", "train/ben", "test/cho"])))
    own = evaluate(data, Nearest)
    assert own.folds == ["test"] and own.new_people and "new person" not in str(own)
    assert evaluate(data, Nearest, by="subject").folds == ["ana", "ben", "cho"]


def test_a_person_called_test_and_a_numbered_split_change_nothing(tmp_path):
    assert evaluate(write_folder(tmp_path, rows=table(["ana", "test"])), Nearest).new_people
    data = arrays(fields={"split": [1, 2, 3] * 6})
    assert evaluate(data, Nearest).by == "subject" and evaluate(data, Nearest, by="split").folds == [*"123"]


@pytest.mark.parametrize(
    ("first", "second", "hint"),
    [
        (["circle", "push-pull"], ["ana", "ben"], "'{label}/{subject}/*'"),
        (["Walking", "sit_down", "x"], ["ana", "ben"], "'{label}/{subject}/*'"),
        (["g1", "g2"], ["user1", "User_02"], "'{label}/{subject}/*'"),
        (["a", "b"], ["train", "test"], "'{label}/{split}/*'"),
        (["room1", "room2"], ["a", "b"], "'{room}/{label}/*', and evaluate with --by room"),
        (["ana", "ben"], ["circle", "push"], None),
        (["s1", "s2"], ["p1", "p2"], None),
        (["ana", "ben", "cho", "run"], ["a", "b"], None),
    ],
)
def test_names_that_suggest_another_layout_get_a_hint(tmp_path, first, second, hint):
    write_folder(tmp_path, rows=table(first, second, trials=1))
    notes = load_dataset(tmp_path).notes
    assert hint in notes[0] if hint else not notes
    assert not load_dataset(tmp_path, "{subject}/{label}/*").notes


def test_a_split_for_each_person_is_not_taken_for_more_people(tmp_path):
    write_folder(
        tmp_path, rows=table(["ana_train", "ana_test", "ben_train", "ben_test"], ["a", "b"], trials=1)
    )
    with pytest.raises(DorfError, match=r"\{subject\}_\{split\}"):
        load_dataset(tmp_path)
    assert set(load_dataset(tmp_path, "{subject}_{split}/{label}/*").subjects) == {"ana", "ben"}


def test_stray_folders_do_not_make_a_split_of_people(tmp_path):
    write_folder(tmp_path, rows=table(["ana", "ben", "cho", "training", "dev"], ["a", "b"], trials=1))
    assert "split" not in load_dataset(tmp_path).field_names


def test_a_room_that_coincides_with_the_person_is_named_on_both_sides():
    data = arrays(table("abcd"), fields={"room": ["lab"] * 12 + ["hall"] * 12, "stamp": range(24)})
    by_room = evaluate(data, Nearest, by="room")
    assert "a new room and a new person at once" in str(by_room) and "people differ too" in by_room.headline
    assert not evaluate(data, Nearest).notes
    (note,) = evaluate(data[6:18], Nearest).notes
    assert note.startswith("Each held-out subject also has a new room")
    assert "new person" not in HoldOut("room").statement(new_people=False).shows


def test_calibration_trials_do_not_count_as_tested():
    report = evaluate(arrays(), Nearest, calibrate=[1, 2])
    assert report.headline.startswith("6 trials tested (of 18)") and report.to_dict()["trials"] == 18


@pytest.mark.parametrize("by_field", [False, True], ids=["test set", "split"])
def test_test_trials_get_the_answers_that_a_trained_model_gives(by_field):
    trained = simulate.dataset(2, 3, 3, frames=200, links=1)
    tested = simulate.dataset(2, 3, 2, frames=400, rate_hz=200, seed=1)
    if by_field:
        report = evaluate((trained + tested).with_fields(split=["train"] * 18 + ["test"] * 12), SMALL)
    else:
        report = evaluate(trained, SMALL, test=tested)
    expected = Recognizer(SMALL).fit(trained).predict_proba(tested).max(axis=1)
    confidences = [each.confidence for each in report.methods[SMALL].predictions]
    np.testing.assert_allclose(confidences, expected, atol=1e-4)
    assert "3 links in place of 1 link, 200 Hz in place of 100 Hz" in str(report)


def test_the_accuracy_on_a_test_set_is_the_score_of_a_trained_model():
    trained = simulate.dataset(3, 4, 3, frames=200, links=1)
    tested = simulate.dataset(1, 4, 6, frames=400, rate_hz=200, seed=1)
    score = Recognizer(SMALL).fit(trained).score(tested)
    assert 0.25 < score < 1, "a perfect score would hide a difference"
    assert evaluate(trained, SMALL, test=tested).methods[SMALL].mean == pytest.approx(score)


@pytest.fixture(scope="module")
def mixed():
    """Two people on one antenna, and a third on three at twice the rate, with one trial cut short."""
    fast = simulate.dataset(1, 3, 4, frames=400, rate_hz=200, seed=1)
    captures = [trial.load()[0] for trial in fast]
    captures[-1] = captures[-1].take(slice(150))
    third = Dataset.from_captures(captures, fast.labels, ["third"] * len(fast))
    return simulate.dataset(2, 3, 4, frames=200, links=1), third


def confidences_of(report, person):
    return [each.confidence for each in report.methods[SMALL].predictions if each.fold == person]


@pytest.mark.filterwarnings("ignore::dorf.FlawedRecordingWarning")
def test_a_held_out_person_gets_the_answers_that_a_trained_model_gives(mixed):
    others, third = mixed
    report = evaluate(others + third, SMALL)
    expected = Recognizer(SMALL).fit(others).predict_proba(third).max(axis=1)
    np.testing.assert_allclose(confidences_of(report, "third"), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::dorf.FlawedRecordingWarning")
def test_calibrating_and_adapting_are_those_of_a_trained_model(mixed):
    others, third = mixed
    earliest = np.arange(len(third)) % 4 == 0
    model = Recognizer(SMALL).fit(others)
    expected = deepcopy(model).calibrate(third[earliest]).predict_proba(third[~earliest]).max(axis=1)
    report = evaluate(others, SMALL, test=third, calibrate=1)
    np.testing.assert_allclose(sorted(confidences_of(report, "third")), sorted(expected), atol=1e-4)

    features, _ = model.convert_features(extract_features(create_method(SMALL), third))
    from_features, from_recordings = deepcopy(model).adapt_features(features), model.adapt(third)
    assert from_features.adapted_ == from_recordings.adapted_ == len(third) - 1
    np.testing.assert_allclose(from_features.predict_proba(third), model.predict_proba(third), atol=1e-4)


def test_test_trials_that_a_model_would_refuse_are_named():
    other = arrays(seed=1)
    slow = Dataset.from_arrays([trial.load()[0].csi for trial in other], other.labels, rate_hz=20)
    report = evaluate(arrays(), Nearest, test=slow)
    assert "would refuse 18 of the 18 test trials" in report.notes[-1] and "too slow" in report.notes[-1]


def test_reports_say_how_dorf_and_dorf_paper_relate_to_the_paper():
    paper = "dorf-paper:kernels=5,grid=2,epochs=1"
    report = evaluate(simulate.dataset(2, 2, 3, frames=100, links=1), [SMALL, paper])
    for text in (str(report), report.to_html(), report.to_markdown(), report.to_latex(), report.to_json()):
        assert "not that of the DoRF paper" in text and "rate of change in place of its Doppler" in text
    assert "rate of change" not in create_method(f"{paper},departures=1").provenance
    assert create_method(f"{paper},departures=0").provenance is None


def test_test_trials_that_a_model_would_not_trust_are_named():
    train, test = (simulate.dataset(2, 2, 4, frames=frames, seed=frames) for frames in (400, 120))
    assert any("cut short" in note for note in evaluate(train, "dorf:kernels=20", test=test).notes)
    assert not any("not trust" in note for note in evaluate(train, "dorf:kernels=20").notes)

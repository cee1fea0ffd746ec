"""The named splits, in `evaluate` and in scikit-learn."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from dorf import Dataset, DorfError, evaluate
from dorf.evaluation import CrossDataset, HoldOut, InOrder
from support import evaluation
from support.evaluation import Guess, Nearest, arrays, table, write_capture, write_folder


def in_rooms():
    """Four people, of whom a and b are in the hall, and c and d in both the lab and the hall."""
    return arrays(table("abcd", trials=2), fields={"room": ["hall"] * 8 + ["lab", "hall"] * 4})


def test_a_new_room_and_a_new_person_at_once():
    data = arrays(table("abc", trials=2), fields={"room": ["lab", "hall"] * 6})
    rooms = data.field("room")
    partitions = list(HoldOut("subject, Room").split(data))
    assert len(partitions) == 6 and sorted(np.concatenate([p.test for p in partitions])) == list(range(12))
    for train, test in partitions:
        assert len(train) == 4 and not {*data.subjects[train], *rooms[train]} & {
            *data.subjects[test],
            *rooms[test],
        }
    report = evaluate(data, Nearest, by=("subject", "room"))
    assert report.folds[:2] == ["a / hall", "a / lab"] and report.new_people and report.by == "subject,room"
    assert "a new person and a new room at once" in str(report)


def test_folds_follow_the_order_of_recording_within_each_person():
    data = arrays(table(["ana", "ben"], trials=6), fields={"trial": [10, 9, 8, 7, 12, 11] * 4})
    partitions = list(InOrder(3).split(data))
    assert [sorted(set(data.field("trial")[test].astype(int))) for _, test in partitions[:3]] == [
        [7, 8],
        [9, 10],
        [11, 12],
    ]
    assert all(
        len(set(data.subjects[[*train, *test]])) == 1 and len(train) == 8 for train, test in partitions
    )
    both, alone = evaluate(data, Nearest, folds=3), evaluate(data[:12], Nearest, folds=3)
    assert both.folds == ["ana", "ben"] and alone.folds == ["1", "2", "3"] and not alone.new_people
    assert "does not show accuracy for a new person" in str(alone)


def test_people_can_be_dealt_into_fewer_folds():
    data = arrays(table("abcde"))
    assert [set(data.subjects[test]) for _, test in HoldOut(folds=2).split(data)] == [{*"ace"}, {*"bd"}]
    report = evaluate(data, Nearest, by="subject", folds=2, calibrate=1)
    assert report.folds == [*"abcde"] and report.new_people and report.methods["nearest"].trials == 20


def test_one_model_is_trained_for_another_data_set():
    fits = []

    class Counting(Nearest):
        def fit(self, features, labels, groups):
            fits.append(len(features))
            super().fit(features, labels, groups)

    other = arrays(table(["dan", "eve"], ["Circle", "PUSH"]), seed=1)
    other = Dataset.from_arrays(
        [t.load()[0].csi[:1] for t in other], other.labels, other.subjects, rate_hz=50
    )
    report = evaluate(arrays(), Counting, test=other, calibrate=[1, 2])
    assert fits == [18, 18], "once, and once for the control on the static channel"
    assert report.methods["nearest"].folds == {"dan": 1, "eve": 1} and report.new_people
    assert "The test trials have 1 link in place of 2 links, 50 Hz in place of 100 Hz." in report.notes
    assert not evaluate(arrays(), Nearest, test=arrays(seed=1)).new_people


def test_a_test_set_without_people_is_one_fold():
    other = Dataset.from_captures([trial.load() for trial in arrays(seed=1)], arrays().labels)
    report = evaluate(arrays(), [Nearest, Guess], test=other)
    assert report.folds == ["test"] and not report.new_people and not report.comparisons
    assert "NaN" not in report.to_json() and "may be on both sides" in report.to_html()


@dataclass
class Lucky(Nearest):
    """Right with an even seed, and always wrong with an odd one."""

    def predict_proba(self, features):
        return np.roll(super().predict_proba(features), self.seed, axis=1)


def test_several_seeds_give_a_mean_and_a_spread():
    report = evaluate(arrays(), [Lucky()], seed=[4, 1, 2, 4])
    printed = report.to_dict()
    result = printed["methods"]["nearest"]
    assert printed["seed"] == [4, 1, 2] and result["seeds"] == {"4": 1, "1": 0, "2": 1}
    assert (
        result["mean"]
        == result["folds"]["ana"]
        == result["per_class"]["push"]["recall"]
        == pytest.approx(2 / 3)
    )
    assert result["seed_std"] == pytest.approx(np.std([1, 0, 1], ddof=1)) and "sd of seeds" in str(report)
    assert result["trials"] == 18 and [each["seed"] for each in result["predictions"][::18]] == [4, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ("subject", 3)}, "by must name a field"),
        ({"by": "subject,"}, "by must name a field"),
        (
            {"by": "subject,room"},
            "every trial shares something with subject and room 'c / hall'|only one label",
        ),
        ({"by": "subject,room", "folds": 2}, "each combination is a fold"),
        ({"by": "subject", "folds": 9}, "at least 9 people"),
        ({"folds": 3}, "a has fewer than 3 trials"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 2, "calibrate": 1}, "does not go with folds"),
        ({"test": arrays(seed=1), "by": "room"}, "neither by nor folds"),
        ({"test": arrays(table(labels="xy"), seed=1)}, "no label is shared"),
        ({"test": in_rooms()}, "same content"),
        ({"by": CrossDataset("attic", "room")}, "only those of 'hall', 'lab'"),
        ({"seed": []}, "seed takes 1 to"),
        ({"methods": Nearest(seed=9), "seed": [0, 1]}, "a seed of its own"),
    ],
)
def test_impossible_protocols_are_refused(options, message):
    data = in_rooms()
    if options.get("by") == "subject,room" and "folds" not in options:
        data = data[:12]
    with pytest.raises(DorfError, match=message):
        evaluate(data, **{"methods": Nearest} | options)


@pytest.mark.parametrize("routing", [False, True])
def test_the_protocols_are_cross_validators_of_scikit_learn(routing):
    import sklearn
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    def levels(trials):
        return np.array([Nearest().extract(trial.load())["level"] for trial in trials])

    data, model = in_rooms() + arrays(seed=1, fields={"room": ["attic"] * 18}), KNeighborsClassifier(1)
    pipeline = make_pipeline(FunctionTransformer(levels), model)
    with sklearn.config_context(enable_metadata_routing=routing):
        for protocol, count in ((HoldOut("subject,room"), 9), (InOrder(2), 14), (CrossDataset("data 2"), 1)):
            assert cross_val_score(pipeline, data, data.labels, cv=protocol).tolist() == [1] * count
        search = GridSearchCV(model, {"n_neighbors": [1]}, cv=HoldOut("subject,room"))
        search.fit(levels(data), data.labels, groups=np.c_[data.subjects, data.field("room")])
        assert search.n_splits_ == 9
    with pytest.raises(DorfError, match="needs a Dataset, or groups"):
        HoldOut().split(levels(data), data.labels)


def test_the_command_joins_and_tests_data_sets_with_patterns_of_their_own(cli, tmp_path):
    write_folder(tmp_path / "lab")
    for name, seed in (("hall", 1), ("attic", 2)):
        for trial in arrays(table([name]), seed=seed):
            write_capture(tmp_path / name / f"{trial.fields['label']}-{trial.name}", trial.load()[0].csi)
    patterns = [f"--pattern={each}" for each in ("{subject}/{label}/*", "{label}-*", "{label}-*")]
    options = ["--method", f"{evaluation.__file__}:Nearest", "--json", "--seed", 0, "--seed", 1, *patterns]
    printed = json.loads(cli("evaluate", "lab", "hall", "--test", "attic", *options, cwd=tmp_path).stdout)
    assert (printed["data"], printed["test"], printed["seed"]) == ("lab + hall", "attic", [0, 1])
    assert printed["trials"] == 30 and printed["methods"]["nearest"]["trials"] == 6
    assert printed["methods"]["nearest"]["predictions"][0]["trial"] == "attic/circle-trial 0"
    assert "one for each of the 2" in cli("evaluate", "lab", "hall", *options, cwd=tmp_path, status=1).stderr


def test_dask_gives_the_same_results_for_every_protocol(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    data = evaluation.blocks(4).with_fields(room=["lab", "hall"] * 12)
    runs = [
        {"by": "subject,room", "adapt": True},
        {"folds": 2, "seed": [0, 1]},
        {"test": data[16:], "calibrate": [1, 2], "adapt": True, "data": data[:16]},
    ]

    def reports(cache, **where):
        monkeypatch.setenv("DORF_CACHE", str(tmp_path / cache))
        return [
            evaluate(**{"data": data, "methods": evaluation.Adapting} | run, **where).to_dict()
            for run in runs
        ]

    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, silence_logs=50,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:  # fmt: skip
        assert reports("remote", scheduler=cluster.scheduler_address) == reports("local")

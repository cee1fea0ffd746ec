import shutil
import time
from dataclasses import dataclass

import joblib
import numpy as np
import pytest

import dorf
from dorf import DorfError, NotApplicableError, evaluate, load_dataset
from dorf.evaluation import folds
from dorf.evaluation.statistics import calibration_error, compare, confusion_matrix, macro_f1
from dorf.methods.choice import choose, create_method
from support.evaluation import Guess, Nearest, arrays, table, write_folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DORF_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def fits(monkeypatch):
    """The folds that were trained."""
    jobs = []
    run = folds._Job.__call__
    monkeypatch.setattr(folds._Job, "__call__", lambda job: jobs.append(job) or run(job))
    return jobs


def test_scores():
    report = evaluate(arrays(), [Guess, Nearest()])
    assert report.methods["nearest"].folds == {"ana": 1, "ben": 1, "cho": 1}
    assert report.methods["guess"].mean == report.chance == 0.5
    assert report.methods["guess"].confusion.tolist() == [[9, 0], [9, 0]]
    assert report.methods["guess"].predictions[3] == ("trial 3", "ana", "push", "circle", 1)
    assert report.best == "nearest" and report.new_people and not report.notes


def test_each_person_weighs_the_same():
    rows = table(["ana"], trials=10) + table(["ben"], ["circle"], 1) + table(["cho"], trials=1)
    result = evaluate(arrays(rows), Guess).methods["guess"]
    assert result.mean == pytest.approx(2 / 3)
    assert result.std == pytest.approx(np.std([0.5, 1, 0.5], ddof=1))


def test_a_fresh_model_is_trained_without_the_held_out_person():
    data = arrays()
    person_of = {
        Nearest().extract(trial.load())["level"].tobytes(): trial.fields["subject"] for trial in data
    }

    @dataclass
    class Witness(Nearest):
        def fit(self, features, labels, groups):
            assert not hasattr(self, "met")
            self.met = {person_of[trial["level"].tobytes()] for trial in features}
            assert len(self.met) == 2 and groups.tolist() == [0] * 6 + [1] * 6
            super().fit(features, labels, groups)

        def predict_proba(self, features):
            assert not self.met & {person_of[trial["level"].tobytes()] for trial in features}
            return super().predict_proba(features)

    method = Witness()
    assert evaluate(data, method).methods["nearest"].trials == 18
    assert not hasattr(method, "met")


def test_a_method_gains_nothing_from_the_other_test_trials():
    class Ranking(Nearest):
        def predict_proba(self, features):
            levels = np.array([trial["level"][1] for trial in features])
            return np.eye(2)[(levels > levels.mean()).astype(int)]

    assert evaluate(arrays(), Ranking).methods["nearest"].mean == 0.5


def test_a_label_that_only_one_person_has_counts_as_errors():
    report = evaluate(arrays(table(["ana"], ["bow"]) + table()), Nearest)
    assert report.methods["nearest"].folds == {"ana": pytest.approx(2 / 3), "ben": 1, "cho": 1}
    assert "count as errors: bow" in report.notes[0]


def test_unbalanced_labels_are_pointed_out():
    report = evaluate(arrays(table(labels=["a"], trials=4) + table(labels=["b"], trials=1)), Guess)
    assert report.notes == ["The labels are unbalanced: one constant answer scores 80.0%."]


def test_copies_never_stand_on_both_sides(tmp_path):
    folder = write_folder(tmp_path / "data")
    shutil.copy(folder / "ana/push/1.npz", folder / "ben/push/9.npz")
    shutil.copy(folder / "cho/push/1.npz", folder / "cho/push/1 copy.npz")
    report = evaluate(folder, Nearest)
    assert report.trials == 17
    assert dict(report.skipped)["ana/push/1.npz"] == (
        "it has the same content as ben/push/9.npz, and the copies differ in subject"
    )
    assert [entry.path for entry in report.skipped][1:] == ["ben/push/9.npz", "cho/push/1 copy.npz"]


def test_a_split_by_another_field_says_whether_it_mixes_people():
    mixed = evaluate(arrays(fields={"Day": [1, 2, 3] * 6}), Nearest, by="DAY")
    assert mixed.folds == ["1", "2", "3"] and not mixed.new_people
    assert "The same people are on both sides" in str(mixed)
    apart = evaluate(arrays(fields={"room": ["lab"] * 12 + ["hall"] * 5 + [""]}), Nearest, by="room")
    assert apart.new_people and apart.skipped == [("trial 17", "its room is empty")]


def test_one_person_can_be_split_by_day():
    data = arrays(table(["ana"], trials=4), fields={"day": [1, 1, 2, 2] * 2})
    assert evaluate(data, Nearest, by="day").methods["nearest"].folds == {"1": 1, "2": 1}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (table(["ana"]), {}, "at least two people.*only 'ana'.*--by day"),
        (table(["ana", "ANA "]), {}, "at least two people"),
        (table(labels=["push"]), {}, "at least two labels"),
        (table(["ana"]) + table(["ben"], ["push"]), {}, "without subject 'ana' only one label"),
        (table(), {"by": "label"}, "no label is shared"),
        (table(), {"by": "room"}, "no field 'room'"),
        (table(), {"calibrate": 3}, "leaves none to test"),
        (table(), {"calibrate": 0}, "calibrate must be"),
        (table(), {"seed": -1}, "seed must be"),
    ],
)
def test_impossible_splits_are_refused(rows, options, message):
    with pytest.raises(DorfError, match=message):
        evaluate(arrays(rows), Nearest, **options)


def test_unusable_files_are_named_and_counted(tmp_path):
    folder = write_folder(tmp_path / "data")
    (folder / "ana/push/4.npz").write_text("no capture")
    (folder / "dan/push").mkdir(parents=True)
    (folder / "dan/push/1.npz").touch()
    (folder / "loose.npz").touch()
    report = evaluate(load_dataset(folder), [Nearest, Guess])
    assert [entry.path for entry in report.skipped] == ["loose.npz", "ana/push/4.npz", "dan/push/1.npz"]
    assert report.skipped[-1].reason == "it is empty"
    assert "18 trials" in str(report) and "3 skipped" in str(report)
    assert report.notes == ["No usable trial is left of subject dan."]


@dataclass
class Choosy(Nearest):
    name = "choosy"
    refused: tuple = ()

    def extract(self, recording):
        if recording[0].csi[0, 0, 0] in self.refused:
            raise NotApplicableError("it needs two antennas")
        return super().extract(recording)


def refusing(data):
    return Choosy(refused=tuple(trial.load()[0].csi[0, 0, 0] for trial in data))


@pytest.mark.parametrize("count", [3, 18])
def test_a_method_that_cannot_apply_says_why_and_the_others_run(count):
    data = arrays()
    report = evaluate(data, [refusing(data[:count]), Nearest])
    assert list(report.methods) == ["nearest"] and report.trials == 18
    assert "it needs two antennas" in report.not_run["choosy"]


def test_a_method_that_runs_out_of_memory_leaves_the_others_running():
    class Greedy(Guess):
        def extract(self, recording):
            raise MemoryError

    assert evaluate(arrays(), [Greedy, Nearest]).not_run == {"guess": "there is not enough memory for it"}


@pytest.mark.parametrize(("most", "power"), [(12, 2), (11, 1)])
def test_augmented_copies_are_extracted_only_if_a_fold_would_use_them(most, power):
    class Augmenting(Nearest):
        most_augmented_trials = most

        def without_augmentation(self):
            return Nearest()

        def fit(self, features, labels, groups):
            assert features[0]["level"].max() == pytest.approx(3**power, rel=0.1)
            super().fit(features, labels, groups)

    assert evaluate(arrays(), Augmenting(power=2)).methods["nearest"].mean == 1


def test_methods_are_compared_on_the_same_trials():
    data = arrays()
    report = evaluate(data, [Nearest, refusing(data[4:5])])
    assert report.methods["nearest"].predictions == report.methods["choosy"].predictions
    assert report.trials == 17 and "choosy refuses it" in report.skipped[0].reason


def test_a_run_with_no_method_or_few_trials_left_is_an_error():
    data = arrays()
    with pytest.raises(DorfError, match="choosy: it needs two antennas"):
        evaluate(data, refusing(data))
    with pytest.raises(DorfError, match=r"most of the data set is unusable \(12 of 18"):
        evaluate(data, refusing(data[np.arange(18) % 3 > 0]))


@pytest.mark.parametrize(
    ("answer", "message"),
    [(np.ones(6), "shape"), (np.full((6, 2), np.nan), "NaN"), (np.ones((6, 2)), "sum of 1")],
)
def test_answers_that_are_no_probabilities_are_not_scored(answer, message):
    class Broken(Guess):
        def predict_proba(self, features):
            return answer

    assert message in evaluate(arrays(), [Broken, Nearest]).not_run["guess"]


def test_an_interrupted_run_resumes_from_its_finished_folds(fits, monkeypatch):
    @dataclass
    class InTurn(Nearest):
        parallel_folds = False
        cache_version = 1

    def interrupt_the_third(job, run=folds._Job.__call__):
        if len(fits) == 2:
            raise KeyboardInterrupt
        return run(job)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folds._Job, "__call__", interrupt_the_third)
        evaluate(arrays(), InTurn)
    resumed = evaluate(arrays(), InTurn)
    assert len(fits) == 3
    assert evaluate(arrays(), InTurn).to_dict() == resumed.to_dict()
    assert len(fits) == 3


def test_a_fold_is_trained_again_when_anything_in_it_changes(fits):
    data = arrays()
    evaluate(data, Nearest)
    evaluate(data, Nearest, seed=1)
    evaluate(data, Nearest(power=2))
    evaluate(data[1:], Nearest)
    assert len(fits) == 12
    swapped = data.with_fields(label=[*data.labels[:12], *data.labels[12:][::-1]])
    assert evaluate(swapped, Nearest).methods["nearest"].folds["cho"] == 0
    assert len(fits) == 14, "cho's fold never saw cho's labels"


def test_results_do_not_depend_on_the_threads(tmp_path, monkeypatch):
    @dataclass
    class Global(Nearest):
        parallel_folds = False

        def fit(self, features, labels, groups):
            np.random.seed(self.seed)  # noqa: NPY002
            time.sleep(0.02)
            self.means = np.random.uniform(0, 3, (2, 30))  # noqa: NPY002

    with joblib.parallel_config(backend="sequential"):
        alone = evaluate(arrays(), [Global, Nearest]).to_dict()
    monkeypatch.setenv("DORF_CACHE", str(tmp_path / "second"))
    assert evaluate(arrays(), [Global, Nearest]).to_dict() == alone


def test_methods_by_name_with_settings():
    chosen, _ = choose([Nearest, Nearest(power=2), "support.evaluation:Nearest:power=3, seed=4"], seed=7)
    assert chosen == {
        "nearest": Nearest(seed=7),
        "nearest (2)": Nearest(power=2),
        "nearest:power=3, seed=4": Nearest(seed=4, power=3),
    }


def test_all_is_every_method_once():
    chosen, absent = choose(["amap, ALL", "cmap:seed=3"], seed=0)
    assert sorted([*chosen, *absent]) == sorted({*dorf.methods.registry.ALL, "cmap:seed=3"} - {"cmap"})


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("best", "no method 'best'; choose from dorf"),
        ("own.py", "name the method's class too"),
        ("absent:Own", "cannot import"),
        ("support.evaluation:PEOPLE", "is no method"),
        ("dorf.methods:Method", "abstract"),
        ("support.evaluation:Nearest:size=1", "no setting 'size'; it has seed, power"),
        ("support.evaluation:Nearest:power=much", "a value like 1.0"),
    ],
)
def test_bad_methods(choice, message):
    with pytest.raises(DorfError, match=message):
        create_method(choice)


def test_statistics_agree_with_scipy_and_scikit_learn():
    from scipy.stats import ttest_rel
    from sklearn import metrics

    random = np.random.default_rng(0)
    truth, predicted = random.integers(0, 4, 50), random.integers(1, 5, 50)
    confusion = confusion_matrix(truth, predicted, 6)
    np.testing.assert_array_equal(confusion, metrics.confusion_matrix(truth, predicted, labels=range(6)))
    assert macro_f1(confusion) == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))

    best = random.uniform(0.6, 0.8, 6)
    near, far = best - random.normal(0.02, 0.05, 6), best - random.normal(0.3, 0.05, 6)
    found = compare(best, {"near": near, "far": far})
    assert found["far"].p == pytest.approx(2 * ttest_rel(far, best).pvalue)
    assert found["near"].p == pytest.approx(ttest_rel(near, best).pvalue)
    assert found["near"].interval == pytest.approx(tuple(ttest_rel(near, best).confidence_interval()))


def test_calibration_error():
    confidence = np.array([0.65, 0.65, 0.95, 0.95, 1.0])
    assert calibration_error(confidence, np.array([1, 1, 0, 1, 1], bool)) == pytest.approx((0.7 + 0.9) / 5)
    random = np.random.default_rng(0)
    honest = random.uniform(0.2, 1, 20_000)
    assert calibration_error(honest, random.random(len(honest)) < honest) < 0.02
    assert evaluate(arrays(), Guess).to_dict()["methods"]["guess"]["ece"] == 0.5


def test_two_equal_differences_prove_nothing():
    assert compare([0.9, 0.8], {"other": [0.8, 0.7]})["other"].p == 0.5
    assert compare([0.9, 0.8], {"other": [0.9, 0.8]})["other"].p == 1

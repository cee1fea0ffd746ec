import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dorf
from dorf import Dataset, DorfError, load_dataset
from dorf.datasets import as_dataset, files_by_recording
from dorf.datasets.pattern import Pattern
from dorf.reading import capture_files
from support.evaluation import arrays, csi_for, touch, write_capture, write_folder

FLAT = "{subject}_{label}_{trial}.dat"


def fields(pattern, *paths):
    compiled = Pattern(pattern)
    return [reading and tuple(compiled.fields(reading).values()) for reading in compiled.read(paths)]


def test_trials_are_in_numeric_order_and_nothing_is_read(tmp_path):
    touch(tmp_path, "s10_a_1.dat", "s2_a_100.dat", "s2_a_12.dat", "s2_a_4.dat")
    data = load_dataset(tmp_path, FLAT)
    assert list(data.subjects) == ["s2", "s2", "s2", "s10"]
    assert list(data.field("trial")) == ["4", "12", "100", "1"]


def test_without_a_trial_field_the_file_names_give_the_order(tmp_path):
    data = load_dataset(touch(tmp_path, "ana/push/take10.pcap", "ana/push/take9.pcap"))
    assert [trial.name for trial in data] == ["ana/push/take9.pcap", "ana/push/take10.pcap"]


@pytest.mark.parametrize("names", [["a_1_9", "a_2_9", "a_1_10"], ["a_1_30.01.2024", "a_2_02.02.2024"]])
def test_days_give_the_order_only_if_trial_numbers_start_again(tmp_path, names):
    assert [trial.name for trial in load_dataset(touch(tmp_path, *names), "{label}_{trial}_{day}")] == names


def test_litter_is_ignored_and_every_other_file_is_accounted_for(tmp_path):
    litter = [".DS_Store", "README.md", "ana/push/._1.dat", "ana/push/Thumbs.db", "ana/push/plot.PNG"]
    touch(tmp_path, *litter, "__MACOSX/push/1.dat", ".git/a/b", "ana/push/1.dat", "ana/2.dat", "a/b/c/3.dat")
    data = load_dataset(tmp_path)
    assert [trial.name for trial in data] == ["ana/push/1.dat"]
    assert [entry.path for entry in data.skipped] == ["a/b/c/3.dat", "ana/2.dat"]


def test_training_and_predicting_take_the_same_files_of_a_folder(tmp_path):
    litter = ["1.dat~", "~$1.csv", "sheet.xlsx", "desktop.ini", "@eaDir/1.dat", "$RECYCLE.BIN/1.dat"]
    touch(tmp_path, "ana/__rest__/1.dat", *(f"ana/__rest__/{name}" for name in litter))
    data = load_dataset(tmp_path)
    assert (
        capture_files([tmp_path]) == [tmp_path / "ana/__rest__/1.dat"] and len(data) == 1 and not data.skipped
    )


def test_a_pattern_that_matches_nothing_shows_a_path(tmp_path):
    with pytest.raises(DorfError, match=r"matches none of the 1 files.*ana_push_1\.pcap.*_\{trial\}\.pcap"):
        load_dataset(touch(tmp_path, "ana_push_1.pcap"))


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{subject}/csi_{label}_{trial}.dat", "volunteer_10/csi_a15_27.DAT", ("volunteer_10", "a15", "27")),
        ("*_t{trial}-{receiver}", "los4m_circle_turn_t3-1", ("3", "1")),
        ("**/{label}{trial:d}.npz", "a/b/push12.npz", ("push", "12")),
        ("**/{label}{trial:d}.npz", "push12.npz", ("push", "12")),
        ("{subject:w}_{label}_{trial:d}", "ana_push_pull_1", ("ana", "push_pull", "1")),
        ("{subject}_{label:pull|push_pull}-{trial}", "p_1_pull-1", ("p_1", "pull", "1")),
        ("{subject}/{subject}_{label}", "p_1/p_1_push_pull", ("p_1", "push_pull")),
        ("{subject}/{subject}_{label}", "ana/ben_push", None),
        (r".\{Subject}\[{LABEL}]", "ana/[push]", ("ana", "push")),
    ],
)
def test_patterns(pattern, path, expected):
    assert fields(pattern, path) == [expected]


def test_other_paths_settle_where_a_name_with_the_separator_ends():
    read = fields(FLAT, "ana_circle_1.dat", "ana_push_pull_1.dat", "van_dam_circle_2.dat")
    assert read == [("ana", "circle", "1"), ("ana", "push_pull", "1"), ("van_dam", "circle", "2")]


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        (FLAT, ["ana_push_pull_1.dat"]),
        ("{subject}_{label}.dat", ["ana_push_1.dat"]),
        ("{subject}_{label}_*", ["ana_push_1", "ana_push_fast_1"]),
    ],
)
def test_a_path_with_two_equally_good_readings_is_refused(pattern, paths):
    with pytest.raises(DorfError, match="and also as"):
        fields(pattern, *paths)


@given(st.lists(st.text(st.characters(exclude_characters="/_"), min_size=1), min_size=3, max_size=3))
def test_any_names_come_back_from_their_path(names):
    assert fields("{subject}/{label}_{trial}", "{}/{}_{}".format(*names)) == [tuple(names)]


@pytest.mark.parametrize("pattern", ["{subject/*", "{}/*", "{1}", "{a}" * 17])
def test_bad_patterns(pattern):
    with pytest.raises(DorfError, match="pattern"):
        Pattern(pattern)


def test_spellings_of_one_name_are_merged_but_single_letters_are_not():
    people = ["Ana", "ana ", "Ana", "s01", "S1", "s10"]
    data = Dataset.from_captures(
        list(arrays())[:6], ["push pull", "Push  Pull", "push pull", "a", "A", "a"], people
    )
    assert list(data.subjects) == ["Ana", "Ana", "Ana", "S1", "S1", "s10"]
    assert list(data.labels) == ["push pull"] * 3 + ["a", "A", "a"]
    assert "'ana ' as 'Ana'" in " ".join(data.notes)


def test_receivers_join_into_one_trial(tmp_path):
    random = np.random.default_rng(0)
    for name, links in {"t1-r10": 3, "t1-r2": 1, "t2-r2": 1, "t2-r10": 3, "t3-r2": 1}.items():
        write_capture(tmp_path / f"push_{name}.npz", csi_for(0, random, links))
    data = load_dataset(tmp_path, "{label}_*-r{receiver}.npz")
    assert [[len(capture.csi) for capture in trial.load()] for trial in data] == [[1, 3], [1, 3], [1]]
    assert data.field_names == ("label",)
    assert "push_t3-r2.npz" in data.notes[0]


def test_receivers_that_never_meet_are_refused(tmp_path):
    with pytest.raises(DorfError, match="no two files agree"):
        load_dataset(touch(tmp_path, "a_1001_r1", "a_1002_r2"), "{label}_*_r{receiver}")


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "data/ana/push/1", "elsewhere/push/1")
    (tmp_path / "data/ben").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/ana/push/loop").symlink_to(tmp_path / "data")
    (tmp_path / "data/ana/push/2").symlink_to(tmp_path / "gone")
    data = load_dataset(tmp_path / "data")
    assert list(data.subjects) == ["ana", "ben"]
    assert [entry.path for entry in data.skipped] == ["ana/push/2"]


def test_a_data_set_outlives_a_change_of_folder_and_pickling(tmp_path, monkeypatch):
    write_folder(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    data = load_dataset("data", carrier_hz=5e9)
    monkeypatch.chdir(tmp_path / "data")
    assert pickle.loads(pickle.dumps(data))[0].load()[0].info.carrier_hz == 5e9


def test_indexing():
    data = arrays(simulated=True)
    assert data[np.int64(-1)].name == "trial 17"
    assert [trial.name for trial in data[[4, 2]]] == ["trial 4", "trial 2"]
    assert [trial.name for trial in data[np.array([4, 2]), ...]] == ["trial 4", "trial 2"]
    assert set(data[data.subjects == "ben"].subjects) == {"ben"}
    assert len(data[::2]) == 9 and data[::2].simulated
    assert len(data[[]]) == 0


def test_scikit_learn_splits_a_data_set_into_data_sets():
    from sklearn.model_selection import train_test_split

    train, test = train_test_split(arrays(), test_size=6)
    assert (type(train), len(train), len(test)) == (Dataset, 12, 6)


def test_whatever_users_pass_becomes_a_data_set(tmp_path):
    folder = write_folder(tmp_path)
    paths = sorted(folder.glob("ana/push/*"))
    captures = [dorf.read(path) for path in paths]
    stacked = np.stack([capture.csi for capture in captures])
    for X in (
        paths,
        np.array(list(map(str, paths))),
        captures,
        stacked,
        list(stacked),
        [(c,) for c in captures],
    ):
        data = as_dataset(X, [7, 8, 9], ["a", "a", "b"])
        assert list(data.labels) == ["7", "8", "9"]
        np.testing.assert_array_equal(data[2].load()[0].csi, stacked[2])
    assert [len(as_dataset(X)) for X in (folder, paths[0], captures[0])] == [18, 1, 1]


GOOD = np.ones((2, 1, 30, 40), np.complex64)


@pytest.mark.parametrize(
    ("csi", "labels", "message"),
    [
        (GOOD[0], ["a"], r"\(trial, link, subcarrier, time\)"),
        (-GOOD.real, ["a", "b"], "taken as amplitudes"),
        (GOOD * np.array([1, np.nan])[:, None, None, None], ["a", "b"], "trial 1.*NaN"),
        (GOOD.swapaxes(2, 3), ["a", "b"], "axis order"),
        (GOOD[:0], [], "no trials"),
        (GOOD, ["a"], "2 trials need one label each"),
        (GOOD, ["a", np.nan], "trial 1 has nan for its label"),
    ],
)
def test_bad_arrays(csi, labels, message):
    with pytest.raises(DorfError, match=message):
        Dataset.from_arrays(csi, labels)


def test_a_missing_field_or_folder_is_named(tmp_path):
    with pytest.raises(DorfError, match="no field 'room'; it has label, subject"):
        arrays().field("room")
    with pytest.raises(DorfError, match="there is no folder or file"):
        load_dataset(tmp_path / "absent")
    with pytest.raises(DorfError, match="holds no captures"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "pattern", "counts"),
    [("gestures", FLAT, (750, 5, 6)), ("wiar", "{subject}/csi_{label}_{trial}.dat", (640, 4, 16))],
)
def test_real_folders(shared, name, pattern, counts):
    data = load_dataset(shared / "data" / name, pattern)
    assert (len(data), len(set(data.subjects)), len(set(data.labels))) == counts
    assert not data.skipped and not data.notes


def test_one_persons_folder_is_known_by_its_captures_alone(tmp_path):
    touch(tmp_path, "ana/push/1.dat", "ana/push/.redone/1.dat", "ana/push/plots/1.png")
    for folder, pattern in ((tmp_path / "ana", "{label}/*"), (tmp_path, "{subject}/{label}/*")):
        assert load_dataset(folder, allow_one_person=True).options["pattern"] == pattern


def test_joined_data_sets_keep_their_origins_and_share_their_names(tmp_path):
    lab, other_lab = (load_dataset(write_folder(tmp_path / name)) for name in ("a/lab", "b/Lab"))
    more = arrays(simulated=True).with_fields(subject=["ANA"] * 18)
    joined = lab + other_lab + more
    assert joined.field("dataset")[::18].tolist() == ["lab", "Lab 2", "data"]
    assert [trial.name for trial in joined[::18]] == [t.name for t in lab.join(other_lab, more)[::18]]
    assert joined[18].name == "Lab 2/ana/circle/1.npz" and joined.simulated
    assert len(set(joined.subjects)) == 3


def test_the_files_that_record_writes_for_several_receivers_are_one_trial(tmp_path):
    names = [f"ana/push/{name}" for name in ("1.rx10.csv", "1.rx2.pcap", "2.rx2.csv", "2.rx10.csv", "3.csv")]
    data = load_dataset(touch(tmp_path, *names))
    assert data[0].name == "ana/push/1.rx2.pcap + ana/push/1.rx10.csv" and len(data) == 3
    assert [len(files) for files in files_by_recording(names)] == [2, 2, 1]
    assert len(load_dataset(tmp_path, "{subject}/{label}/*.rx{board:d}.*")) == 4

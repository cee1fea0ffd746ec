"""Trials cut from long recordings by a manifest's start and end."""

import pickle

import numpy as np
import pytest

import dorf
from dorf import DorfError, load_dataset, simulate
from dorf.datasets import Marked, recent, trial
from dorf.datasets.marks import files_of

HEADER = "path,start,end,label,subject\n"
CLEAN = HEADER + "a.npz,1.25,2.5,push,ana\na.npz,2.5,4,wave,ana\nb.npz,0.5,3,push,ben\n"
EXPECTED = [("a.npz@1.25-2.5", "push"), ("a.npz@2.5-4", "wave"), ("b.npz@0.5-3", "push")]


def save(path, seed, seconds=10, **more):
    rng = np.random.default_rng(seed)
    csi = (rng.normal(size=(1, 52, 100 * seconds, 2)) @ [1, 1j] + 9).astype(np.complex64)
    np.savez(path, csi=csi, **({"rate_hz": 100} | more))
    return dorf.read(path)


@pytest.fixture
def load(tmp_path):
    save(tmp_path / "a.npz", 0)
    save(tmp_path / "b.npz", 1)

    def run(text, **options):
        (tmp_path / "marks.csv").write_text(text)
        return load_dataset(tmp_path / "marks.csv", **options)

    return run


def test_each_row_is_a_trial_of_its_frames(load, tmp_path):
    data, whole = load(CLEAN), dorf.read(tmp_path / "a.npz")
    assert data.field_names == ("label", "subject")
    for each, frames in zip(data, [slice(125, 250), slice(250, 400)], strict=False):
        (capture,) = each.load()
        assert np.array_equal(capture.csi, whole.csi[..., frames])
        assert capture.times == pytest.approx(np.arange(capture.csi.shape[-1]) / 100)
    source = pickle.loads(pickle.dumps(data[data.labels == "wave"][0].source))
    assert (source.start_s, source.end_s, source.marks) == (2.5, 4, ((1.25, 2.5), (2.5, 4)))
    assert np.array_equal(source.recording.load()[0].csi, whole.csi)
    assert len({each.digest for each in data}) == 3


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".2", ",2").replace(".5", ",5"),
        CLEAN.replace("1.25", '"1,250"').replace("2.5", '"2,5"').replace("0.5", '"0,5"'),
        "Marks of May\n\n" + CLEAN.replace("\n", "\n,,,,\n").replace("start,end", "Start (s),END"),
        CLEAN.replace("start,end", "onset,offset"),
        CLEAN.replace("start,end", "t_start,t_end").replace("1.25", "1.250"),
        HEADER.replace("start,end", "start_ms,end_ms")
        + "b.npz,500,3e3,push,ben\na.npz,2500,4000,wave,ana\na.npz,1250,2500,push,ana\n",
        CLEAN + "a.npz,2.50,4.0,wave,ana\n",
    ],
)
def test_other_spellings_give_the_same_trials(load, text):
    assert [(each.name, each.fields["label"]) for each in load(text)] == EXPECTED


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.npz,7,6,push,ana", "line 5: the end, 6, must come after the start, 7"),
        ("a.npz,7,7,push,ana", "line 5: the end"),
        ("a.npz,7,,push,ana", "line 5: end is empty"),
        ("a.npz,-1,1,push,ana", "line 5: start is '-1'"),
        ("a.npz,0:07,0:08,push,ana", "line 5: start is '0:07'"),
        ("a.npz,7,nan,push,ana", "line 5: end is 'nan'"),
        ("a.npz,7,1e999,push,ana", "line 5: end is '1e999'"),
        ("a.npz,7,5,8,5,push,ana", "line 5 has 7 cells"),
        ('a.npz,7,"8,250",push,ana', "line 5: '8,250' may have a decimal sign or a sign for thousands"),
        (
            "./a.npz,3.9,5,push,ana",
            "line 5: the mark 'push' starts at 3.9 s, within the mark 'wave' .*line 3",
        ),
        ("b.npz,,,wave,ben", "line 4: the mark 'push' .* line 5"),
    ],
)
def test_a_bad_mark_is_named(load, row, message):
    with pytest.raises(DorfError, match=message):
        load(CLEAN + row)


@pytest.mark.parametrize("columns", ["start,room", "End,room", "start,begin", "start_frame,end_frame"])
def test_columns_that_give_no_seconds_are_refused(load, columns):
    with pytest.raises(DorfError, match=f"line 1: .*'{columns.split(',')[0].lower()}'"):
        load(CLEAN.replace("start,end", columns))


def test_a_mark_beyond_the_file_is_named_when_it_is_read(load):
    rounded, long, late = load(HEADER + "a.npz,8,10.1,push,ana\nb.npz,8,11,push,ana\nb.npz,20,21,push,ana")
    assert rounded.load()[0].csi.shape[-1] == 200
    for each, line in [(long, 3), (late, 4)]:
        with pytest.raises(DorfError, match=f"marks.csv, line {line} ends at .* lasts 9.99 s"):
            each.load()


def test_a_file_without_a_clock_needs_a_rate(load, tmp_path):
    np.save(tmp_path / "c.npy", simulate.gesture("circle").capture.csi)
    text = HEADER + "c.npy,1,2,push,ana"
    with pytest.raises(DorfError, match="--rate"):
        load(text)[0].load()
    assert load(text, rate_hz=50)[0].load()[0].csi.shape[-1] == 50


def test_ignored_and_skipped_rows_give_no_trial_and_no_background(load):
    data = load(CLEAN + "a.npz,3,6,Ignore,\na.npz,7,8,,ana\n")
    assert len(data) == 3 and [reason for _, reason in data.skipped] == ["line 6: the label is empty"]
    assert data[0].source.marks == ((1.25, 2.5), (2.5, 4), (3, 6), (7, 8))


def test_empty_times_mean_the_whole_file(load):
    cut, whole = load(HEADER + "a.npz,1,2,push,ana\nb.npz,,,wave,ana")
    assert isinstance(cut.source, Marked) and not isinstance(whole.source, Marked)
    assert whole.name == "b.npz" and whole.load()[0].csi.shape[-1] == 1000


def test_receivers_are_joined_mark_by_mark(load, tmp_path):
    save(tmp_path / "s.rx1.npz", 2)
    save(tmp_path / "s.rx2.npz", 3)
    rows = [f"s.rx{rx}.npz,{at},{at + 1},push,ana\n" for rx in (1, 2) for at in (1, 3)]
    data = load(HEADER + "".join(rows) + "s.rx2.npz,5,6,ignore,ana")
    assert [len(each.load()) for each in data] == [2, 2]
    assert data[0].source.marks == ((1, 2), (3, 4), (5, 6))


def test_a_file_is_read_once_for_all_its_marks_and_again_when_it_changes(load, tmp_path, monkeypatch):
    rows = [f"{name}.npz,{at},{at + 1},{'xyz'[at % 3]},ana\n" for at in range(9) for name in "ab"]
    data, calls = load(HEADER + "".join(rows)), []
    monkeypatch.setattr(recent, "_MOST_BYTES", 0)
    monkeypatch.setattr(recent, "_memory", recent._Memory())
    for name in ("read", "file_digest"):
        real = getattr(trial, name)
        monkeypatch.setattr(trial, name, lambda *a, real=real, **k: calls.append(a) or real(*a, **k))
    digests = [each.load() and each.digest for each in data]
    assert len(calls) == 4 and len(recent._memory.alive) == 1
    data[-1].load()[0].csi[:] = 0
    assert data[-1].load()[0].csi.any()
    other = save(tmp_path / "b.npz", 5, seconds=11)
    assert data[-1].digest != digests[-1]
    assert np.array_equal(data[-1].load()[0].csi, other.csi[..., 800:900])


def test_marks_are_no_copies_of_each_other_unless_they_hold_the_same_frames(load, tmp_path):
    rows = [f"a.npz,{2 * at},{2 * at + 2},{'xy'[at % 2]},ana\n" for at in range(5)]
    (tmp_path / "c.npz").write_bytes((tmp_path / "a.npz").read_bytes())
    suspects = dorf.check(load(HEADER + "".join(rows) + "c.npz,0,2,x,ana"))
    assert len([each for each in suspects if "copy" in each.reason]) == 1


def test_marked_files_are_read_as_whole_ones_are(load, tmp_path):
    for name in "cd":
        capture = simulate.gesture("circle", frames=400).capture
        np.savetxt(tmp_path / f"{name}.csv", np.abs(capture.csi[0].T), delimiter=",")
    marked = load(HEADER + "c.csv,0,2,x,ana\nd.csv,0,2,y,ana", rate_hz=100)
    whole = load(HEADER + "c.csv,,,x,ana\nd.csv,,,y,ana", rate_hz=100)
    assert whole[0].source.like and files_of(marked[0].source) == whole[0].source
    assert marked.notes == whole.notes


def test_real_marks(shared):
    data = load_dataset(shared / "data/marked/marks.csv")
    assert len(data) == 64 and not data.skipped
    assert list(data.labels[:4]) == ["standing_up", "walking", "turn", "sitting_down"]
    for each in data:
        assert each.load()[0].csi.shape[-1] == round(100 * (each.source.end_s - each.source.start_s))
    assert not [each for each in dorf.check(data) if "copy" in each.reason]

"""Recordings with a label for each frame."""

import gzip

import numpy as np
import pytest

import dorf
from dorf import DorfError, load_dataset, simulate
from dorf.datasets import load_datasets
from dorf.recognizer.unlabelled import in_files
from support.streams import packets

LABELS = ["NoActivity"] * 100 + ["push"] * 120 + ["wave"] * 80 + [""] * 50 + ["push"] * 50
RUNS = [(1, 2.2, "push"), (2.2, 3, "wave"), (3.5, 4, "push")]
CAPTURE = simulate.gesture("circle", frames=400, links=1).capture
AMPLITUDES = np.abs(CAPTURE.csi[0].T)
ROWS = [f"{at / 100:.2f}," + ",".join(f"{v:.5g}" for v in row) for at, row in enumerate(AMPLITUDES)]
NAMES = "time," + ",".join(f"amp_{tone}" for tone in range(52))


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def with_column(rows=ROWS, name="Label", labels=LABELS):
    return [f"{NAMES},{name}", *map(",".join, zip(rows, labels, strict=True))]


def runs(data):
    return [(round(t.source.start_s, 2), round(t.source.end_s, 2), t.fields["label"]) for t in data]


@pytest.mark.parametrize(
    ("recording", "beside", "lines"),
    [
        ("input_1.csv", "annotation_1.csv", LABELS),
        ("a.csv", "a.labels.txt", [*LABELS, "", ""]),
        ("a_data.csv", "a_Labels.csv", ["row;label", *(f"{at};{name}" for at, name in enumerate(LABELS))]),
    ],
)
def test_a_file_beside_the_recording(tmp_path, recording, beside, lines):
    write(tmp_path / recording, ROWS)
    write(tmp_path / beside, lines)
    data = load_dataset(tmp_path)
    assert runs(data) == runs(load_dataset(tmp_path / recording)) == RUNS and not data.skipped
    assert np.allclose(data[1].load()[0].csi[0].real.T, AMPLITUDES[220:300], rtol=1e-3)
    assert len(data[0].source.marks) == 3 and "'', 'NoActivity' are background" in data.notes[-1]


def test_vectors_of_labels_and_numbers_that_may_mean_no_activity(tmp_path):
    np.save(tmp_path / "e1-x.npy", AMPLITUDES)
    np.save(tmp_path / "e1-y.npy", np.repeat([0, 1], 200))
    with pytest.raises(DorfError, match="--rate"):
        load_dataset(tmp_path)
    data = load_dataset(tmp_path, rate_hz=100)
    assert runs(data) == [(0, 2, "0"), (2, 4, "1")] and "each is a class" in data.notes[-1]


def test_a_column_of_the_table(tmp_path):
    path = write(tmp_path / "a.csv", with_column())
    assert runs(load_dataset(path)) == runs(load_dataset(tmp_path)) == RUNS
    (tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert runs(load_dataset(tmp_path / "a.gz")) == RUNS
    assert runs(load_dataset(write(path, with_column(name="move")), frame_labels="move")) == RUNS
    assert runs(load_dataset(write(path, with_column()[1:]), frame_labels=54)) == RUNS


def test_a_column_after_the_list_of_an_esp32(tmp_path):
    lines = [line.decode().strip() for _, line in packets(CAPTURE, "esp32")]
    names = [f"c{at}" for at in range(lines[0].split("[")[0].count(","))]
    header = ",".join([*names, "data", "label"])
    path = write(tmp_path / "a.csv", [header, *map(",".join, zip(lines, LABELS, strict=True))])
    assert runs(load_dataset(path)) == RUNS


@pytest.mark.parametrize("header", [[], [NAMES]])
def test_skipped_rows_do_not_shift_the_labels(tmp_path, header):
    rows = [row.rpartition(",")[0] + ",nan" if 50 <= at < 80 else row for at, row in enumerate(ROWS)]
    assert dorf.read(write(tmp_path / "input_1.csv", header + rows)).csi.shape[-1] == 370
    write(tmp_path / "annotation_1.csv", LABELS)
    assert runs(load_dataset(tmp_path)) == RUNS
    assert runs(load_dataset(write(tmp_path / "a.csv", with_column(rows)))) == RUNS


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (LABELS[:-5], "400 frames, but annotation_1.csv has 395 labels"),
        (LABELS + LABELS, "has 800 labels"),
        (["1,push"] * 400, "several columns"),
        (["a", "b"] * 200, "change 399 times"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, lines, message):
    write(tmp_path / "input_1.csv", ROWS)
    write(tmp_path / "annotation_1.csv", lines)
    with pytest.raises(DorfError, match=message):
        load_dataset(tmp_path)
    write(tmp_path / "input_2.csv", ROWS)
    write(tmp_path / "annotation_2.csv", LABELS)
    data = load_dataset(tmp_path)
    assert len(data) == 3 and [path for path, _ in data.skipped] == ["input_1.csv"]


def test_two_places_for_labels_need_a_choice(tmp_path):
    labels = [f"{label},x" for label in LABELS]
    path = write(tmp_path / "a.csv", with_column(name="activity,class", labels=labels))
    with pytest.raises(DorfError, match="several of its columns"):
        load_dataset(path)
    assert runs(load_dataset(path, frame_labels="activity")) == RUNS


def test_a_manifest_names_the_file_or_the_column(tmp_path):
    write(tmp_path / "a.csv", ROWS)
    write(tmp_path / "truth/1.txt", LABELS)
    write(tmp_path / "b.csv", with_column(name="move"))
    rows = ["path,labels,subject", "a.csv,truth/1.txt,ana", "b.csv,move,ben"]
    data = load_dataset(write(tmp_path / "list.csv", rows))
    assert runs(data) == RUNS * 2 and data.field_names == ("subject", "label")


def test_a_pattern_keeps_whole_files_unless_labels_are_wanted(tmp_path):
    write(tmp_path / "ana/input_1.csv", ROWS)
    write(tmp_path / "ana/annotation_1.csv", LABELS)
    write(tmp_path / "ben/input_1.csv", ROWS)
    write(tmp_path / "ben/annotation_1.csv", ["none"] * 400)
    (data,) = load_datasets([tmp_path], ["{subject}/input_*"])
    assert runs(data[:3]) == RUNS and data.labels[3] == "background" and not data.skipped
    assert len(load_dataset(tmp_path, "{subject}/*", frame_labels=True)) == 4
    assert len(in_files([tmp_path], "*/input_*")) == 2
    whole = load_dataset(tmp_path, "{label}/input_*")
    assert len(whole) == 2 and any("a label for each frame" in note for note in whole.notes)


def test_real_labels_of_each_frame_give_the_same_trials_as_their_marks(shared, tmp_path):
    marked = load_dataset(shared / "data/marked/marks.csv")[:4]
    (whole,) = marked[0].source.whole()
    labels = np.full(len(whole.times), "none", "U20")
    for each in marked:
        labels[round(100 * each.source.start_s) : round(100 * each.source.end_s)] = each.fields["label"]
    (tmp_path / "a-x.npz").symlink_to(marked[0].source.recording.paths[0])
    np.save(tmp_path / "a-y.npy", labels)
    for ours, theirs in zip(load_dataset(tmp_path), marked, strict=True):
        assert ours.fields["label"] == theirs.fields["label"]
        assert np.array_equal(ours.load()[0].csi, theirs.load()[0].csi)


def test_the_label_column_of_a_real_log(shared):
    data = load_dataset(shared / "captures/faults/esp32_label_no_brackets.csv")
    assert set(data.labels) == {"Still"}

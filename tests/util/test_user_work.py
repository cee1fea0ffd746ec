"""Files that dorf wrote are not replaced once they hold an edit, a calibration or an adaptation."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

import dorf
from dorf import DorfError, Recognizer
from dorf.cli import build_app
from support.evaluation import Nearest, arrays

STORED = Path(__file__).parents[1] / "release/stored"


def run(line):
    """The error that the command ends with, as text."""
    done = CliRunner().invoke(build_app(line.split()), line.split())
    assert done.exit_code == 0 or isinstance(done.exception, DorfError), done.output
    return str(done.exception or "")


def check_refused_unless_overwriting(line, reason):
    path = Path(line.split()[-1])
    before = path.read_bytes()
    error = run(line)
    assert reason in error and "--overwrite" in error and path.read_bytes() == before
    assert run(f"{line} --overwrite") == "" and path.read_bytes() != before
    assert run(line) == ""


@pytest.fixture(scope="module")
def report():
    return dorf.evaluate(arrays(), Nearest)


@pytest.mark.parametrize("suffix", ["html", "json", "csv", "md", "tex", "pdf", "svg", "png"])
def test_any_edit_of_a_report_keeps_it(report, tmp_path, suffix):
    report.save(path := tmp_path / f"accuracy.{suffix}")
    written = path.read_bytes()
    middle = written.index(b"1", len(written) // 2)
    for edited in (written + b"mine", written[:middle] + b"2" + written[middle + 1 :], written[:-20]):
        path.write_bytes(edited)
        with pytest.raises(DorfError, match="was edited"):
            report.save(path)
        assert path.read_bytes() == edited
    with dorf.overwriting():
        report.save(path)
    report.save(path)


def test_a_report_with_its_digest_is_still_plain_data(report, tmp_path):
    report.save(path := tmp_path / "r.csv")
    *figures, last = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert figures == list(csv.DictReader(report.to_csv().removeprefix("\ufeff").splitlines()))
    assert last["measure"] == "sha256" and np.isnan(float(last["value"]))
    (printed := tmp_path / "r.json").write_text(json.dumps(report.to_dict()))
    report.save(printed)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_picture_with_its_digest_has_the_same_pixels(tmp_path, suffix):
    figure = Figure(figsize=(2, 1))
    figure.text(0.5, 0.5, "CSI")
    dorf.plot.save_figure(figure, ours := tmp_path / f"ours.{suffix}")
    figure.savefig(plain := tmp_path / f"plain.{suffix}")
    with Image.open(ours) as picture:
        picture.verify()
    with Image.open(ours) as picture, Image.open(plain) as expected:
        np.testing.assert_array_equal(picture, expected)


@pytest.mark.parametrize(
    "line",
    [
        "show wave.pcap -o out.jpg",
        "show wave.pcap --end 1 -o out.gif",
        "evaluate recordings --report out.md",
    ],
)
def test_a_command_replaces_its_edited_output_only_when_told_to(line, at_desk):
    assert run(line) == ""
    with Path(line.split()[-1]).open("ab") as file:
        file.write(b"mine")
    check_refused_unless_overwriting(line, "was edited")


def test_an_export_to_which_the_user_added_an_array_is_kept(at_desk):
    line = "extract wave.pcap -o out.npz"
    assert run(line) == ""
    with np.load("out.npz") as saved:
        np.savez("out.npz", **dict(saved), labels=[1])
    check_refused_unless_overwriting(line, "was edited")
    with zipfile.ZipFile("out.npz", "a") as archive:
        archive.writestr("notes.txt", "mine")
    check_refused_unless_overwriting(line, "was edited")


def test_overwriting_never_reaches_a_recording_or_another_program_s_picture(at_desk):
    Figure(figsize=(15, 7)).savefig("theirs.png")
    for line in ("show wave.pcap -o theirs.png", "train recordings -o wave.pcap"):
        assert "that dorf wrote" in run(f"{line} --overwrite")


@pytest.mark.parametrize(
    ("first", "second", "lost"),
    [
        ("calibrate m.dorf recordings/ana", "train recordings", "calibration"),
        ("calibrate m.dorf recordings/ana", "calibrate m.dorf recordings/ben", "calibration"),
        ("calibrate m.dorf recordings/ana", "adapt m.dorf recordings/ana", "calibration"),
        ("adapt m.dorf recordings/ana", "calibrate m.dorf recordings/ana", "adaptation"),
        ("adapt m.dorf recordings/ana", "adapt m.dorf recordings/ben", "adaptation"),
    ],
)
def test_a_personalised_model_is_replaced_by_one_without_that_work_only_when_told_to(
    first, second, lost, at_desk
):
    assert run(f"{first} -o mine.dorf") == ""
    check_refused_unless_overwriting(f"{second} -o mine.dorf", f"holds {lost} that")


def test_train_refuses_before_it_reads_the_data(at_desk):
    run("calibrate m.dorf recordings/ana -o mine.dorf")
    assert "holds calibration" in run("train absent -o mine.dorf")


def test_a_model_is_replaced_by_one_that_has_its_work_or_came_from_it(at_desk):
    assert run("calibrate m.dorf recordings/ana -o mine.dorf") == ""
    shutil.copy("recordings/ben/circle/1.npz", "recordings/ana/circle/5.npz")
    for line in (
        "calibrate m.dorf recordings/ana",
        "adapt mine.dorf recordings/cho",
        "adapt mine.dorf --undo",
    ):
        assert run(f"{line} -o mine.dorf") == ""
    model = Recognizer.load("mine.dorf")
    assert (model.calibrated_, model.adapted_) == (9, 0)
    model.adapt("recordings/cho").save("mine.dorf")
    model.unadapt().save("mine.dorf")
    with pytest.raises(DorfError, match="holds calibration"):
        model.fit("recordings").save("mine.dorf")


def test_a_model_is_not_saved_over_work_that_was_added_since_it_was_loaded(at_desk):
    model = Recognizer.load("m.dorf")
    Recognizer.load("m.dorf").calibrate("recordings/ana").save("m.dorf")
    with pytest.raises(DorfError, match="holds calibration"):
        model.adapt("recordings/ana").save("m.dorf")


def test_the_method_of_a_calibrated_model_does_not_replace_it_once_trained_anew(at_desk):
    Recognizer.load("m.dorf").calibrate("recordings/ana").save("m.dorf")
    with pytest.raises(DorfError, match="holds calibration"):
        Recognizer(Recognizer.load("m.dorf").method_).fit("recordings").save("m.dorf")


@pytest.mark.parametrize("name", ["dorf-intel-calibrated", "0.2.0/calibrated", "0.2.0/adapted"])
def test_personalised_models_of_earlier_releases_are_kept(name, tmp_path):
    plain = Recognizer.load(STORED / "dorf-intel.dorf")
    with pytest.raises(DorfError, match="that the new model lacks"):
        plain.save(shutil.copy(STORED / f"{name}.dorf", tmp_path))
    plain.save(shutil.copy(STORED / "dorf-200hz.dorf", tmp_path))

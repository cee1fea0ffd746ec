"""Reports as files for a paper, and in a notebook."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from dorf import DorfError, evaluate
from support import evaluation
from support.evaluation import Guess, Nearest, Speed, arrays, blocks, table, write_folder

NAMES = [
    r"\input{absent} 100% a_b&c",
    "=1+1",
    "a;-2+3",
    "[x](y) <b>|*z* `q`",
    '$x^{$ #~ -- "é"',
]
SUFFIXES = [".html", ".json", ".csv", ".md", ".tex", ".pdf", ".svg", ".PNG"]


@pytest.fixture(scope="module")
def report():
    return evaluate(arrays(table(NAMES[1:4], NAMES)), [Nearest, Guess], calibrate=[1, 2], seed=[0, 1])


@pytest.fixture(scope="module")
def plain():
    return evaluate(arrays(), Nearest)


def test_the_extension_decides_the_format_and_only_dorfs_own_file_is_replaced(plain, tmp_path):
    starts = ["<!doctype html>", "{", "\ufeffmethod,", "<!--", "% ", "%PDF", "<?xml", "\ufffdPNG"]
    for suffix, start in zip(SUFFIXES, starts, strict=True):
        path = tmp_path / f"accuracy{suffix}"
        plain.save(path)
        plain.save(path)
        assert path.read_text("utf-8", "replace").lstrip().startswith(start)
        (theirs := tmp_path / f"theirs{suffix}").write_text(f"{start} someone's own")
        with pytest.raises(DorfError, match="will not be replaced"):
            plain.save(theirs)
        assert theirs.read_text() == f"{start} someone's own"
    assert json.loads((tmp_path / "accuracy.json").read_text()) == plain.to_dict()
    with pytest.raises(DorfError, match="must end in one of"):
        plain.save(tmp_path / "table.xlsx")


def test_json_keeps_every_released_key(plain):
    printed = plain.to_dict()
    released = (
        "methods best not_run data data_options simulated trials classes chance by new_people calibrate"
    )
    assert {*released.split(), "seed", "versions", "skipped", "notes"} <= set(printed)
    released = "mean std folds trials macro_f1 ece settings reconstruction confusion against_best controls"
    assert {*released.split(), "predictions", "per_class"} <= set(printed["methods"]["nearest"])
    assert (printed["by"], printed["seed"], printed["calibrate"]) == ("subject", 0, None)


def test_each_class_has_its_figures_and_the_wrong_trials_are_named():
    report = evaluate(arrays(), Guess)
    result = report.methods["guess"]
    assert result.per_class == {"circle": (9, 1, 0.5, 2 / 3), "push": (9, 0, None, 0)}
    assert [each.trial for each in result.mistakes[:2]] == ["trial 3", "trial 4"]
    assert "wrong trials (9)" in report.to_html() and "trial 17" in report.to_html()


def test_no_cell_of_the_csv_is_a_formula(report):
    rows = list(csv.DictReader(io.StringIO(report.to_csv().removeprefix("\ufeff"))))
    recalls = {
        row["of"]: row["value"] for row in rows if (row["method"], row["measure"]) == ("nearest", "recall")
    }
    assert recalls == dict.fromkeys([NAMES[0], "'=1+1", "a;'-2+3", *NAMES[3:]], "1.0")
    assert [float(row["value"]) for row in rows if row["measure"] == "accuracy"] == [1, pytest.approx(0.2)]


def test_markdown_shows_names_as_they_are(report):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse(report.to_markdown())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"} and set(NAMES) <= {child.content for child in inline}


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and poppler"
)
def test_latex_compiles_and_shows_names_as_they_are(report, tmp_path):
    report.save(tmp_path / "tables.tex")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    text = subprocess.check_output(["pdftotext", tmp_path / "paper.pdf", "-"], text=True)
    for words in (r"\input{absent} 100%", "b&c", "=1+1", "[x](y) <b>|*z*", "--", "100.0"):
        assert words in text


def test_figures_keep_names_as_text_and_a_name_picks_one(report, tmp_path):
    def texts(name):
        report.save(tmp_path / name)
        return {
            each.text for each in ElementTree.parse(tmp_path / name).iter("{http://www.w3.org/2000/svg}text")
        }

    sheet, one = texts("all.svg"), texts("fig2-Confusion.svg")
    assert {*NAMES, "Taken for"} <= one < sheet
    assert {"Calibration trials per label", "Doppler (Hz)"} <= sheet - one


def test_mean_spectrograms_show_each_class_at_its_own_frequency_on_one_scale():
    means = evaluate(blocks(3), Speed).spectrograms
    peaks = {label: abs(means.frequencies[db.mean(axis=1).argmax()]) for label, db in means.decibels.items()}
    assert peaks == pytest.approx({"circle": 5, "push": 20}, abs=1.5)
    assert means.trials == {"circle": 9, "push": 9}
    assert means.limits[1] == pytest.approx(np.max(list(means.decibels.values())), abs=3)


def test_a_notebook_shows_each_thing_and_the_first_plot(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        "import dorf\ndata = dorf.simulate.dataset(2, 2, 2, frames=300, links=1)\n"
        "data = data.with_fields(label=['<i>', '<i>', 'b', 'b'] * 2)\ndata",
        "(capture,) = data[0].load()\ncapture",
        "report = dorf.evaluate(data)\nreport",
        "report.figure('accuracy')",
        "dorf.plot.overview(capture)",
        "dorf.plot.spectrogram(capture);",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=tmp_path, timeout=200)
    assert all(len(cell.outputs) == 1 for cell in notebook.cells), notebook.cells
    data, capture, report, *figures = (cell.outputs[0].data for cell in notebook.cells)
    assert "<td>person2</td><td>2</td><td>2</td>" in data["text/html"] and "2.437" in capture["text/html"]
    assert "Accuracy (%)" in report["text/html"] and "<html" not in report["text/html"]
    assert "<i>" not in data["text/html"] + report["text/html"]
    assert all("image/png" in figure for figure in figures)


def test_a_report_that_fails_does_not_cost_the_later_ones(cli, tmp_path):
    write_folder(tmp_path / "data")
    (tmp_path / "gone").mkdir()
    # Loading the method removes a folder after the paths were checked, as can happen during a long run.
    (tmp_path / "mine.py").write_text(f"import os\nos.rmdir('gone')\n{Path(evaluation.__file__).read_text()}")
    reports = [f"--report={name}" for name in ("first.md", "gone/second.json", "third.csv")]
    done = cli("evaluate", "data", "--method", "mine.py:Nearest", *reports, cwd=tmp_path, status=1)
    assert "second.json was not written" in done.stderr
    assert (tmp_path / "first.md").exists() and (tmp_path / "third.csv").exists()

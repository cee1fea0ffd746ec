"""What `dorf evaluate` prints and writes."""

import json
import os
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from dorf import evaluate
from dorf.datasets import Skipped
from support import evaluation
from support.evaluation import Guess, Nearest, arrays, table, write_folder

OWN = f"{evaluation.__file__}:Nearest"
MARKUP = ['<script>alert("x")</script>', '"><img src=x>{{ 7*7 }}', "[bold]\x1b[2J\u202e"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_the_page_is_self_contained_and_names_stay_text():
    data = arrays(table(MARKUP, MARKUP[:2]))
    data.name, data.skipped = MARKUP[0], (Skipped(MARKUP[1], MARKUP[0]),)
    page = Page(evaluate(data, [Nearest, Guess], seed=41).to_html())
    assert not {"script", "img", "link"} & set(page.tags) and not {"src", "href"} & page.attributes
    assert {*MARKUP, "seed = 41, power = 1.0", "Skipped files (1)"} <= set(page.texts)
    assert page.tags.count("circle") == 6 and page.tags.count("figure") == 2


def test_many_labels_give_a_list_of_mistakes_in_place_of_the_matrix():
    data = arrays(table(["ana", "ben"], ["a", "b"], 31)).with_fields(label=list(range(62)) * 2)
    assert "guess: the commonest mistakes" in evaluate(data, Guess).to_html()


def test_names_stay_text_in_the_terminal():
    text = str(evaluate(arrays(table(MARKUP)), Nearest))
    assert r"[bold]\x1b[2J\u202e" in text and "\x1b" not in text


def test_simulated_data_and_reconstructions_are_marked():
    class Rebuilt(Nearest):
        reconstruction = True

    marked, plain = evaluate(arrays(simulated=True), Rebuilt), evaluate(arrays(), Nearest)
    for render in (str, lambda report: report.to_html()):
        for words in ("The data is simulated", "A reconstruction"):
            assert words in render(marked) and words not in render(plain)
    assert marked.to_dict()["simulated"] and marked.to_dict()["methods"]["nearest"]["reconstruction"]


def test_json_and_page(cli, tmp_path):
    folder = write_folder(tmp_path / "data", "{}_{}_{}.npz")
    (folder / "ana_push_9.npz").write_text("no capture")
    arguments = ["evaluate", folder, "--pattern", "{subject}_{label}_{trial}.npz", "--method", OWN]
    done = cli(*arguments, "--json", "--report", tmp_path / "out.html")
    printed = json.loads(done.stdout)
    scores = {key: printed["methods"]["nearest"][key] for key in ("mean", "std", "folds")}
    assert scores == {"mean": 1, "std": 0, "folds": {"ana": 1, "ben": 1, "cho": 1}}
    assert printed["data_options"] == {"pattern": "{subject}_{label}_{trial}.npz"}
    assert [entry["path"] for entry in printed["skipped"]] == ["ana_push_9.npz"]
    assert "ana_push_9.npz" in Page((tmp_path / "out.html").read_text("utf-8")).texts
    assert "19/19" in done.stderr and "3/3" in done.stderr

    lines = [line.split() for line in cli(*arguments).stdout.splitlines()]
    assert ["nearest", "100.0", "0.0", "100.0"] in [line[:4] for line in lines] and ["ben", "100.0"] in lines


def test_the_page_never_replaces_a_recording(cli, tmp_path):
    recording = write_folder(tmp_path) / "ana/push/1.npz"
    before = recording.read_bytes()
    assert "must end in one of" in cli("evaluate", tmp_path, "--report", recording, status=1).stderr
    assert "no folder" in cli("evaluate", tmp_path, "--report", tmp_path / "a/b.html", status=1).stderr
    assert recording.read_bytes() == before


BUSY = """
from support.evaluation import Nearest

class Busy(Nearest):
    def fit(self, features, labels, groups):
        print("training", flush=True)
        while True:
            sum(range(1000))
"""


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_run_whose_folds_are_in_threads(tmp_path):
    (tmp_path / "busy.py").write_text(BUSY)
    command = [sys.executable, "-m", "dorf", "evaluate", write_folder(tmp_path / "data")]
    with subprocess.Popen(
        [*command, "--method", f"{tmp_path / 'busy.py'}:Busy"],
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert "training" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert "Traceback" not in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 130

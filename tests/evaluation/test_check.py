"""`dorf check`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import Dataset, simulate
from dorf.evaluation import wrong_labels
from support.evaluation import write_capture


@pytest.fixture(scope="module")
def clean():
    data = simulate.dataset(2, ["circle", "push-pull"], 6, frames=300, links=2, subcarriers=30)
    return Dataset.from_captures([trial.load() for trial in data], data.labels, data.subjects)


def test_sound_trials_raise_no_suspicion(clean):
    assert dorf.check(clean) == []


def test_each_kind_of_fault_is_named(clean):
    captures, names = [trial.load()[0] for trial in clean], clean.labels.astype(object)
    radio = {"links": 2, "subcarriers": 30}
    names[0] = "push-pull"
    captures[2] = simulate.still(3, **radio).capture
    captures[7] = captures[7].take(slice(90, 210))
    captures[9] = captures[9].take(np.r_[:40, 140:300])
    captures[13] = captures[12].take(slice(10, None))
    captures[15] = simulate.gesture("circle", frames=150, rate_hz=50, links=1).capture
    captures[19] = replace(captures[19], times=None)
    captures[21] = captures[21].take(slice(5))
    reasons = dict(dorf.check(Dataset.from_captures(captures, names, clean.subjects)))
    expected = {
        0: "probably another label: it looks like circle",
        2: "no motion",
        7: "cut short: 1.2 s, where 3.0 s is usual",
        9: "gaps: 1.0 of its 3.0 s are lost",
        13: "a copy: it has the same content as trial 12",
        15: "1 link in place of 2 links, 52 tones in place of 30 tones, 50 Hz in place of 100 Hz",
        19: "no clock",
        21: "unusable",
    }
    assert set(reasons) == {f"trial {at}" for at in expected}
    for at, words in expected.items():
        assert words in reasons[f"trial {at}"]


def test_a_large_set_is_judged_in_parts(monkeypatch):
    monkeypatch.setattr(wrong_labels, "_MOST_TOGETHER", 50)
    truth, people = np.arange(120) % 3, np.arange(120) // 60
    rows = np.random.default_rng(0).standard_normal((120, 90)) + np.eye(3)[truth].repeat(30, axis=1) * 2
    given = np.where(np.isin(np.arange(120), [5, 100]), 0, truth)
    rivals, margins = wrong_labels.other_labels(rows.__getitem__, given, people)
    assert np.flatnonzero(margins > 0).tolist() == [5, 100] and rivals[[5, 100]].tolist() == [2, 1]


def test_the_command_prints_a_line_for_each_suspect(cli, clean, tmp_path):
    for trial in clean:
        write_capture(tmp_path / "{subject}/{label}".format(**trial.fields) / trial.name, trial.load()[0].csi)
    shutil.copy(tmp_path / "person1/circle/trial 0", tmp_path / "person1/circle/trial 0 copy")
    done = cli("check", tmp_path, "--json")
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {
            "path": "person1/circle/trial 0 copy",
            "reason": "a copy: it has the same content as person1/circle/trial 0",
        }
    ]
    assert "Suspect trials: 1 of 25." in done.stderr


def test_planted_labels_and_foreign_files_come_first_in_real_gestures(shared):
    data = dorf.load_dataset(shared / "data/gestures", "{subject}_{label}_{trial}.dat")
    random = np.random.default_rng(7)
    wrong, names = random.choice(len(data), 15, replace=False), data.labels.astype(int)
    names[wrong] = (names[wrong] + random.integers(0, 5, 15)) % 6 + 1
    foreign = [next((shared / "data/wiar").glob("*/csi_a1_*")), shared / "data/esp32/s1/FA/01.npz"]
    planted = Dataset.from_captures(
        [*data, *foreign], [*names, 1, 2], [*data.subjects, *data.subjects[[0, -1]]]
    )
    first = {suspect.path for suspect in dorf.check(planted)[:25]}
    assert len(first & {planted[at].name for at in [*wrong, -2, -1]}) >= 15

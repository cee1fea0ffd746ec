"""What `dorf live --adapt` keeps beside the model, and what it does when it cannot."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf.simulate import Person, encode
from support.streams import LABELS

STORED = Path(__file__).parents[1] / "release/stored/0.2.0"
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and limits")


@pytest.fixture
def model(model_for, tmp_path):
    return Path(shutil.copy(model_for(), tmp_path))


@pytest.fixture(scope="module")
def stream():
    """Gestures that are all clear enough to be learned."""
    return encode.nexmon_pcap(simulate.stream(["push-pull"] * 6, person=Person()).capture)


def run_live(model, stream, start="import dorf.cli"):
    command = [sys.executable, "-B", "-c", f"{start}; dorf.cli.main()", "live", model, "--adapt"]
    done = subprocess.run([*command, "--source", "-"], input=stream, capture_output=True)
    assert b"Traceback" not in done.stderr
    return done.returncode, done.stdout.count(b"%"), done.stderr.decode()


def learn(adaptation, *seeds):
    for seed in seeds:
        adaptation.add((simulate.gesture(LABELS[seed % 2], frames=400, seed=seed).capture,))
    adaptation.commit()
    return adaptation


def kept(model):
    return live.Adaptation(model).model.adapted_


def test_adapting_goes_on_after_a_restart_and_leaves_the_model_alone(model, model_for, stream):
    count = 0
    for _ in range(2):
        status, gestures, notes = run_live(model, stream)
        assert status == 0 and f"({count} gestures so far)" in notes
        count += gestures
    assert model.read_bytes() == model_for().read_bytes() and kept(model) == count > 8
    model.write_bytes(model_for(links=1).read_bytes())
    assert kept(model) == 0


def test_two_programs_keep_each_other_s_gestures(model):
    first, second = live.Adaptation(model), live.Adaptation(model)
    learn(first, 0, 1)
    learn(second, 2, 3, 4)
    learn(first, 5)
    alone = learn(live.Adaptation(dorf.Recognizer.load(model)), 0, 1, 2, 3, 4, 5).model
    trial = [simulate.gesture(LABELS[0], frames=400, person=3).capture]
    together = live.Adaptation(model).model
    assert together.adapted_ == 6
    np.testing.assert_allclose(together.predict_proba(trial), alone.predict_proba(trial), atol=1e-6)


def test_programs_that_save_at_the_same_moment_lose_nothing(model):
    script = f"""import sys, dorf
adaptation = dorf.live.Adaptation(sys.argv[1])
gesture = (dorf.simulate.gesture({LABELS[0]!r}, frames=400).capture,)
print(flush=True)
input()
for _ in range(15):
    adaptation.add(gesture)
    adaptation.commit()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    programs = [subprocess.Popen([sys.executable, "-c", script, model], **pipes) for _ in range(2)]
    for program in programs:
        program.stdout.readline()
    for program in programs:
        program.stdin.write(b"\n")
    for program in programs:
        program.communicate()
    assert kept(model) == 30


@posix_only
def test_on_a_full_disk_recognition_goes_on_and_the_status_is_1(model, stream):
    before = (path := learn(live.Adaptation(model), 0).path).read_bytes()
    limit = "from resource import *; import dorf.cli; setrlimit(RLIMIT_FSIZE, (50, 50))"
    status, gestures, notes = run_live(model, stream, limit)
    assert status == 1 and gestures > 4 and "error: what was learned cannot be kept" in notes
    assert path.read_bytes() == before


def test_gestures_that_could_not_be_saved_are_saved_once_there_is_room(model, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    adaptation = live.Adaptation(model)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space" in learn(adaptation, 0, 1).problem and not adaptation.path.exists()
        assert adaptation.model.adapted_ == 2
        with pytest.raises(DorfError, match="No space"), adaptation.running(is_replay=False):
            pass
    assert learn(adaptation, 2).problem is None and kept(model) == 3


@pytest.mark.parametrize("length", [5, -100])
def test_a_cut_side_file_is_set_aside(model, stream, length):
    path = learn(live.Adaptation(model), 0).path
    path.write_bytes(cut := path.read_bytes()[:length])
    status, gestures, notes = run_live(model, stream)
    assert status == 0 and kept(model) == gestures > 4 and "adapting starts afresh" in notes
    assert path.with_suffix(".damaged-1.dorf").read_bytes() == cut


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o400])
def test_the_side_file_is_as_private_as_the_model(model, mode):
    model.chmod(mode)
    path = learn(live.Adaptation(model), 0).path
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    assert learn(live.Adaptation(model), 1).path.stat().st_mode & 0o777 == 0o600


def test_a_replay_adapts_and_writes_nothing(cli, model, stream, tmp_path):
    learn(live.Adaptation(model), 0)
    (replay := tmp_path / "a.pcap").write_bytes(stream)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "not kept (1 gestures so far)" in cli("live", model, "--source", replay, "--adapt").stderr
    with replay.open("rb") as file:
        cli("live", model, "--source", "-", "--adapt", stdin=file)
    for source in (replay, dorf.read(replay)):
        adaptation = live.Adaptation(model)
        gestures = [event for event in live.recognize(adaptation, source) if not event.reason]
        assert adaptation.model.adapted_ == 1 + len(gestures) > 5
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_side_file_of_release_0_2_0_is_taken_up(tmp_path):
    model = shutil.copy(STORED / "three-antennas.dorf", tmp_path)
    shutil.copy(STORED / "adapted.dorf", tmp_path / "three-antennas.adapted-a2c792ea.dorf")
    assert kept(model) == dorf.Recognizer.load(STORED / "adapted.dorf").adapted_ > 0

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import dorf
from dorf import DorfError, NotApplicableError, Recognizer, simulate
from dorf.methods.default import Dorf
from dorf.recognizer import describe_model, model_file

KEPT = Path(__file__).parents[1] / "release" / "stored"
MODEL, TRIAL = KEPT / "version1.dorf", KEPT / "version1.npz"


def test_a_saved_model_predicts_exactly_as_before(tmp_path):
    model = Recognizer.load(MODEL).calibrate([TRIAL], ["wäve"])
    model.save(tmp_path / "m")
    loaded = Recognizer.load(tmp_path / "m")
    assert loaded.recognize(TRIAL) == model.recognize(TRIAL) and loaded.recognize(TRIAL).label == "wäve"
    assert loaded.get_params()["method"].kernels == 20


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_an_error(tmp_path_factory, place, cut):
    content, path = bytearray(MODEL.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.dorf"
    at = int(place**4 * len(content))
    content[at] ^= 0x55
    path.write_bytes(content[:at] if cut else content)
    with pytest.raises(DorfError, match=r"damaged\.dorf"):
        Recognizer.load(path)


@pytest.mark.parametrize(
    ("change", "message"), [({"version": "4"}, "version 4.*upgrade"), ({"format": "pt"}, "no dorf model")]
)
def test_other_files_are_named_for_what_they_are(tmp_path, change, message):
    with safe_open(MODEL, "numpy") as file:
        save_file(load_file(MODEL), tmp_path / "m.dorf", file.metadata() | change)
    with pytest.raises(DorfError, match=message):
        Recognizer.load(tmp_path / "m.dorf")


def test_a_model_of_the_first_release_refuses_what_that_release_misread():
    capture, model = dorf.read(TRIAL), Recognizer.load(MODEL)
    capture = replace(capture, info=replace(capture.info, corrected="0.1.0 swapped two antennas"))
    for use in (model.recognize, model.predict):
        with pytest.raises(NotApplicableError, match=r"swapped two antennas\. Train it again"):
            use(capture)


def test_a_file_past_the_limit_is_not_read(monkeypatch):
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(DorfError, match="limit"):
        Recognizer.load(MODEL)


def test_saving_replaces_a_model_but_never_a_recording(tmp_path):
    model, recording = Recognizer.load(MODEL), Path(shutil.copy(TRIAL, tmp_path))
    for _ in range(2):
        model.save(tmp_path / "m.bin")
    with pytest.raises(DorfError, match="is no model"):
        model.save(recording)
    assert recording.read_bytes() == TRIAL.read_bytes()


def test_a_method_of_ones_own_is_not_saved(tmp_path):
    @dataclass
    class Mine(Dorf):
        kernels: int = 5

    with pytest.raises(DorfError, match="would run its code"):
        Recognizer(Mine()).fit(simulate.dataset(1, 2, 1)).save(tmp_path / "m.dorf")


def test_predicting_imports_nothing_heavy():
    code = "import dorf, sys; dorf.Recognizer.load(sys.argv[1]).recognize(sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, MODEL, TRIAL], text=True)
    assert not {"torch", "sklearn", "scipy", "matplotlib", "joblib"} & set(modules.split())


def record(folder, data):
    for trial in data:
        capture, path = trial.load()[0], folder / f"{trial.name}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, csi=capture.csi, times=capture.times)
    return folder


def test_train_predict_and_calibrate_from_the_command_line(cli, tmp_path):
    data = record(tmp_path / "data", simulate.dataset(3, ["circle", "push-pull"], 3, frames=350))
    broken, model = data / "person1" / "circle" / "9.npz", tmp_path / "m.dorf"
    broken.write_text("no capture")
    done = cli("train", data, "--method", "dorf:kernels=100", "-o", model)
    assert "18 trials (1 skipped)" in done.stdout and "9.npz" in done.stderr
    assert str(Recognizer.load(model).estimate_) in done.stdout and "from 18 trials" in done.stdout

    wave = data / "person2" / "circle" / "1.npz"
    done = cli("predict", model, broken, tmp_path / "absent", wave, "--json", status=1)
    (line,) = map(json.loads, done.stdout.splitlines())
    assert (line["file"], line["label"], list(line["probabilities"])) == (
        str(wave),
        "circle",
        ["circle", "push-pull"],
    )
    assert "9.npz" in done.stderr and "absent" in done.stderr

    lines = cli("predict", model, data / "person2", "--sensitivity", 1).stdout.splitlines()
    assert [line.split("\t")[:2] for line in lines] == [
        [str(path), path.parent.name] for path in sorted(data.glob("person2/*/*"))
    ]
    np.save(bare := tmp_path / "bare.npy", dorf.read(wave).csi)
    assert "--rate" in cli("predict", model, bare, status=1).stderr
    assert "\tcircle\t" in cli("predict", model, bare, "--rate", 100).stdout

    adapted = tmp_path / "adapted.dorf"
    assert "6 trials (1 skipped)" in cli("adapt", model, data / "person1", "-o", adapted).stdout
    before, after = Recognizer.load(model), Recognizer.load(adapted)
    assert after.adapted_ == 6 and after.recognize(wave) != before.recognize(wave)
    cli("adapt", adapted, "--undo", "-o", adapted)
    assert Recognizer.load(adapted).recognize(wave) == before.recognize(wave)

    mine = record(tmp_path / "mine", simulate.dataset(1, ["shake"], 2, frames=350)) / "person1"
    shutil.copytree(mine / "shake", mine / "shake/.redone")
    assert "circle, push-pull, shake" in cli("calibrate", model, mine, "-o", model).stdout
    stream = simulate.stream(["push-pull", "shake"], person=0).capture
    np.savez(tmp_path / "long.npz", csi=stream.csi, times=stream.times)
    lines = cli("predict", model, tmp_path / "long.npz", "--segment", "--json").stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == ["push-pull", "shake"]


def test_a_model_of_two_receivers_takes_their_files_together(cli, tmp_path):
    for number, trial in enumerate(simulate.dataset(1, ["circle", "shake"], 3, frames=300, links=2)):
        capture, folder = trial.load()[0], tmp_path / "data" / trial.fields["label"]
        folder.mkdir(parents=True, exist_ok=True)
        for receiver, csi in enumerate(capture.csi, 1):
            np.savez(folder / f"{number}.rx{receiver}.npz", csi=csi[None], times=capture.times)
    model = tmp_path / "m.dorf"
    cli("train", tmp_path / "data", "--method", "dorf:kernels=100", "--sensitivity", 1, "-o", model)
    lines = cli("predict", model, folder, "--json").stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == ["shake"] * 3
    assert "1 receiver, and the model needs 2" in cli("predict", model, folder / "5.rx1.npz", status=1).stderr
    record, rows = describe_model(model)
    assert json.loads(json.dumps(record))["sensitivity"] == 1
    assert dict(rows)["trained on"].count("1 antenna") == 2

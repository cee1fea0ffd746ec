import os
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import dorf
from dorf.cli import COMMANDS, build_app

MODEL = Path(__file__).parents[1] / "release/stored/dorf-intel.dorf"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_repeated_option_is_a_list_or_refused(name):
    app = build_app([name])
    options = typer.main.get_command(app).commands[name].params
    single = [o.opts[0] for o in options if o.param_type_name == "option" and not (o.multiple or o.is_flag)]
    for option in single:
        done = CliRunner().invoke(app, [name, option, "1", option, "2"])
        assert done.exit_code == 2 and "is given 2 times" in done.output


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX file names")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
def test_names_stay_text_in_any_encoding(cli, encoding):
    name = os.fsdecode("\x1b[2J\r\u202e手".encode() + b"\xff")
    environment = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONUTF8": "1"}
    for arguments in (["predict", MODEL, name], ["predict", name, name]):
        said = cli(*arguments, status=1, env=environment).stderr
        assert "\\x1b[2J\\r\\u202e" + ("手" if encoding == "utf-8" else "\\u624b") + "\\xff" in said


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize(
    "line",
    [
        "train recordings -o out.dorf",
        "calibrate m.dorf recordings -o out.dorf",
        "adapt m.dorf wave.pcap -o out.dorf",
        "extract wave.pcap -o out.npz",
        "show wave.pcap -o out.png",
        "show wave.pcap -o out.gif",
        "evaluate recordings --report out.html",
        "evaluate recordings --report out.csv",
    ],
)
def test_no_command_writes_through_a_link_to_a_recording(line, at_desk):
    recording, arguments = Path("recordings/ana/circle/1.npz"), line.split()
    before = recording.read_bytes()
    Path(arguments[-1]).symlink_to(recording)
    done = CliRunner().invoke(build_app(arguments), arguments)
    assert "will not be replaced" in str(done.exception) and recording.read_bytes() == before


@pytest.mark.parametrize(
    "line", ["train {} -o out.dorf", "calibrate m.dorf {} -o out.dorf", "check {}", "evaluate {} --folds 2"]
)
def test_one_persons_folder_needs_no_pattern(line, at_desk):
    arguments = line.format("recordings/ana").split()
    assert CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False).exit_code == 0


def test_one_persons_folder_needs_no_pattern_in_python_either(at_desk):
    folder = "recordings/ana"
    model = dorf.Recognizer().fit(folder)
    assert model.classes_.tolist() == ["circle", "push-pull"] and model.calibrate(folder).calibrated_ == 8
    assert dorf.evaluate(folder, folds=2).trials == 8
    assert dorf.check(folder) == dorf.check(dorf.load_dataset(folder, "{label}/*"))
    with pytest.raises(dorf.DorfError, match="Give a pattern"):  # Its folders may as well be people.
        dorf.evaluate(folder)


@pytest.mark.parametrize(
    "line",
    [
        "train recordings -o out.dorf",
        "evaluate recordings",
        "check recordings",
        "calibrate m.dorf recordings/ana -o out.dorf",
        "adapt m.dorf recordings/ana -o out.dorf",
        "predict m.dorf recordings/ana/circle/1.npz",
        "predict m.dorf recordings/ana/circle/1.npz --segment",
        "show recordings/ana/circle/1.npz -o out.png",
    ],
)
def test_a_command_has_the_option_that_its_error_asks_for(line, at_desk):
    for path in Path("recordings").rglob("*.npz"):
        with np.load(path) as saved:
            arrays = dict(saved)
        csi = arrays.pop("csi")
        np.savez(path, left=csi, right=csi[::-1], **arrays)
    arguments = line.split()
    refused = CliRunner().invoke(build_app(arguments), arguments)
    assert "--variable" in refused.output + str(refused.exception)
    done = CliRunner().invoke(
        build_app(arguments), [*arguments, "--variable", "left"], catch_exceptions=False
    )
    assert done.exit_code == 0 and "--variable" not in done.output

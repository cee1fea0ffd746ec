import os
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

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

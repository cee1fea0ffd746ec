"""`dorf demo`, and the commands that it suggests."""

import json
import shlex
import subprocess
import sys

import dorf


def test_the_demo_says_it_is_simulated_and_its_suggestions_run(cli, tmp_path):
    done = cli("demo", "--people", 3, "--trials", 4, "--save", "my sim", "--json", cwd=tmp_path)
    assert "simulated" in done.stderr
    assert json.loads(done.stdout)["methods"]["dorf"]["mean"] > 0.5
    assert len(dorf.load_dataset(tmp_path / "my sim/recordings")) == 48

    commands = [shlex.split(line)[1:] for line in done.stderr.splitlines() if line.startswith("  dorf ")]
    assert [command[0] for command in commands] == ["show", "evaluate", "train", "live"]
    outputs = [cli(*command, cwd=tmp_path).stdout for command in commands]
    assert len(outputs[-1].splitlines()) == 8
    assert "48 simulated trials" in outputs[1] and "48 simulated trials" in outputs[2]
    assert "simulated" in cli("info", "model.dorf", cwd=tmp_path).stdout
    assert "simulated" in (tmp_path / "my sim/README.txt").read_text()

    moved = (tmp_path / "my sim/recordings/person1").rename(tmp_path / "elsewhere")
    assert dorf.load_dataset(moved, allow_one_person=True).simulated
    assert dorf.Dataset.from_captures([dorf.read(moved / "circle/1.pcap")]).simulated


def test_the_demo_compares_with_the_paper_without_pytorch_and_says_what_to_try():
    code = "import sys; sys.modules['torch'] = None; from dorf.cli import main; main()"
    command = [sys.executable, "-c", code, "demo", "--people", "3", "--trials", "4", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    means = {name: result["mean"] for name, result in json.loads(done.stdout)["methods"].items()}
    assert list(means) == ["dorf", "dorf-paper:classifier=ridge", "cmap"]
    assert means["dorf-paper:classifier=ridge"] > means["cmap"]
    assert "ridge regression replaces" in done.stdout
    assert "dorf demo --save" in done.stderr.splitlines()[-3]


def test_the_demo_saves_into_no_folder_that_is_in_use(cli, tmp_path):
    (tmp_path / "mine").touch()
    assert "new or empty" in cli("demo", "--save", tmp_path, status=1).stderr

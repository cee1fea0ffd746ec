import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dorf
from support import captures as made
from support.captures import MAC, OTHER_MAC, written


@pytest.fixture
def busy(tmp_path):
    """Two seconds with a gap of half a second, a second transmitter, a foreign packet and a cut end."""
    frames = made.nexmon(200, 80, tones=made.USED[40] - 64).frames
    foreign = made.Container(port=53).packet(0, b"query")
    others = made.nexmon(9, 80, mac=OTHER_MAC).frames
    data = b"".join([made.PCAP.header, *frames[:70], foreign, *others, *frames[119:], frames[0][:100]])
    (tmp_path / "busy.pcap").write_bytes(data)
    return tmp_path / "busy.pcap"


def test_the_summary(cli, busy):
    text = " ".join(cli("info", busy).stdout.split())
    for part in (
        "format nexmon (pcap, magic2, real-first) chip bcm43455c0 antennas 1x1",
        "band 80 MHz at 5775 MHz, frames fill 40 MHz",
        "frames 151 duration 1.99 s",
        "rate 75.38 frames/s on average: all frames over the whole duration 100 frames/s by the typical",
        "gaps 1: 0.50 s in all",
        f"transmitters {MAC}: 151 frames (read) {OTHER_MAC}: 9 frames",
        "packets that hold no CSI: 1 a last record, cut off after 100 bytes",
        "sensing fit",
    ):
        assert part in text


def test_json_and_the_reading_options(cli, busy):
    facts = json.loads(cli("info", busy, "--json", "--transmitter", OTHER_MAC, "--carrier", "5.5e9").stdout)
    assert (facts["file"], facts["frames"], facts["carrier_hz"]) == (str(busy), 9, 5.5e9)
    assert facts["left_out"] == {"from other transmitters": 151} and len(facts["subcarriers"]) == 241
    assert not facts["fit_for_sensing"] and "too short" in facts["reason"]


def test_verdicts(cli, tmp_path):
    frames = made.intel5300(400).frames
    files = {"good": frames, "sparse": frames[::20], "stuck": frames[:1] * 50, "single": frames[:1]}
    for name, records in files.items():
        (tmp_path / name).write_bytes(b"".join(records))
    np.savez(tmp_path / "bare.npz", csi=written("intel5300-20", 80).csi)
    paths = [tmp_path / name for name in [*files, "bare.npz"]]
    good, sparse, stuck, single, bare = map(json.loads, cli("info", "--json", *paths).stdout.splitlines())
    assert good["fit_for_sensing"] and "--carrier" in good["notes"][0]
    assert "too sparse" in sparse["reason"] and sparse["rate_hz"] == 5
    assert "no usable clock" in stuck["reason"] and stuck["repeated_timestamps"] == 49
    assert "too short" in single["reason"]
    assert bare["duration_s"] is None and "no clock" in bare["notes"][0]
    assert cli("info", *paths).stdout.count("not fit: ") == 3


def test_a_bad_file_is_named_and_the_others_are_still_shown(cli, busy, tmp_path):
    (tmp_path / "notes.txt").write_text("no capture")
    (tmp_path / "empty").mkdir()
    done = cli("info", tmp_path / "notes.txt", tmp_path / "missing", tmp_path / "empty", busy, status=1)
    assert done.stdout.startswith(str(busy))
    assert done.stderr.count("error: ") == 3 and "notes.txt: it is not a CSI capture" in done.stderr


def test_a_folder_is_summed_up(cli, busy, tmp_path):
    (tmp_path / "short.dat").write_bytes(written("intel5300-20").data)
    (tmp_path / "README.md").write_text("no capture")
    assert cli("info", tmp_path).stdout.endswith("In all: 1 fit, 1 not fit\n")
    assert len(cli("info", tmp_path, "--json").stdout.splitlines()) == 2


def test_a_model_is_described(cli):
    model = Path(__file__).parents[1] / "release" / "stored" / "dorf-intel.dorf"
    assert "circle, left-right, up-down" in cli("info", model).stdout
    assert json.loads(cli("info", model, "--json").stdout)["method"] == "dorf"
    with pytest.raises(dorf.DorfError, match="it is a model"):
        dorf.read(model)


@pytest.mark.skipif(sys.platform == "win32", reason="such a name is not allowed")
def test_a_file_name_stays_text(cli, busy):
    assert "[red]\\x1b[2J" in cli("info", busy.rename(busy.with_name("[red]\x1b[2J"))).stdout


def test_nothing_heavy_is_imported(busy):
    command = [sys.executable, "-X", "importtime", "-m", "dorf", "info", busy]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "numpy" in imported and not imported & {"torch", "matplotlib", "scipy", "sklearn", "rich"}

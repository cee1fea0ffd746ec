import json

import numpy as np
import pytest

import dorf
from dorf import simulate

ARRAYS = (
    "field",
    "velocity",
    "directions",
    "weights",
    "projections",
    "radial_velocity",
    "energy",
    "times",
    "loss",
)


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for path, frames in zip(paths, (300, 260), strict=True):
        capture = simulate.gesture("push-pull", frames=frames).capture
        np.savez(path, csi=capture.csi, times=capture.times)
    return paths


def test_one_file_gives_the_arrays_of_its_motion(cli, files, tmp_path):
    cli("extract", files[0], "-o", tmp_path / "out.npz", "--grid", 64, "--carrier", 2.437e9)
    motion = dorf.fast.extract_dorf(dorf.read(files[0]), grid=64, carrier_hz=2.437e9)
    with np.load(tmp_path / "out.npz") as saved:
        for name in ARRAYS:
            np.testing.assert_array_equal(saved[name], getattr(motion, name))
        assert (saved["format_version"], saved["units"]) == (1, "m/s")
        assert json.loads(saved["settings"].item())["grid"] == 64


def test_several_files_are_numbered(cli, files, tmp_path):
    done = cli("extract", *files, "-o", tmp_path / "out.npz", "--no-field", "--preset", "paper")
    assert "--carrier" in done.stderr
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["files"].tolist() == list(map(str, files))
        assert [saved[f"{number}/velocity"].shape for number in (0, 1)] == [(3, 300, 3), (3, 260, 3)]
        assert "0/field" not in saved


def test_a_failure_names_its_file_and_keeps_the_old_export(cli, files, tmp_path):
    cli("extract", files[0], "-o", tmp_path / "out.npz")
    old = (tmp_path / "out.npz").read_bytes()
    np.savez(files[1], csi=np.ones((1, 52, 5), complex), times=np.arange(5) / 100)
    assert "b.npz: too short" in cli("extract", *files, "-o", tmp_path / "out.npz", status=1).stderr
    assert (tmp_path / "out.npz").read_bytes() == old
    assert len(list(tmp_path.iterdir())) == 3


def test_an_input_is_never_replaced(cli, files):
    before = files[0].read_bytes()
    assert "also an input" in cli("extract", files[0], "-o", files[0], status=1).stderr
    assert files[0].read_bytes() == before


@pytest.mark.parametrize("name", ["b.npz", "c.pcap"])
def test_another_recording_is_never_replaced(cli, files, tmp_path, name):
    (tmp_path / "c.pcap").write_bytes(simulate.encode.nexmon_pcap(simulate.still(1).capture))
    before = (tmp_path / name).read_bytes()
    assert "is no export" in cli("extract", files[0], "-o", tmp_path / name, status=1).stderr
    assert (tmp_path / name).read_bytes() == before


def test_an_export_replaces_an_older_one(cli, files, tmp_path):
    for path in files:
        cli("extract", path, "-o", tmp_path / "out", "--no-field")
    with np.load(tmp_path / "out") as saved:
        assert saved["files"].tolist() == [str(files[1])]


def test_a_folder_gives_its_usable_files_and_names_the_others(cli, files, tmp_path):
    np.savez(tmp_path / "frozen.npz", csi=np.ones((1, 52, 200), complex), rate_hz=100)
    for _ in range(2):
        done = cli("extract", tmp_path, "-o", tmp_path / "out.npz", "--no-field")
    assert done.stderr.count("skipped") == 1 and "frozen.npz: the CSI never changes" in done.stderr
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["files"].tolist() == list(map(str, files))
    assert (
        "never changes"
        in cli("extract", tmp_path / "frozen.npz", "-o", tmp_path / "out.npz", status=1).stderr
    )


@pytest.mark.parametrize("clock", [{}, {"times": np.zeros(300)}], ids=["none", "stuck"])
def test_the_rate_stands_in_for_a_missing_clock(cli, files, tmp_path, clock):
    np.savez(files[1], csi=dorf.read(files[0]).csi, **clock)
    cli("extract", files[1], "-o", tmp_path / "out.npz", "--no-field", "--rate", 50)
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["times"][-1] == pytest.approx(299 / 50)


def test_a_file_that_cannot_be_opened_does_not_stop_its_folder(files, tmp_path, monkeypatch):
    def read(path, **options):
        if path == files[0]:
            raise PermissionError(13, "Permission denied")
        return dorf.read(path, **options)

    monkeypatch.setattr("dorf.datasets.export.read", read)
    with pytest.warns(UserWarning, match="a.npz: Permission denied"):
        units = dorf.datasets.export_motion(tmp_path, tmp_path / "out.npz", carrier_hz=2.437e9)
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["files"].tolist() == [str(files[1])] and units == {"m/s"}


def test_a_file_that_the_preset_refuses_does_not_stop_its_folder(files, tmp_path):
    capture = dorf.read(files[0])
    np.savez(files[0], csi=np.abs(capture.csi), times=capture.times)
    with pytest.warns(UserWarning, match=r"a\.npz: .*phase"):
        dorf.datasets.export_motion(tmp_path, tmp_path / "out.npz", with_field=False)
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["files"].tolist() == [str(files[1])] and saved["velocity"].shape == (3, 260, 3)

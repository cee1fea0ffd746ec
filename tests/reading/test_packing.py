"""Captures inside gzip and zip, and in folders."""

import gzip
import io
import os
import tarfile
import zipfile

import numpy as np
import pytest

import dorf
from dorf.reading import capture_files, is_streamable
from support.captures import written

LOG = written("esp32-tool")


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("a.csv")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def as_npz(file):
    np.savez(data := io.BytesIO(), csi=file.csi, rate_hz=100)
    return data.getvalue()


PACKINGS = {
    "gzip": gzip.compress,
    "zip": lambda data: zipped({"day/": "", "day/log": data, "README.md": "x", "__MACOSX/._log": "x"}),
    "gzip in zip": lambda data: zipped({"log.gz": gzip.compress(data)}),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_any_capture_can_be_packed(read, saved, packing):
    pack = PACKINGS[packing]
    for data in (LOG.data, LOG.data.decode().encode("utf-16"), as_npz(LOG)):
        LOG.check(capture := read(pack(data)))
        assert capture.info.container == packing
    written("nexmon-pi-20").check(read(pack(written("nexmon-pi-20").data)))
    assert not is_streamable(saved(pack(LOG.data))) and is_streamable(saved(LOG.data))


def test_a_cut_gzip_file_keeps_what_came_before(read):
    file = written("esp32-tool", 80)
    packed = gzip.compress(file.data)
    capture = read(packed[: len(packed) // 2])
    file.check(capture, slice(len(capture.times)))
    assert len(capture.times) > 30


def test_a_member_is_chosen_by_name(read):
    LOG.check(read(zipped({"a.csv": "x", "b.csv": LOG.data}), member="b.csv"))


REFUSALS = {
    r"2 files \('a.csv', 'b.csv'\); unpack it, or choose one with member=": zipped(
        {"a.csv": "x", "b.csv": "y"}
    ),
    "without a capture; it holds 'README'": zipped({"README": "x"}),
    "spreadsheet .* save it as CSV": zipped({"[Content_Types].xml": "x", "xl/workbook.xml": "y"}),
    "another method than deflate": zipped({"a.csv": LOG.data}, zipfile.ZIP_BZIP2),
    "packed more than 2 times": gzip.compress(gzip.compress(gzip.compress(LOG.data))),
    "tar archive": tarred(LOG.data),
    "damaged gzip file": gzip.compress(LOG.data)[:-8] + bytes(8),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_cause(read, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(REFUSALS[message])


def test_a_folder_gives_its_captures_in_natural_order(tmp_path):
    for name in (
        "b/10.csv",
        "b/9.csv",
        "a",
        "README.md",
        "b/plot.PNG",
        ".cache/1.csv",
        "b/.hidden",
        "none/notes.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = capture_files([tmp_path, tmp_path / "README.md"])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == [
        "a",
        "b/9.csv",
        "b/10.csv",
        "README.md",
    ]
    with pytest.raises(dorf.DorfError, match="none: the folder holds no capture"):
        capture_files([tmp_path / "none"])


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_folder_gives_the_captures_behind_its_links_as_a_data_set_does(tmp_path):
    for name in ("data/ana/push/1", "elsewhere/push/1"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    data = tmp_path / "data"
    (data / "ben").symlink_to(tmp_path / "elsewhere")
    (data / "ana/push/loop").symlink_to(data)
    (data / "ana/push/2").symlink_to(tmp_path / "gone")
    assert capture_files([data]) == [data / "ana/push/1", data / "ben/push/1"]

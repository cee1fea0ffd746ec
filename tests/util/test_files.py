import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from matplotlib.figure import Figure
from PIL import Image

from dorf._util import digests, file_kinds
from dorf._util.files import check_destination, guarded_write
from dorf.datasets import export_motion
from dorf.errors import DorfError
from dorf.plot import save_figure
from support import evaluation
from support.evaluation import write_folder

OLD = digests.MARKUP.added_to(b"<!doctype html><title>dorf evaluation</title>")
NEW = digests.MARKUP.added_to(b"new")
STORED = Path(__file__).parents[1] / "release/stored"
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX files and limits")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/old.html").write_bytes(OLD)
    return tmp_path / "out/old.html"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(old, failure):
    with pytest.raises(type(failure)), guarded_write(old, file_kinds.HTML_REPORT) as file:
        file.write(b"half")
        raise failure
    assert old.read_bytes() == OLD and list(old.parent.iterdir()) == [old]


def test_an_error_names_the_file_that_was_asked_for(old):
    with pytest.raises(OSError) as caught, guarded_write(old, file_kinds.HTML_REPORT):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(old)


@posix_only
def test_a_link_and_the_permissions_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    with guarded_write(link, file_kinds.HTML_REPORT) as file:
        file.write(b"new")
    assert link.is_symlink() and old.read_bytes() == NEW and old.stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with guarded_write(pipe, file_kinds.HTML_REPORT) as file:
            file.write(b"new")
        assert reader.read() == NEW and pipe.is_fifo()


@posix_only
def test_on_a_full_disk_a_run_still_gives_its_figures_and_spoils_no_file(old, tmp_path):
    script = "from resource import *; import dorf.cli; setrlimit(RLIMIT_FSIZE, (50, 50)); dorf.cli.main()"
    arguments = [write_folder(tmp_path / "data"), "--method", f"{evaluation.__file__}:Nearest"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, "evaluate", *arguments, "--report", old],
        env=os.environ | {"DORF_CACHE": str(old.parent / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and f"{old} was not written: File too large" in done.stderr
    assert "100.0" in done.stdout
    assert old.read_bytes() == OLD and [path for path in old.parent.rglob("*") if path.is_file()] == [old]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each file with the kind that may replace it, if any."""
    folder = tmp_path_factory.mktemp("kinds")
    kinds = {shutil.copy(STORED / "dorf-intel.dorf", folder): file_kinds.MODEL}
    export_motion(STORED / "intel-circle.npz", folder / "export.npz")
    kinds[folder / "export.npz"] = file_kinds.EXPORT
    (folder / "report.html").write_bytes(OLD)
    kinds[folder / "report.html"] = file_kinds.HTML_REPORT
    for suffix in ("png", "svg", "pdf", "JPEG", "gif"):
        ours, theirs = folder / f"ours.{suffix}", folder / f"theirs.{suffix}"
        kinds[ours] = file_kinds.picture_kind(ours)
        # Other people's pictures have the sizes of those of dorf show.
        if suffix == "gif":
            with guarded_write(ours, kinds[ours]) as file:
                Image.new("P", (9, 9)).save(file, **file_kinds.picture_options(ours))
            Image.new("P", (810, 306)).save(theirs, duration=50, loop=0)
        else:
            save_figure(Figure(), ours)
            Figure(figsize=(15, 7)).savefig(theirs)
    safetensors.numpy.save_file({"weights": np.ones(3)}, folder / "theirs.dorf", {"format": "pt"})
    np.savez(folder / "theirs.npz", format_version=1)
    (folder / "theirs.html").write_text("<!doctype html><title>My page</title>")
    (folder / "notes.dorf").write_text("1")
    shutil.copy(STORED / "intel-circle.npz", folder)
    return dict.fromkeys(folder.iterdir()) | {Path(path): kind for path, kind in kinds.items()}


@posix_only
def test_only_a_file_that_dorf_wrote_as_that_kind_is_replaced_whatever_the_link_is_called(files, tmp_path):
    for number, (path, own) in enumerate(files.items()):
        (link := tmp_path / f"{number}.dorf").symlink_to(path)
        for kind in {*files.values(), file_kinds.RECORDING} - {None}:
            if kind is own:
                check_destination(link, kind)
                continue
            with pytest.raises(DorfError, match="will not be replaced"), guarded_write(link, kind):
                pytest.fail(f"{path.name} was opened as a {kind.name}")


def test_a_destination_is_refused_before_the_work(old):
    old.chmod(0o444)
    for path, reason in ((old, "read-only"), (old.parent, "is a folder"), (old / "in", "no folder")):
        with pytest.raises(DorfError, match=reason):
            check_destination(path, file_kinds.HTML_REPORT)


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    with pytest.raises(DorfError), guarded_write(tmp_path / "new", file_kinds.EXPORT):
        (tmp_path / "new").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@posix_only
@pytest.mark.parametrize("start", ["write()", "dorf.cli._run = write; dorf.cli.main()"])
def test_sigterm_ends_the_process_and_leaves_no_draft(old, start):
    script = f"""import signal, dorf.cli
from dorf._util.files import guarded_write
from dorf._util.file_kinds import HTML_REPORT
def write():
    with guarded_write({str(old)!r}, HTML_REPORT):
        signal.raise_signal(signal.SIGTERM)
{start}"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert old.read_bytes() == OLD and list(old.parent.iterdir()) == [old]

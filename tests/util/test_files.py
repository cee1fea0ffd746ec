import errno
import os
import subprocess
import sys

import pytest

from dorf._util.files import atomic_write
from support import evaluation
from support.evaluation import write_folder

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX files and limits")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/old.html").write_bytes(b"old")
    return tmp_path / "out/old.html"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(old, failure):
    with pytest.raises(type(failure)), atomic_write(old) as file:
        file.write(b"half")
        raise failure
    assert old.read_bytes() == b"old" and list(old.parent.iterdir()) == [old]


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    for path in (tmp_path / "absent/new", tmp_path):
        with pytest.raises(OSError) as caught, atomic_write(path):
            pass
        assert caught.value.filename == str(path)


@posix_only
def test_a_link_and_the_permissions_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink() and old.read_bytes() == b"new" and old.stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new" and pipe.is_fifo()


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
    assert done.returncode == 1 and f"error: {old}: " in done.stderr
    assert "100.0" in done.stdout
    assert old.read_bytes() == b"old" and [path for path in old.parent.rglob("*") if path.is_file()] == [old]

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import dorf
from dorf import simulate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings, with `captures/` and `data/` in it."""
    folder = os.environ.get("DORF_TEST_DATA")
    if not folder:
        pytest.skip("set DORF_TEST_DATA to the folder of real recordings")
    assert Path(folder).is_dir(), f"DORF_TEST_DATA names {folder}, which is no folder"
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DORF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def cli():
    """Runs `dorf ARGUMENTS` as a user would, checks its exit status, and refuses any traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "dorf", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr and "panicked" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    """A folder with the files that the examples name."""
    folder = tmp_path_factory.mktemp("desk")
    for person, name in enumerate(("ana", "ben", "cho")):
        for number, label in enumerate(("circle", "push-pull")):
            place = folder / "recordings" / name / label
            place.mkdir(parents=True)
            for trial in range(1, 5):
                capture = simulate.gesture(label, person=person, frames=300, seed=2 * trial + number).capture
                np.savez(place / f"{trial}.npz", csi=capture.csi, times=capture.times, carrier_hz=2.437e9)
    (folder / "wave.pcap").write_bytes(simulate.encode.nexmon_pcap(simulate.gesture("push-pull").capture))
    dorf.Recognizer().fit(folder / "recordings").save(folder / "m.dorf")
    return folder


@pytest.fixture
def at_desk(desk, tmp_path, monkeypatch):
    """Works in a copy of the desk."""
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))

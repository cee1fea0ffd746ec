import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from dorf import DorfError, fast, simulate
from dorf._jobs.local import run_jobs, run_python_jobs
from dorf.features.extraction import extract_features
from dorf.methods.default import Dorf


@pytest.fixture(autouse=True)
def two_threads():
    before = fast.threads()
    fast.set_threads(2)
    yield
    fast.set_threads(before)


def test_jobs_run_side_by_side():
    meeting = threading.Barrier(2, timeout=60)
    assert sorted(position for position, _ in run_jobs([meeting.wait] * 4)) == [0, 1, 2, 3]


def test_one_setting_limits_the_threads():
    fast.set_threads(1)
    assert {thread for _, thread in run_jobs([threading.get_ident] * 4)} == {threading.get_ident()}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_no_job_runs_on_after_a_failure(failure):
    started, ended = threading.Event(), threading.Event()

    def endless():
        try:
            started.set()
            while True:
                sum(range(100))
        finally:
            ended.set()

    def failing():
        started.wait(60)
        raise failure

    with pytest.raises(failure):
        list(run_jobs([endless, failing]))
    assert ended.wait(60)


def test_long_python_jobs_go_to_processes_in_the_callers_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("dorf._jobs.local._LEAST_S_PER_PROCESS", 0.1)
    for folder in (tmp_path, tmp_path.parent):
        monkeypatch.chdir(folder)
        results = dict(run_python_jobs([partial(time.sleep, 0.2)] * 2 + [os.getpid, Path.cwd] * 2))
        assert sorted(results) == list(range(6))
        assert os.getpid() not in (results[2], results[4]) and results[3] == results[5] == folder


def test_jobs_that_cannot_be_pickled_stay_in_this_process(monkeypatch):
    monkeypatch.setattr("dorf._jobs.local._LEAST_S_PER_PROCESS", 0.1)
    jobs = [partial(time.sleep, 0.2)] * 2 + [threading.Lock().locked] * 2
    assert dict(run_python_jobs(jobs)) == {0: None, 1: None, 2: False, 3: False}


def test_a_killed_worker_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("dorf._jobs.local._LEAST_S_PER_PROCESS", 0.1)
    with pytest.raises(DorfError, match="worker process was ended"):
        list(run_python_jobs([partial(time.sleep, 0.2)] * 2 + [partial(os._exit, 1)] * 2))


@pytest.mark.skipif(os.name != "posix", reason="only there does an orphan notice")
def test_workers_end_when_their_parent_is_killed():
    script = """
import os, time
from functools import partial
from dorf._jobs.local import _in_processes

results = _in_processes([os.getpid, partial(time.sleep, 1000), partial(time.sleep, 1000)], 2)
next(results)
os.kill(os.getpid(), 9)
"""
    # The pipes close only when the last worker has ended.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120).returncode == -9


def test_brief_python_jobs_stay_in_this_process():
    assert {process for _, process in run_python_jobs([os.getpid] * 50)} == {os.getpid()}


def test_processes_give_the_features_that_threads_give(tmp_path, monkeypatch):
    data, found = simulate.dataset(people=2, trials=2), []
    monkeypatch.setattr("dorf._jobs.local._PROBE_S", 0)
    for least_s in (1e9, 1e-9):
        monkeypatch.setattr("dorf._jobs.local._LEAST_S_PER_PROCESS", least_s)
        monkeypatch.setenv("DORF_CACHE", str(tmp_path / str(least_s)))
        found.append([trial["views"] for trial in extract_features(Dorf(), data)])
    assert np.array_equal(*found)

import os
import subprocess
import sys
import threading

import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from dorf import fast
from dorf._jobs.local import checkpoint, run_jobs
from dorf._util import blas


@pytest.fixture(autouse=True)
def two_threads():
    before = fast.threads()
    fast.set_threads(2)
    yield
    fast.set_threads(before)


def test_jobs_run_side_by_side():
    meeting = threading.Barrier(2, timeout=60)
    assert sorted(position for position, _ in run_jobs([meeting.wait] * 4)) == [0, 1, 2, 3]


def test_jobs_within_a_job_stay_on_its_thread():
    def job():
        return {thread for _, thread in run_jobs([threading.get_ident] * 4)} == {threading.get_ident()}

    assert dict(run_jobs([job, job])) == {0: True, 1: True}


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
                checkpoint()
        finally:
            ended.set()

    def failing():
        started.wait(60)
        raise failure

    with pytest.raises(failure):
        list(run_jobs([endless, failing]))
    assert ended.wait(60)


def test_the_users_joblib_backend_gets_the_jobs():
    with parallel_config("loky"):
        assert os.getpid() not in dict(run_jobs([os.getpid] * 2)).values()


def test_blas_gets_its_threads_back_when_blocks_overlap():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2):
        first, second = blas.at_most(1), blas.at_most(1)
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_a_blas_that_a_worker_thread_loads_is_limited_too():
    code = """
from concurrent.futures import ThreadPoolExecutor
import numpy, threadpoolctl
from dorf._util import blas

def work():
    import scipy.linalg
    with blas.at_most(2):
        return {each["num_threads"] for each in threadpoolctl.threadpool_info()}

with blas.at_most(1), ThreadPoolExecutor() as pool:
    assert pool.submit(work).result() == {1}
"""
    subprocess.run([sys.executable, "-c", code], check=True)

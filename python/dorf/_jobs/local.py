"""Running jobs through joblib: in threads or processes here, or wherever its active backend sends them."""

import atexit
import ctypes
import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from dorf._core import stages
from dorf._util import blas
from dorf.errors import DorfError

T = TypeVar("T")

_STOP_WAIT_S = 0.3
_PROBE_S = 0.2
_LEAST_S_PER_PROCESS = 1.5
"""Less work than this does not repay the start of a process."""
_IDLE_S = 10


def run_jobs(jobs: Sequence[Callable[[], T]], *, most_threads: int | None = None) -> Iterator[tuple[int, T]]:
    """Each job's position and result, as it finishes.

    They run in ``dorf.fast.threads()`` threads. An error or Ctrl-C stops those that are still at work.
    """
    if not _stays_here():
        yield from _run(jobs, -1, _numbered)
        return
    workers = max(1, min(stages.threads(), len(jobs), most_threads or len(jobs)))
    crew = _Crew()
    with _blas_shared_by(workers):
        try:
            yield from _run(jobs, workers, crew.work)
        finally:
            crew.stop()


def run_python_jobs(jobs: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
    """``run_jobs`` for like jobs that hold the GIL so often that threads gain little.

    The first are timed. If the rest would take long, they go to processes.
    """
    is_main = threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()
    done, workers = 0, 0
    if is_main and _stays_here() and stages.threads() > 1:
        started, quickest_s = time.perf_counter(), math.inf
        # The first job also pays for imports.
        while done < len(jobs) and (done < 2 or time.perf_counter() - started < _PROBE_S):
            began = time.perf_counter()
            with blas.at_most(1):
                result = jobs[done]()
            quickest_s = min(quickest_s, time.perf_counter() - began)
            yield done, result
            done += 1
        left = len(jobs) - done
        workers = min(stages.threads(), left, int(left * quickest_s / _LEAST_S_PER_PROCESS)) if left else 0
    rest = jobs[done:]
    results = _in_processes(rest, workers) if workers > 1 and _can_travel(rest[0]) else run_jobs(rest)
    try:
        yield from ((done + position, result) for position, result in results)
    except BrokenExecutor:
        raise DorfError(
            "a worker process was ended, perhaps for lack of memory; RAYON_NUM_THREADS sets how many run"
        ) from None


def _can_travel(job: object) -> bool:
    try:
        pickle.dumps(job)
    except Exception:  # Pickling runs the user's code, which may raise anything.
        return False
    return True


def _stays_here() -> bool:
    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def _in_processes(jobs: Sequence[Callable[[], T]], workers: int) -> Iterator[tuple[int, T]]:
    folder = Path.cwd()
    # Ctrl-C reaches every process of a terminal. Those that start now ignore it, and this one ends them.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with parallel_config(
            "loky",
            inner_max_num_threads=1,
            initializer=_prepare,
            initargs=(os.getpid(),),
            idle_worker_timeout=_IDLE_S,
        ):
            return _run([partial(_within, folder, job) for job in jobs], workers, _numbered)
    finally:
        signal.signal(signal.SIGINT, handler)


def _prepare(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    stages.set_threads(1)
    if os.name == "posix":  # Only there does an orphan get a new parent.
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_STOP_WAIT_S)
    os._exit(1)


def _within(folder: Path, job: Callable[[], T]) -> T:
    os.chdir(folder)  # A process is kept for later calls, which may come from another folder.
    return job()


def _run(jobs: Sequence[Callable[[], T]], workers: int, work: Callable[..., Any]) -> Iterator[tuple[int, T]]:
    parallel = Parallel(workers, prefer="threads", max_nbytes=None, return_as="generator_unordered")
    results: Iterator[tuple[int, T]] = parallel(delayed(work)(*job) for job in enumerate(jobs))
    return results


def _numbered(position: int, job: Callable[[], T]) -> tuple[int, T]:
    return position, job()


def _blas_shared_by(workers: int) -> AbstractContextManager[None]:
    return (
        nullcontext() if workers == 1 else blas.at_most(stages.threads() // workers, ThreadpoolController())
    )


class _Crew:
    """The threads at work. Ctrl-C reaches only the main thread, and joblib would leave the others running."""

    def __init__(self) -> None:
        self._busy: set[int] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def work(self, position: int, job: Callable[[], T]) -> tuple[int, T]:
        thread = threading.get_ident()
        try:
            with self._lock:
                if self._stopped:
                    raise KeyboardInterrupt
                self._busy.add(thread)
            return position, job()
        finally:
            try:
                with self._lock:
                    self._busy.discard(thread)
            finally:  # The interrupt may have come just now.
                self._busy.discard(thread)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for thread in self._busy - {threading.get_ident()}:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
                )
        self._wait(_STOP_WAIT_S)
        if self._busy:
            atexit.register(self._wait, math.inf)  # PyTorch aborts if Python ends while a thread is in it.

    def _wait(self, seconds: float) -> None:
        """A thread notices the interrupt when it is next in Python code."""
        deadline = time.monotonic() + seconds
        while self._busy and time.monotonic() < deadline:
            time.sleep(0.005)

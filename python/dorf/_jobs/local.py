"""Running jobs in this machine's threads, or wherever the user's joblib backend sends them."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from dorf._core import stages
from dorf._util import blas

T = TypeVar("T")

_worker = threading.local()


def run_jobs(jobs: Sequence[Callable[[], T]], *, most_threads: int | None = None) -> Iterator[tuple[int, T]]:
    """Each job's position and result, as it finishes.

    They run in ``dorf.fast.threads()`` threads. An error or Ctrl-C is raised at once: waiting jobs never
    start, and running ones end at their next ``checkpoint``.
    """
    if _has_other_backend():
        from joblib import Parallel, delayed

        parallel = Parallel(-1, max_nbytes=None, return_as="generator_unordered")
        yield from parallel(delayed(_numbered)(*job) for job in enumerate(jobs))
        return
    workers = min(stages.threads(), len(jobs), most_threads or len(jobs))
    if workers <= 1 or hasattr(_worker, "stopped"):  # A nested job finds all cores busy.
        yield from (_numbered(*job) for job in enumerate(jobs))
        return
    from concurrent.futures import ThreadPoolExecutor, as_completed

    stopped = threading.Event()
    pool = ThreadPoolExecutor(workers, "dorf", setattr, (_worker, "stopped", stopped))
    with blas.at_most(stages.threads() // workers):
        try:
            positions = {pool.submit(job): position for position, job in enumerate(jobs)}
            for future in as_completed(positions):
                yield positions.pop(future), future.result()
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)


def checkpoint() -> None:
    """End this thread's job if its run has stopped. Ctrl-C itself reaches only the main thread."""
    if (stopped := getattr(_worker, "stopped", None)) and stopped.is_set():
        raise KeyboardInterrupt


def _has_other_backend() -> bool:
    if "joblib" not in sys.modules:  # Then no backend was chosen, and its slow import is avoided.
        return False
    from joblib.parallel import get_active_backend

    return not getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def _numbered(position: int, job: Callable[[], T]) -> tuple[int, T]:
    return position, job()

"""A joblib backend that runs jobs on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from joblib import ParallelBackendBase, parallel_config
from joblib.parallel import AutoBatchingMixin, SequentialBackend

from dorf._util.build import code_digest
from dorf.errors import DorfError

_PATIENCE_S = 30


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send joblib's jobs to the Dask scheduler at ``address``."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise DorfError("a scheduler needs Dask: install dorf with its extra, dorf[cluster]") from None
    try:
        client = Client(address, timeout=_PATIENCE_S / 3, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DorfError(f"no Dask scheduler answers at {address}: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), client:  # Dask logs a traceback for each lost connection.
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_S)
        except TimeoutError:
            raise DorfError(f"the scheduler at {address} got no worker in {_PATIENCE_S} s") from None
        with parallel_config(backend=_Backend(client)):
            yield


class _Backend(AutoBatchingMixin, ParallelBackendBase):
    """joblib's own Dask backend loses the data that it scattered to a worker that stops, and waits for ever
    for a job that the scheduler has given up. Here each job carries its data, and every end is reported.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client
        self._code = code_digest()

    def effective_n_jobs(self, n_jobs: int) -> int:
        # joblib would run the jobs here if it saw a single thread.
        return max(2, sum(self._client.nthreads().values()))

    def get_nested_backend(self) -> tuple[ParallelBackendBase, None]:
        return SequentialBackend(nesting_level=1), None

    def submit(self, job: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        from distributed.protocol.pickle import dumps

        if self._client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")
        future = self._client.submit(_run, dumps(job), self._code, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            return future.result()
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"the cluster gave up a job: {error}") from None


def _run(job: bytes, code: str | None) -> Any:
    from distributed.protocol.pickle import loads

    if code is not None and code_digest() != code:
        raise ConnectionError("a worker runs another build of dorf; install the same one, and restart it")
    return loads(job)()

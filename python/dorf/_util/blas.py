"""Holding back the threads of NumPy's linear algebra, which spin between small products."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def at_most(threads: int, libraries: ThreadpoolController | None = None) -> Iterator[None]:
    """Lower the threads of ``libraries``, or else of the BLAS that was loaded at the first call."""
    libraries = libraries or _first_loaded()
    busy = [(each, each.num_threads) for each in libraries.lib_controllers if each.user_api == "blas"]
    busy = [(library, count) for library, count in busy if count > threads]
    for library, _ in busy:
        library.set_num_threads(threads)
    try:
        yield
    finally:
        for library, count in busy:
            library.set_num_threads(count)


_first_loaded = cache(ThreadpoolController)

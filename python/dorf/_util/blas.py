"""Limiting the threads of NumPy's BLAS, which busy-wait between small products and can hang a fork."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[int] = []
"""One for each open block, in any thread. The setting is the process's, so the lowest holds."""
_unlimited: dict[str, tuple[Any, int]] = {}
"""Each BLAS library that is limited, by its file, with the thread count to restore."""


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Lower the threads of every BLAS that is loaded. The last block to end gives them back."""
    with _lock:
        _limits.append(threads)
        _apply()
    try:
        yield
    finally:
        with _lock:
            if threads in _limits:  # Unless this is the child of a fork.
                _limits.remove(threads)
            _apply()


def _apply() -> None:
    # The package scipy.linalg is listed while another thread still imports it, before its BLAS is loaded.
    for library in _libraries("scipy.linalg._fblas" in sys.modules):
        _unlimited.setdefault(library.filepath, (library, library.num_threads))
    for library, count in _unlimited.values():
        if library.num_threads != (wanted := min([count, *_limits])):
            _set_threads(library, wanted)
    if not _limits:
        _unlimited.clear()


def _set_threads(library: Any, count: int) -> None:
    """Newer threadpoolctl obeys only the first thread that calls it. Here the lock orders all threads."""
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


@lru_cache(maxsize=1)
def _libraries(with_scipy: bool) -> list[Any]:
    """The search takes milliseconds, so it is repeated only once SciPy has brought a BLAS of its own."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _limits.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

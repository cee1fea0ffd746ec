"""Keeping a fork from copying a lock that another thread holds, in BLAS or anywhere else."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_S = 10

_gate = threading.Lock()
_changed = threading.Condition()
_inside: list[int] = []


@contextmanager
def no_fork() -> Iterator[None]:
    """A fork in another thread waits for the end of this brief block."""
    with _gate, _changed:
        _inside.append(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _inside.remove(threading.get_ident())
            _changed.notify_all()


def _close() -> None:
    _gate.acquire()
    with _changed:
        _changed.wait_for(lambda: set(_inside) <= {threading.get_ident()}, _PATIENCE_S)


def _open_in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _inside[:] = [thread for thread in _inside if thread == threading.get_ident()]
    _gate.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close, after_in_parent=_gate.release, after_in_child=_open_in_child)

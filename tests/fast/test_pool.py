"""The core's threads, seen from Python."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dorf import fast

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses timers and /proc")


def test_a_signal_stops_the_main_thread_alone():
    series, is_done = np.random.default_rng(0).normal(size=(2, 32, 100_000)).astype("f4"), False

    def keep_working():
        while not is_done:
            fast.dtw(*series[:, :, :20_000], band=50)

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(keep_working)
        try:
            for _ in range(3):
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, 0.1)
                    fast.dtw(*series, band=100_000)
        finally:
            is_done = True
            signal.signal(signal.SIGALRM, before)
        assert other.exception() is None


def test_resizing_leaves_no_threads_behind():
    def running():
        return len(list(Path("/proc/self/task").iterdir()))

    usual, before = fast.threads(), running()
    for count in [5, 6] * 5 + [usual]:
        fast.set_threads(count)
        fast.smooth(np.zeros((8, 50_000)), 3)
        assert fast.threads() == count
    deadline = time.monotonic() + 10
    while running() > before + usual and time.monotonic() < deadline:
        time.sleep(0.01)
    assert running() <= before + usual

"""Time, memory, and the Markdown tables that every benchmark prints."""

import os
import platform
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_PATIENCE_S = 60
"""Calls get at least three rounds, unless they take longer than this."""


def best_times(*calls: Callable[[], object], budget_s: float = 1.0) -> list[float]:
    """The least seconds of each call. The calls take turns, so that a busy moment hits them alike."""
    best = [float("inf")] * len(calls)
    started, rounds = time.perf_counter(), 0
    while time.perf_counter() - started < (_PATIENCE_S if rounds < 3 else budget_s):
        rounds += 1
        for index, call in enumerate(calls):
            # A short call repeats until its data is cached and the last call's threads stop spinning.
            turn_ends = time.perf_counter() + 0.15
            while (start := time.perf_counter()) < turn_ends:
                call()
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def peak_bytes(call: Callable[[], object], every_s: float = 0.002) -> int:
    """The most memory that this process and its children held together during a call."""
    own, peak = psutil.Process(), 0

    def watch() -> None:
        nonlocal peak
        while not ended.wait(every_s):
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [own, *own.children(recursive=True)]))

    ended, watcher = threading.Event(), threading.Thread(target=watch, daemon=True)
    watcher.start()
    call()
    ended.set()
    watcher.join()
    return peak


def milliseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1e3:.3g}'):,g} ms"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"

"""What the benchmarks of `dorf.read` share."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import dorf
from harness import best_times, machine

PEAK_SCRIPT = """
import re, sys, dorf
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
output = dorf.read(sys.argv[1]).csi.nbytes
print(peak() - before, output)
"""


def start(description: str) -> int:
    """Go to one thread and name the machine. Gives the bytes that the large files should have."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--megabytes", type=int, default=200, help="size of the large files")
    size = parser.parse_args().megabytes * 10**6
    dorf.fast.set_threads(1)
    print(machine())
    return size


def speeds_beside(peer: Callable[[], object], path: Path) -> list[str]:
    """The MB/s of dorf and of `peer`, which reads the same file, and their ratio."""
    megabytes = path.stat().st_size / 1e6
    ours, theirs = best_times(lambda: dorf.read(path), peer)
    return [f"{megabytes / ours:,.0f}", f"{megabytes / theirs:,.0f}", f"{theirs / ours:.1f}x"]


def peak_share(path: Path) -> str:
    """The peak memory of `dorf.read` in a process of its own, as a share of the file and the array."""
    if sys.platform != "linux":
        return "not measured"
    peak, output = map(int, subprocess.check_output([sys.executable, "-c", PEAK_SCRIPT, path]).split())
    return f"{peak / (path.stat().st_size + output):.2f}"

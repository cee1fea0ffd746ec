"""The peak memory of `dorf.read`, in a process of its own."""

import subprocess
import sys
from pathlib import Path

PEAK_SCRIPT = """
import re, sys, dorf
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
output = dorf.read(sys.argv[1]).csi.nbytes
print(peak() - before, output)
"""


def peak_share(path: Path) -> str:
    """As a share of the file and the array together."""
    if sys.platform != "linux":
        return "not measured"
    peak, output = map(int, subprocess.check_output([sys.executable, "-c", PEAK_SCRIPT, path]).split())
    return f"{peak / (path.stat().st_size + output):.2f}"

"""Runs the benchmarks that are named, or all of them, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

from harness import machine

ALL = (
    "stages",
    "sweep",
    "waiting",
    "readers",
    "tables",
    "layouts",
    "minirocket",
    "live",
    "large_dataset",
    "physics",
    "presence",
    "whole_job",
)

print(machine(), flush=True)
for name in sys.argv[1:] or ALL:
    if name not in ALL:
        sys.exit(f"there is no benchmark {name!r}; choose from {', '.join(ALL)}")
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)

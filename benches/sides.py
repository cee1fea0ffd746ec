"""The rivals in a benchmark of whole jobs: this checkout, a release, or the usual stack."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Side:
    name: str
    method: str
    package: Path | None = None

    @classmethod
    def of(cls, method: str) -> "Side":
        return cls(f"`{method}`", method)

    def run(self, *arguments: object) -> tuple[float, str]:
        """The seconds and the output of Python with these arguments and an empty cache."""
        places = [self.package, Path(__file__).parent, os.environ.get("PYTHONPATH")]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {
                "DORF_CACHE": cache,
                "PYTHONPATH": os.pathsep.join(map(str, filter(None, places))),
                "PYTHONDONTWRITEBYTECODE": "",  # An install has its bytecode.
            }
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
            )
            seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{self.name} failed:\n{done.stderr}")
        return seconds, done.stdout

    def train(self, data: Path, work: Path, *options: str) -> tuple[float, Path]:
        """The seconds of `dorf train`, and its model."""
        model = Path(tempfile.mkdtemp(dir=work), "model.dorf")
        return self.run("-m", "dorf", "train", data, "--method", self.method, "-o", model, *options)[0], model


def add_release(parser: argparse.ArgumentParser) -> None:
    """`--release DIR` gives a list with that side, or else an empty one."""

    def sides(folder: str) -> list[Side]:
        packages = [each for each in (Path(folder, "python"), Path(folder)) if (each / "dorf").is_dir()]
        return [Side("Release", "dorf", packages[0] if packages else sys.exit(f"no dorf in {folder}"))]

    parser.add_argument(
        "--release",
        type=sides,
        default=os.environ.get("DORF_RELEASE") or [],
        metavar="DIR",
        help="a checkout of 0.1.0 with its extension built in place, or where its wheel was installed",
    )

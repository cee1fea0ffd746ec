"""The Python examples of the 0.1.0 manual, as they were published, still run."""

import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", sorted(Path(__file__).parent.glob("manual/*.txt")), ids=lambda p: p.stem)
def test_examples_run(page, at_desk):
    Path("example.py").write_bytes(page.read_bytes())
    runpy.run_path("example.py", run_name="__main__")

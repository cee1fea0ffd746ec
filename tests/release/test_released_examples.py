"""The Python examples of each release's manual, as they were published, still run.

Those of 0.1.0 lie in manual/, and those of later releases in a folder each. The README's has not changed.
"""

import runpy
from pathlib import Path

import pytest

MANUAL = Path(__file__).parent / "manual"


@pytest.mark.parametrize(
    "page", sorted(MANUAL.rglob("*.txt")), ids=lambda p: p.relative_to(MANUAL).as_posix()
)
def test_examples_run(page, at_desk):
    Path("example.py").write_bytes(page.read_bytes())
    runpy.run_path("example.py", run_name="__main__")

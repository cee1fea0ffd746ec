"""The two recipes that the stages follow."""

from typing import Literal

from dorf._util.checks import one_of

Preset = Literal["default", "paper"]

WINDOW_S = 0.32
"""The paper's Doppler window."""


def is_paper(preset: Preset) -> bool:
    return one_of(preset, "preset", ("default", "paper")) == "paper"

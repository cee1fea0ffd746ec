"""Telling a recording in JSON from the settings, metadata and reports that lie beside it."""

import codecs
import json
import re
from itertools import islice
from pathlib import Path
from typing import Any

from dorf._util.files import StrPath

_HEAD_BYTES = 2**19
_MOST_STARTS = 64
"""The first frame is looked for among this many objects and lists, since a description may precede it."""
_FEWEST_FRAMES = 3
_FEWEST_NUMBERS = 26
"""An ESP32-C5 reports no more subcarriers than this, and no radio reports fewer."""

_OPENING = re.compile(r"[\[{]")
_SEPARATOR = re.compile(r'[\s,]*(?:"[^"]*\d"\s*:\s*)?')
"""What stands between two values in JSON Lines, in a list, or in an object whose keys number the frames."""
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_PACKED = re.compile(r"[A-Za-z0-9+/]{100,}={0,2}")
"""Base64 or hexadecimal digits, more than a checksum has."""
_OWN_OUTPUT = re.compile(r'"format": ?"dorf |"fit_for_sensing":|"probabilities":')
"""Keys of what ``evaluate``, ``info`` and ``predict`` print with ``--json``."""


def holds_frames(path: StrPath) -> bool:
    """Whether a JSON file starts with a series of objects or lists that each have a frame's many numbers."""
    with Path(path).open("rb") as file:
        head = file.read(_HEAD_BYTES)
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = head.decode("utf-16" if is_utf16 else "utf-8", errors="replace")
    if _OWN_OUTPUT.search(text):
        return False
    starts = islice(_OPENING.finditer(text), _MOST_STARTS)
    return any(_frames_start_at(text, start.start()) for start in starts)


def _frames_start_at(text: str, position: int) -> bool:
    decoder, kinds = json.JSONDecoder(), set()
    for _ in range(_FEWEST_FRAMES):
        try:
            value, end = decoder.raw_decode(text, position)
            if _count_numbers(value) < _FEWEST_NUMBERS:
                return False
        except (ValueError, RecursionError):
            return False
        # Frames are alike, where the sections of a settings file are not.
        kinds.add(frozenset(value) if isinstance(value, dict) else type(value))
        separator = _SEPARATOR.match(text, end)
        position = separator.end() if separator else end
    return len(kinds) == 1


def _count_numbers(value: Any) -> int:
    """The numbers in a JSON value, with those that a string lists or packs."""
    if isinstance(value, dict):
        return sum(map(_count_numbers, value.values()))
    if isinstance(value, list):
        return sum(map(_count_numbers, value))
    if isinstance(value, str):
        count = len(value) if _PACKED.fullmatch(value) else len(_NUMBER.findall(value))
        # The digits of dates and file names do not add up to a frame.
        return count if count >= _FEWEST_NUMBERS else 0
    return 1 if type(value) in (int, float) else 0

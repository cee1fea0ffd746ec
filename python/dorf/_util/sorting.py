"""Ordering names as people do."""

import re

_NUMBER = re.compile(r"([0-9]+)")


def natural(text: str) -> str:
    """A sort key that puts ``2`` before ``10``."""
    parts = _NUMBER.split(text.casefold())
    parts[1::2] = [number.zfill(20) for number in parts[1::2]]
    return "".join(parts)

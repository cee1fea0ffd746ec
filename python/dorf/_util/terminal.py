"""Keeping the names of files, people and labels from acting on a terminal."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0))
_SEPARATORS_AND_DIRECTIONS = (*range(0x2028, 0x202F), *range(0x2066, 0x206A))
_UNDECODED_BYTES = range(0xDC80, 0xDD00)
_IN_NAMES = {code: ascii(chr(code))[1:-1] for code in (*_CONTROLS, *_SEPARATORS_AND_DIRECTIONS)}
_IN_NAMES |= {code: f"\\x{code & 0xFF:x}" for code in _UNDECODED_BYTES}
_IN_OUTPUT = {code: escape for code, escape in _IN_NAMES.items() if chr(code) not in "\n\t"}


def as_text(name: object) -> str:
    r"""``name`` on one line and in one column, with each control character spelled out, as in ``\x1b``."""
    return str(name).translate(_IN_NAMES)


@contextmanager
def plain_output() -> Iterator[None]:
    """Whatever this block prints is text: controls, and letters that the stream lacks, are spelled out.

    Line ends and tabs pass. So does all that rich draws, whose names need ``as_text``.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with redirect_stdout(cast(TextIO, _Plain(sys.stdout))), redirect_stderr(cast(TextIO, _Plain(sys.stderr))):
        yield


class _Plain:
    def __init__(self, stream: TextIO) -> None:
        self.rich_proxied_file = stream  # rich writes to the attribute of this name.

    def write(self, text: str) -> int:
        self.rich_proxied_file.write(text.translate(_IN_OUTPUT))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rich_proxied_file, name)

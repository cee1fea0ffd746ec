"""All that a recorder passes over, kept as long recordings with the trials marked in them."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from dorf.datasets.marks import IGNORE, Span
from dorf.live.feed import Feed
from dorf.live.record.collection import Collection
from dorf.live.record.marks_file import Row, trial_row

_LONGEST_S = 600.0
"""A recording is read whole, so a longer sitting goes on in another file."""
_CHUNK_BYTES = 1 << 20


@dataclass
class _Stretch:
    """Frames without a gap, which become one file for each receiver."""

    span: Span
    headers: list[bytes]
    formats: list[str | None]
    starts: list[int]
    stops: list[int]
    """Where it lies in each receiver's spool."""
    is_over: bool = False


@dataclass
class _Attempt:
    span: Span
    trial: Path | None = None
    """Its first file, if it was kept."""


class Sitting:
    """The bytes wait in files without names, so the folder gets whole files or none. Call ``close``."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._spools: list[IO[bytes]] = []
        self._stretches: list[_Stretch] = []
        self._attempts: list[_Attempt] = []

    def add(self, span: Span, parts: Sequence[bytes], feeds: Sequence[Feed]) -> None:
        """Each receiver's frames in ``span``, which starts at the first receiver's first frame."""
        if not self._spools:
            self._spools = [TemporaryFile(dir=self._collection.root) for _ in parts]  # noqa: SIM115
        last = self._stretches[-1] if self._stretches else None
        if not last or last.is_over or span[0] - last.span[0] > _LONGEST_S:
            last = self._begin(span, feeds)
        for spool, part in zip(self._spools, parts, strict=True):
            spool.write(part)
        last.stops, last.span = [spool.tell() for spool in self._spools], (last.span[0], span[1])

    def break_off(self) -> None:
        """What follows a gap starts another file, since a radio that restarted has a new clock."""
        if self._stretches:
            self._stretches[-1].is_over = True

    def attempt(self, span: Span) -> None:
        """Someone was asked to move in this time. It is marked ``ignore`` unless ``keep`` follows."""
        self._attempts.append(_Attempt(span))

    def keep(self, paths: Sequence[Path]) -> None:
        """The last attempt was saved as this trial."""
        self._attempts[-1].trial = paths[0]

    def discard(self) -> None:
        """Undo ``keep``."""
        self._attempts[-1].trial = None

    def close(self) -> list[Row]:
        """Save the stretches that hold a trial, and give their marks."""
        rows: list[Row] = []
        try:
            for stretch in self._stretches:
                rows += self._save(stretch)
        finally:
            for spool in self._spools:
                spool.close()
        return rows

    def _begin(self, span: Span, feeds: Sequence[Feed]) -> _Stretch:
        if self._stretches and (
            not self._attempts or self._attempts[-1].span[1] <= self._stretches[-1].span[0]
        ):
            # No trial can lie in it, and a prompt that nobody answers must not fill the disk.
            for spool, start in zip(self._spools, self._stretches.pop().starts, strict=True):
                spool.truncate(spool.seek(start))
        starts = [spool.seek(0, os.SEEK_END) for spool in self._spools]
        headers, formats = [feed.header for feed in feeds], [feed.stream.format for feed in feeds]
        self._stretches.append(_Stretch((span[0], span[0]), headers, formats, starts, starts))
        return self._stretches[-1]

    def _save(self, stretch: _Stretch) -> list[Row]:
        first_s, last_s = stretch.span
        marks = []
        for (start_s, end_s), trial in self._marks():
            if start_s < last_s and end_s > first_s:
                # A trial that a gap divides is listed as its own file instead.
                is_whole = trial and first_s <= start_s + 1e-6 and end_s <= last_s + 1e-6
                span = (max(start_s - first_s, 0), min(end_s, last_s) - first_s)
                marks.append((span, trial if is_whole else None))
        if not any(trial for _, trial in marks):
            return []
        contents = [
            _chunks(*each)
            for each in zip(stretch.headers, self._spools, stretch.starts, stretch.stops, strict=True)
        ]
        paths = self._collection.add_sitting(contents, stretch.formats)
        ignored = Row(paths[0], None, IGNORE, self._collection.folder.name, "")
        return [
            (trial_row(trial) if trial else ignored)._replace(path=path, span=span)
            for span, trial in marks
            for path in paths
            if span[1] - span[0] > 1e-3
        ]

    def _marks(self) -> Iterator[tuple[Span, Path | None]]:
        """The trials, and all the time between two of them if it holds an attempt that was not kept."""
        kept_until_s, is_spoilt = -math.inf, False
        for attempt in self._attempts:
            if attempt.trial:
                if is_spoilt:
                    yield (kept_until_s, attempt.span[0]), None
                yield attempt.span, attempt.trial
                kept_until_s = attempt.span[1]
            is_spoilt = not attempt.trial
        if is_spoilt:
            yield (kept_until_s, math.inf), None


def _chunks(header: bytes, spool: IO[bytes], start: int, stop: int) -> Iterator[bytes]:
    spool.seek(start)
    if header:  # The first chunk tells what kind of file it is.
        yield header
    for at in range(start, stop, _CHUNK_BYTES):
        yield spool.read(min(_CHUNK_BYTES, stop - at))

"""Trials that are stretches of a long recording."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from dorf.capture import Capture, Recording
from dorf.datasets import recent
from dorf.datasets.names import canonical_name
from dorf.datasets.trial import Files, Identity, Source
from dorf.errors import DorfError

IGNORE = "ignore"
"""The label of time that is neither an action nor background."""

Span = tuple[float, float]
"""A start and an end, in seconds from the first frame."""

_ROUNDING_S = 5e-7
"""A frame that is this close to a mark's edge lies on it. Clocks count microseconds at best."""
_OVERHANG_S = 0.5
"""A last mark may end this long after the last frame, since people round it and frames get lost."""


@dataclass(frozen=True, slots=True)
class Marked(Source):
    """The frames of ``recording`` from ``start_s`` up to ``end_s``, which is infinite for "to the end".

    The marks of a recording share one reading of it, as do copies made with ``dataclasses.replace``.
    """

    recording: Source
    start_s: float
    end_s: float
    marks: tuple[Span, ...] = field(repr=False)
    """All marks of the recording by their start, whatever their label. They may overlap.

    The time outside them is background.
    """
    origin: str = field(default="", compare=False)
    """Where the mark is written, for messages."""

    def whole(self) -> Recording:
        """The whole recording on the marks' clock, which never runs backwards. Do not change its arrays."""
        return recent.load(self.recording)

    def load(self) -> Recording:
        return tuple(map(self._cut, self.whole()))

    def identify(self) -> Identity:
        contents, digest = recent.identify(self.recording)
        cut = f"@{float(self.start_s)!r}-{float(self.end_s)!r}"
        return Identity.of(tuple(content + cut for content in contents), digest)

    def _cut(self, capture: Capture) -> Capture:
        times = np.asarray(capture.times)
        first, stop = times.searchsorted([self.start_s - _ROUNDING_S, self.end_s - _ROUNDING_S])
        mark = f"the mark in {self.origin}" if self.origin else "the mark"
        if first == len(times) or times[-1] + _OVERHANG_S < self.end_s < math.inf:
            raise DorfError(
                f"{mark} ends at {self.end_s:.10g} s, but the recording lasts {times[-1]:.2f} s. "
                f"Marks are in seconds from the file's first frame"
            )
        if first == stop:
            raise DorfError(f"{mark} holds no frame")
        rssi_dbm = None if capture.rssi_dbm is None else capture.rssi_dbm[first:stop].copy()
        csi = capture.csi[..., first:stop].copy()
        return Capture.unchecked(csi, times[first:stop] - times[first], capture.info, rssi_dbm)


def is_ignored(label: str) -> bool:
    return canonical_name("label", label) == IGNORE


def mark_name(recording: str, span: Span) -> str:
    """The name of a marked trial, such as ``long.csv@2.5-4``."""
    return f"{recording}@{round(span[0], 6):.10g}-{round(span[1], 6):.10g}"


def files_of(source: Source) -> Files | None:
    """The files that a source reads, whole or in part."""
    whole = source.recording if isinstance(source, Marked) else source
    return whole if isinstance(whole, Files) else None


def with_files(source: Source, change: Callable[[Files], Files]) -> Source:
    """The same source with ``change`` made to its files, if it has any."""
    if isinstance(source, Marked):
        return replace(source, recording=with_files(source.recording, change))
    return change(source) if isinstance(source, Files) else source

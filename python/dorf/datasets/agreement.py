"""Reading all files of a data set alike: in one layout, from one transmitter, and on one kind of clock."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dorf.capture import CaptureInfo
from dorf.datasets.marks import files_of, with_files
from dorf.datasets.trial import Files, Trial, heard_well
from dorf.errors import AmbiguousError, DorfError
from dorf.reading import read
from dorf.reading.options import Readings, commonest_readings

_SAMPLED_FILES = 16
_SAMPLED_BYTES = 2**27
_SAME_RATE = 0.1
_LEAST_DECIDED = 0.25
"""If fewer of the tables show their layout, they may be the odd ones, so the others do not follow them."""
_MOST_OVERRULED = 0.2
_OF_VALUES = ("parts", "links", "axes", "scale", "iq_order", "tone_order")


class _Sample(NamedTuple):
    source: Files
    info: CaptureInfo
    rate_hz: float | None
    """By the file's own clock."""

    @property
    def transmitters(self) -> dict[str, int]:
        return {} if self.source.is_chosen else heard_well(self.info.transmitters)


def read_alike(parts: Sequence[list[Trial]]) -> tuple[list[list[Trial]], list[str]]:
    """The same trials, set to be read alike, and notes on how."""
    outcomes = [sample for part in parts for sample in _sample(part)]
    sampled = [sample for sample in outcomes if sample]
    transmitters, notes = _transmitters(sampled)
    tables = [sample.info for sample in sampled if sample.info.reading]
    is_decided = len(tables) >= _LEAST_DECIDED * (len(tables) + outcomes.count(None))
    like = commonest_readings(info.reading for info in tables if is_decided)
    typical = [
        sample
        for sample in sampled
        if all(like.get(form) == own for form, own in sample.info.reading.items())
    ]
    layouts = {form: sample.info.layout for sample in reversed(typical) for form in sample.info.reading}
    notes += [f"Read as: {layout}." for layout in dict.fromkeys(map("; ".join, layouts.values()))][:4]
    notes += _overruled(sampled, like)

    rates = [(sample.source.options.get("rate_hz"), sample.rate_hz) for sample in typical]
    keeps_clock = any(given and own is None for given, own in rates) and any(own for _, own in rates)
    differing = [(given, own) for given, own in rates if given and own and abs(own / given - 1) > _SAME_RATE]
    for given, own in differing[:1]:
        notes.append(
            f"The rate of {given:g} Hz is used for the files without a clock; the others keep theirs."
            if keeps_clock
            else f"The rate of {given:g} Hz replaces the files' own clock, which shows {own:.3g} Hz."
        )

    def agreed(old: Files) -> Files:
        return Files(
            old.paths,
            old.options,
            old.transmitters or transmitters,
            old.keeps_clock or keeps_clock,
            {**like, **old.like},
        )

    if not (transmitters or keeps_clock or like):
        return list(parts), notes
    return [[Trial(t.name, t.fields, with_files(t.source, agreed)) for t in part] for part in parts], notes


def _overruled(samples: list[_Sample], like: Readings) -> Iterator[str]:
    """A note on the files whose own values read otherwise. Many of them are no accident, and stop the set."""
    for form, usual in like.items():
        alike = [sample for sample in samples if form in sample.info.reading]
        own = [sample.info.reading[form] for sample in alike]
        for option in _OF_VALUES:
            odd = [at for at, answers in enumerate(own) if answers.get(option) != usual.get(option)]
            if not odd:
                continue
            name, flag = "/".join(Path(alike[odd[0]].source.paths[0]).parts[-3:]), option.replace("_", "-")
            said = (
                f"By themselves, {len(odd)} of {len(alike)} files, such as {name}, read with --{flag} "
                f"{own[odd[0]].get(option)}, and the others with {usual.get(option)}"
            )
            if len(odd) > max(2, _MOST_OVERRULED * len(alike)):
                raise AmbiguousError(f"{said}. Save them all in one form, or give {option}= (--{flag})")
            yield f"{said}. All are read as the others."
            break


def _sample(trials: list[Trial]) -> Iterator[_Sample | None]:
    """A file of each extension and others from all over the set, or all if some are tables or arrays.

    ``None`` stands for a file that can be read in more than one way.
    """
    sources = [files for trial in trials if (files := files_of(trial.source))]
    kinds = list({source.paths[0][-4:].partition(".")[2]: source for source in sources}.values())[
        :_SAMPLED_FILES
    ]
    # Steps of the golden ratio spread evenly however early they stop.
    spread = [sources[at] for at in np.argsort(np.arange(len(sources)) * 0.618034 % 1)]
    chosen = {path: source for source in (*kinds, *spread) for path in source.paths}
    read_bytes, has_tables = 0, False
    for count, (path, source) in enumerate(chosen.items()):
        if (count > 1 and read_bytes > _SAMPLED_BYTES) or (
            count >= len(kinds) + _SAMPLED_FILES and not has_tables
        ):
            return
        with suppress(DorfError, OSError):  # The file is named when its trial is used.
            if Path(path).is_file():  # A pipe can be read only once.
                read_bytes += Path(path).stat().st_size
                yield (sample := _read(path, source))
                has_tables |= sample is None or bool(sample.info.reading)


def _read(path: str, source: Files) -> _Sample | None:
    """The file by its own clock, or with the given rate if that settles it."""
    for rate_hz in dict.fromkeys((None, source.options.get("rate_hz"))):
        with suppress(AmbiguousError):
            capture = read(path, **{**source.options, "rate_hz": rate_hz})
            return _Sample(source, capture.info, None if rate_hz else _mean_rate(capture.times))
    return None


def _mean_rate(times: np.ndarray | None) -> float | None:
    return None if times is None or not np.ptp(times) else (len(times) - 1) / float(np.ptp(times))


def _transmitters(samples: list[_Sample]) -> tuple[tuple[str, ...], list[str]]:
    """The transmitters that files share, the one to follow first."""
    files = Counter(address for sample in samples for address in sample.transmitters)
    frames = sum((Counter(sample.transmitters) for sample in samples), Counter[str]())
    shared = sorted(address for address, count in files.items() if count > 1)
    if all(len(sample.transmitters) < 2 for sample in samples) or not shared:
        return tuple(shared), []
    shared.sort(key=lambda address: (-files[address], -frames[address]))
    note = f"Files hold several transmitters. The data set follows {shared[0]}; --transmitter picks another."
    return tuple(shared), [note]

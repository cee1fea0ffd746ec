"""Reading all files of a data set alike: from one transmitter, and with a rate only where one is needed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dorf.datasets.trial import Files, Trial, heard_well
from dorf.errors import DorfError
from dorf.reading import read

_SAMPLED_FILES = 16
_SAMPLED_BYTES = 2**27
_SAME_RATE = 0.1


class _Sample(NamedTuple):
    transmitters: dict[str, int]
    rate_hz: float | None
    """By the file's own clock."""


def read_alike(parts: Sequence[list[Trial]]) -> tuple[list[list[Trial]], list[str]]:
    """The same trials, set to be read alike, and notes on how. A few files of each part decide."""
    sampled = [(source, sample) for part in parts for source, sample in _sample(part)]
    transmitters, notes = _transmitters([sample for _, sample in sampled])
    rates = [(source.options.get("rate_hz"), sample.rate_hz) for source, sample in sampled]
    keeps_clock = any(given and own is None for given, own in rates)
    differing = [(given, own) for given, own in rates if given and own and abs(own / given - 1) > _SAME_RATE]
    for given, own in differing[:1]:
        notes.append(
            f"The rate of {given:g} Hz is used for the files without a clock; the others keep theirs."
            if keeps_clock
            else f"The rate of {given:g} Hz replaces the files' own clock, which shows {own:.3g} Hz."
        )

    def agreed(trial: Trial) -> Trial:
        if not isinstance(trial.source, Files) or not (transmitters or keeps_clock):
            return trial
        old = trial.source
        source = Files(
            old.paths, old.options, old.transmitters or transmitters, old.keeps_clock or keeps_clock
        )
        return Trial(trial.name, trial.fields, source)

    return [list(map(agreed, part)) for part in parts], notes


def _sample(trials: list[Trial]) -> Iterator[tuple[Files, _Sample]]:
    """A file of each extension, and others from all over the data set."""
    sources = [trial.source for trial in trials if isinstance(trial.source, Files)]
    kinds = list({source.paths[0][-4:].partition(".")[2]: source for source in sources}.values())
    # Steps of the golden ratio spread evenly however early they stop.
    spread = [sources[int(step * 0.618034 % 1 * len(sources))] for step in range(_SAMPLED_FILES) if sources]
    chosen = {path: source for source in (*kinds[:_SAMPLED_FILES], *spread) for path in source.paths}
    read_bytes = 0
    for count, (path, source) in enumerate(chosen.items()):
        if count > 1 and read_bytes > _SAMPLED_BYTES:
            return
        with suppress(DorfError, OSError):  # The file is named when its trial is used.
            if not Path(path).is_file():  # A pipe can be read only once.
                continue
            read_bytes += Path(path).stat().st_size
            capture = read(path, **{**source.options, "rate_hz": None})
            heard = {} if source.is_chosen else heard_well(capture.info.transmitters)
            yield source, _Sample(heard, _mean_rate(capture.times))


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

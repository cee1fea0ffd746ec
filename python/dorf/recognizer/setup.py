"""The receivers and rates that a group of training trials shares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dorf.capture import Recording
from dorf.recognizer.radio import SLOWEST, Radio, thinned
from dorf.recognizer.traits import Traits

USUAL = (0.05, 0.95)
"""The quantiles of the training trials between which a rate or a length is usual."""

_JOIN_RECEIVERS = (
    "Give all together: as files named like 1.rx1.csv and 1.rx2.csv, through a pattern with {receiver}, "
    "as a tuple of captures, or each with --source"
)


class Rates(NamedTuple):
    """The frames per second of one receiver's training trials."""

    lowest: float
    low: float
    median: float
    high: float


@dataclass(frozen=True)
class Setup:
    """The receivers that some of the training trials share."""

    radios: tuple[Radio, ...]
    rates_hz: tuple[Rates, ...]
    """Empty without a clock."""
    trials: int

    def objection(self, traits: Traits) -> str | None:
        """Why a recording cannot be brought to this setup, and what to do; or ``None``."""
        if (given := len(traits.radios)) != (needed := len(self.radios)):
            fix = "Give only those that it was trained on" if given > needed else _JOIN_RECEIVERS
            return f"the recording has {_receivers(given)}, and the model needs {needed}. {fix}"
        if self.rates_hz and not traits.rates_hz:
            return (
                f"the recording has no clock, and the model was trained at {self.rates_hz[0].median:.0f} Hz. "
                f"Give its rate with --rate, or as rate_hz to read, from_array or from_arrays"
            )
        if traits.rates_hz and not self.rates_hz:
            return (
                "the recording has a clock, and the model was trained on recordings without one. "
                "Train again and give their rate, with --rate or as rate_hz"
            )
        for own, theirs in zip(self.radios, traits.radios, strict=True):
            if objection := own.objection(theirs):
                return objection
        for rates, rate_hz in zip(self.rates_hz, traits.rates_hz, strict=True):
            if rate_hz < SLOWEST * rates.lowest:
                return (
                    f"the recording is too slow: {rate_hz:.0f} frames a second, and the model was trained at "
                    f"{rates.median:.0f}. Send packets faster, or train on recordings at this rate"
                )
        return None

    def conform(self, recording: Recording, traits: Traits) -> Recording:
        captures = [radio.conform(capture) for radio, capture in zip(self.radios, recording, strict=True)]
        for at, (rates, rate_hz) in enumerate(zip(self.rates_hz, traits.rates_hz, strict=True)):
            captures[at] = thinned(captures[at], rate_hz / rates.high)
        return tuple(captures)

    def is_usual_rate(self, traits: Traits) -> bool:
        return all(hz >= SLOWEST * own.low for own, hz in zip(self.rates_hz, traits.rates_hz, strict=True))

    def __str__(self) -> str:
        rates = [f"{rates.median:.0f} Hz" for rates in self.rates_hz] or ["no clock"] * len(self.radios)
        return " + ".join(f"{radio}, {rate}" for radio, rate in zip(self.radios, rates, strict=True))


def setups_of(trials: Sequence[Traits]) -> tuple[Setup, ...]:
    """The setups that the trials were recorded with, the commonest first."""
    alike = defaultdict(list)
    for trial in trials:
        alike[trial.radios].append(trial.rates_hz)
    groups: list[tuple[tuple[Radio, ...], list[tuple[float, ...]]]] = []
    for radios, rates in sorted(alike.items(), key=lambda group: -len(group[1])):
        for at, (known, known_rates) in enumerate(groups):
            merged = tuple(filter(None, map(Radio.merged, known, radios)))
            if len(merged) == len(known) == len(radios):
                groups[at] = merged, known_rates + rates
                break
        else:
            groups.append((radios, rates))
    quantiles = (0, USUAL[0], 0.5, USUAL[1])
    return tuple(
        Setup(
            radios, tuple(Rates(*np.quantile(hz, quantiles).tolist()) for hz in np.array(rates).T), len(rates)
        )
        for radios, rates in sorted(groups, key=lambda group: -len(group[1]))
    )


def _receivers(count: int) -> str:
    return "1 receiver" if count == 1 else f"{count} receivers"

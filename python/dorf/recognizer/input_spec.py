"""The receivers and rates that a group of training trials shares."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dorf.capture import Recording
from dorf.datasets.receiver_info import ReceiverInfo
from dorf.datasets.recording_info import RecordingInfo

COMMON_RANGE = (0.05, 0.95)
"""The quantiles of the training trials between which a rate or a length counts as common."""

_SLOWEST = 0.7
"""The least share of the training's rate. Below it accuracy falls, and confidence does not."""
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
class InputSpec:
    """One kind of input that a model takes: the receivers that some of its training trials share."""

    radios: tuple[ReceiverInfo, ...]
    rates_hz: tuple[Rates, ...]
    """Empty without a clock."""
    trials: int

    def mismatch(self, info: RecordingInfo) -> str | None:
        """Why a recording cannot be brought to this form, and what to do; or ``None``."""
        return self.radio_mismatch(info) or self._slowness(info)

    def radio_mismatch(self, info: RecordingInfo) -> str | None:
        """The same, whatever the recording's rate."""
        if (given := len(info.receivers)) != (needed := len(self.radios)):
            fix = "Give only those that it was trained on" if given > needed else _JOIN_RECEIVERS
            return f"the recording has {_receivers(given)}, and the model needs {needed}. {fix}"
        if self.rates_hz and not info.rates_hz:
            return (
                f"the recording has no clock, and the model was trained at {self.rates_hz[0].median:.0f} Hz. "
                f"Give its rate with --rate, or as rate_hz to read, from_array or from_arrays"
            )
        if info.rates_hz and not self.rates_hz:
            return (
                "the recording has a clock, and the model was trained on recordings without one. "
                "Train again and give their rate, with --rate or as rate_hz"
            )
        for own, theirs in zip(self.radios, info.receivers, strict=True):
            if mismatch := own.mismatch(theirs):
                return mismatch
        return None

    def _slowness(self, info: RecordingInfo) -> str | None:
        for rates, rate_hz in zip(self.rates_hz, info.rates_hz, strict=True):
            if rate_hz < _SLOWEST * rates.lowest:
                return (
                    f"the recording is too slow: {rate_hz:.0f} frames a second, and the model was trained at "
                    f"{rates.median:.0f}. Send packets faster, or train on recordings at this rate"
                )
        return None

    def conform(self, recording: Recording, info: RecordingInfo) -> Recording:
        """A recording with no ``mismatch``, without its spare antennas, tones, phase and frames."""
        captures = [radio.conform(capture) for radio, capture in zip(self.radios, recording, strict=True)]
        for at, stride in enumerate(self._strides(info)):
            if stride > 1:
                captures[at] = captures[at].take(slice(None, None, stride))
        return tuple(captures)

    def covers(self, info: RecordingInfo) -> bool:
        """Whether ``conform`` has nothing to drop from a recording."""
        has_no_spares = all(map(ReceiverInfo.covers, self.radios, info.receivers))
        return has_no_spares and all(stride == 1 for stride in self._strides(info))

    def is_fast_enough(self, info: RecordingInfo) -> bool:
        return all(hz >= _SLOWEST * own.low for own, hz in zip(self.rates_hz, info.rates_hz, strict=True))

    def __str__(self) -> str:
        rates = [f"{rates.median:.0f} Hz" for rates in self.rates_hz] or ["no clock"] * len(self.radios)
        return " + ".join(f"{radio}, {rate}" for radio, rate in zip(self.radios, rates, strict=True))

    def _strides(self, info: RecordingInfo) -> Iterator[int]:
        """For each receiver, the n for which every n-th frame comes nearest to the training's rate.

        Averaging would leave less noise and less aliasing than the model has learned to expect.
        """
        for rates, rate_hz in zip(self.rates_hz, info.rates_hz, strict=True):
            ratio = rate_hz / rates.high
            lower = max(1, int(ratio))
            yield lower + 1 if ratio**2 > lower * (lower + 1) else lower


def specs_of(trials: Sequence[RecordingInfo]) -> tuple[InputSpec, ...]:
    """The kinds of input among the trials, the commonest first."""
    alike = defaultdict(list)
    for trial in trials:
        alike[trial.receivers].append(trial.rates_hz)
    groups: list[tuple[tuple[ReceiverInfo, ...], list[tuple[float, ...]]]] = []
    for radios, rates in sorted(alike.items(), key=lambda group: -len(group[1])):
        for at, (known, known_rates) in enumerate(groups):
            merged = tuple(filter(None, map(ReceiverInfo.merged, known, radios)))
            if len(merged) == len(known) == len(radios):
                groups[at] = merged, known_rates + rates
                break
        else:
            groups.append((radios, rates))
    quantiles = (0, COMMON_RANGE[0], 0.5, COMMON_RANGE[1])
    return tuple(
        InputSpec(
            radios, tuple(Rates(*np.quantile(hz, quantiles).tolist()) for hz in np.array(rates).T), len(rates)
        )
        for radios, rates in sorted(groups, key=lambda group: -len(group[1]))
    )


def _receivers(count: int) -> str:
    return "1 receiver" if count == 1 else f"{count} receivers"

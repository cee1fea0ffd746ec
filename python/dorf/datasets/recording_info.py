"""The one description of a recording: its receivers, rates and length.

Training sums these up as a model's ``InputForm``, a model compares its input with that, and an evaluation
looks in them for shortcuts and for trials that were recorded differently.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from dorf import fast
from dorf.capture import Recording
from dorf.datasets.receiver_info import ReceiverInfo
from dorf.datasets.trial import Trial, heard_well
from dorf.errors import DorfError
from dorf.reading.options import Readings

_EDGE = 0.05
"""A gap with a smaller share of the frames on one side of it only separates stray frames from the trial."""
_MOST_ODD_CLOCKS = 0.1
"""Up to this share of a data set may differ in having a clock. More are no accident, and need a rate."""


class RecordingInfo(NamedTuple):
    """How one recording was made, whatever happens in it."""

    receivers: tuple[ReceiverInfo, ...]
    transmitters: tuple[str | None, ...]
    """The MAC address that each receiver's capture was read for."""
    other_transmitters: tuple[str, ...]
    """Those that its files also hold enough frames of."""
    rates_hz: tuple[float, ...]
    """Each receiver's frames per second outside gaps. Empty without a clock."""
    frames: int
    length: float
    """In seconds, or in frames without a clock. This and ``frames`` are of the shortest capture."""
    lost_s: float
    """The time in gaps, for the receiver that lost most."""
    readings: tuple[Readings, ...]
    """How each receiver's table or array was read."""

    @classmethod
    def of(cls, recording: Recording) -> "RecordingInfo":
        clocks = [_clock(timing) for timing in map(fast.timing_of, recording) if timing]
        if 0 < len(clocks) < len(recording):
            raise DorfError("only some of its receivers have a clock; give the rate of the others")
        rates_hz, lengths, lost = zip(*clocks, strict=True) if clocks else ((), (), ())
        infos, frames = [each.info for each in recording], min(each.csi.shape[-1] for each in recording)
        return cls(
            tuple(map(ReceiverInfo.of, infos)),
            tuple(info.transmitter for info in infos),
            tuple(mac for info in infos for mac in heard_well(info.transmitters) if mac != info.transmitter),
            rates_hz,
            frames,
            min(lengths, default=frames),
            max(lost, default=0.0),
            tuple(info.reading for info in infos),
        )

    def to_json(self) -> bytes:
        """One line, for the cache."""
        return json.dumps([[vars(each) for each in self.receivers], *self[1:]]).encode()

    @classmethod
    def from_json(cls, line: bytes) -> "RecordingInfo":
        receivers, *rest = (tuple(each) if isinstance(each, list) else each for each in json.loads(line))
        return cls._make([tuple(map(ReceiverInfo.from_dict, receivers)), *rest])


def odd_clocks(trials: Sequence[Trial], infos: Sequence[RecordingInfo | None]) -> dict[int, str]:
    """The positions of the few trials that lack a clock where the others have one, or the reverse, and why.

    Their speeds cannot be compared with the others'. ``None`` stands for a trial that could not be read.

    Raises:
        DorfError: They are more than a few.
    """
    timed = [position for position, info in enumerate(infos) if info and info.rates_hz]
    untimed = [position for position, info in enumerate(infos) if info and not info.rates_hz]
    count = len(timed) + len(untimed)
    if min(len(timed), len(untimed)) > _MOST_ODD_CLOCKS * count:
        raise DorfError(
            f"{len(untimed):,} of {count:,} trials have no clock, such as {trials[untimed[0]].name}, but the "
            f"others have one, such as {trials[timed[0]].name}. Give the frames per second of those without, "
            f"as in --rate 100 or rate_hz=100"
        )
    if len(timed) > len(untimed):
        reason = "it has no clock, and the other trials have one. Give its rate with --rate, or as rate_hz"
        return dict.fromkeys(untimed, reason)
    reason = "it has a clock, and the other trials have none. Give their rate with --rate, or as rate_hz"
    return dict.fromkeys(timed, reason)


def _clock(timing: fast.Timing) -> tuple[float, float, float]:
    """The frames per second that arrived, the seconds that they span, and the seconds lost inside."""
    gaps = timing.gaps.tolist()
    places = [timing.times.searchsorted(end) / len(timing.times) for _, end in gaps]
    received_s = timing.duration_s - sum(end - start for start, end in gaps)
    inner_s = sum(
        end - start for (start, end), place in zip(gaps, places, strict=True) if _EDGE < place < 1 - _EDGE
    )
    rate_hz = (len(timing.times) - 1 - len(gaps)) / received_s if received_s > 0 else timing.rate_hz
    return float(rate_hz), received_s + inner_s, float(inner_s)

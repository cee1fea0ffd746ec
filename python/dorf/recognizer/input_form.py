"""What a model was trained on: which input it takes, converts, refuses or distrusts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dorf.capture import Recording
from dorf.datasets import Dataset, Trial
from dorf.datasets.failures import none_usable
from dorf.datasets.receiver_info import ReceiverInfo
from dorf.datasets.recording_info import RecordingInfo, odd_clocks
from dorf.errors import DorfError, NotApplicableError, TooSlowError
from dorf.reading.options import Readings, commonest_readings
from dorf.recognizer.excerpt import around, motion_span
from dorf.recognizer.input_spec import COMMON_RANGE, InputSpec, Rates, specs_of
from dorf.recognizer.unlabelled import each_trial

_RARE = 0.1
"""An ``InputSpec`` with fewer trials than this share of the commonest one's has taught the model little."""
_SHORTEST, _LONGEST = 0.75, 1.25
"""A recording is cut short below this multiple of a short trial, and too long above this of a long one."""
_LOST_S = 0.3
"""What a trial of one second may lose. A longer one may lose this times the root of its length."""
_OUTLIERS = 0.03
"""The share of the training trials that is ignored when their worst gaps are measured."""
_GAP_MARGIN = 1.2
_MOST_TRANSMITTERS = 16


@dataclass(frozen=True)
class InputForm:
    """The recordings that a model was trained on.

    >>> form = InputForm.of(training)
    >>> test = conformed(test, form)  # A trial that cannot take the form now fails to load.
    """

    setups: tuple[InputSpec, ...]
    """The commonest first."""
    transmitters: tuple[str, ...]
    """Their MAC addresses, the commonest first."""
    lengths: tuple[float, float, float]
    """A short, a middling and a long trial: in seconds, or in frames without a clock."""
    lost_s: float
    heard_s: float
    """The most that the training trials lost in gaps, and the least that they kept, but for a few."""
    readings: Readings = field(default_factory=dict)
    """How the training's tables and arrays were read. Files of the same form are read so again."""

    @classmethod
    def of(cls, dataset: Dataset) -> "InputForm":
        """Reads every trial, and passes over those that cannot be read."""
        outcomes = list(each_trial(_info_of, dataset))
        infos = [None if isinstance(outcome, DorfError) else outcome for _, outcome in outcomes]
        if not any(infos):
            raise none_usable([(trial, error) for trial, error in outcomes if isinstance(error, DorfError)])
        odd = odd_clocks(list(dataset), infos)
        kept = {at: info for at, info in enumerate(infos) if info and at not in odd}
        return cls.from_infos(list(kept.values()), [dataset[at].fields.get("label") for at in kept])

    @classmethod
    def from_infos(cls, trials: Sequence[RecordingInfo], labels: Sequence[object]) -> "InputForm":
        """From trials that all have a clock, or all have none."""
        return cls(
            specs_of(trials),
            _transmitters(trials),
            _lengths(trials, labels),
            float(np.quantile([trial.lost_s for trial in trials], 1 - _OUTLIERS)),
            float(np.quantile([trial.length - trial.lost_s for trial in trials], _OUTLIERS)),
            commonest_readings(reading for trial in trials for reading in trial.readings),
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "InputForm":
        setups = tuple(
            InputSpec(
                tuple(map(ReceiverInfo.from_dict, spec["radios"])),
                tuple(Rates(*rates) for rates in spec["rates_hz"]),
                spec["trials"],
            )
            for spec in stored["setups"]
        )
        transmitters, lengths = tuple(stored["transmitters"]), tuple(stored["lengths"])
        return cls(
            setups, transmitters, lengths, stored["lost_s"], stored["heard_s"], stored.get("readings", {})
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def receivers(self) -> int:
        """How many captures make one recording."""
        return len(self.setups[0].radios)

    @property
    def rate_hz(self) -> float | None:
        """The median frames per second; ``None`` without a clock."""
        return min((rates.median for rates in self.setups[0].rates_hz), default=None)

    def extended(self, trials: Sequence[RecordingInfo], labels: Sequence[object]) -> "InputForm":
        """After calibration: a user's gestures may take another time, and their transmitter comes first."""
        (short, middling, long), theirs = self.lengths, _lengths(trials, labels)
        transmitters = tuple(dict.fromkeys(_transmitters(trials) + self.transmitters))[:_MOST_TRANSMITTERS]
        lengths = min(short, theirs[0]), middling, max(long, theirs[2])
        readings = commonest_readings(reading for trial in trials for reading in trial.readings)
        return replace(
            self, transmitters=transmitters, lengths=lengths, readings={**readings, **self.readings}
        )

    def conform(self, recording: Recording) -> Recording:
        """The recording at the training's rate and length, and without what the training lacked.

        Raises:
            NotApplicableError: It cannot take that form. The message says what differs and what to do.
        """
        return self.admit(recording)[0]

    def flaw(self, recording: Recording) -> str | None:
        """Why no label for this recording can be trusted, though it can take the form; or ``None``."""
        return self.admit(recording)[1]

    def admit(self, recording: Recording, *, cut: bool = False) -> tuple[Recording, str | None]:
        """``conform`` and ``flaw``. With ``cut`` it is one motion of a stream, and any length is right."""
        info = RecordingInfo.of(recording)
        spec = self._spec_for(info)
        if spec is None:
            error = NotApplicableError if self.setups[0].radio_mismatch(info) else TooSlowError
            raise error(self.setups[0].mismatch(info))
        recording = spec.conform(recording, info)
        if not cut and self._is_too_long(info):
            return self._excerpt(recording, info)
        return recording, self.flaw_in(info, cut=cut)

    def takes_unchanged(self, info: RecordingInfo, *, cut: bool = False) -> bool:
        """Whether a trial is sure to load in this form as it does without it, so that its features hold."""
        spec = self._spec_for(info)
        if spec is None or not spec.covers(info) or (not cut and self._is_too_long(info)):
            return False
        readings = (each for reading in info.readings for each in reading.items())
        is_read_alike = all(self.readings.get(form, options) == options for form, options in readings)
        return is_read_alike and set(info.other_transmitters).isdisjoint(self.transmitters)

    def flaw_in(self, info: RecordingInfo, *, cut: bool = False) -> str | None:
        """The ``flaw`` of a recording that will not be shortened. One that is refused outright has none."""
        spec, (short, middling, _) = self._spec_for(info), self.lengths
        if spec is None:
            return None
        if not cut and self._is_too_long(info):
            return f"it is too long: {self._time(info.length)}, where a trial has {self._time(middling)}"
        if self._is_rare(spec):
            return f"only {spec.trials:,} of the training trials had its form ({spec})"
        if not spec.is_fast_enough(info):
            return f"it is slower than nearly all training trials: {min(info.rates_hz):.0f} frames a second"
        is_like_training = (
            info.lost_s <= _GAP_MARGIN * self.lost_s and info.length - info.lost_s >= self.heard_s
        )
        if info.lost_s > _LOST_S * math.sqrt(middling) and not is_like_training:
            return f"{info.lost_s:.1f} s in its middle are lost"
        if not cut and info.length < _SHORTEST * short:
            return f"it is cut short: {self._time(info.length)}, where a trial has {self._time(middling)}"
        return None

    def __str__(self) -> str:
        setups = [f"{spec} ({spec.trials:,} trials)" for spec in self.setups]
        return f"{'; '.join(setups)}; trials of {self._time(self.lengths[1])}"

    def _excerpt(self, recording: Recording, info: RecordingInfo) -> tuple[Recording, str | None]:
        """The one trial in a long recording."""
        _, middling, long = self.lengths
        expected = f"where a trial has {self._time(middling)}"
        span = motion_span(recording) if self.rate_hz else None
        if span is None:
            return recording, f"it lasts {self._time(info.length)}, {expected}, and no one motion stands out"
        if (moving_s := span[1] - span[0]) > long:
            several = f"it holds several gestures: they span {moving_s:.1f} s, {expected}"
            return recording, f"{several}. predict --segment finds each"
        return self.admit(tuple(around(each, span, max(middling, moving_s)) for each in recording), cut=True)

    def _spec_for(self, info: RecordingInfo) -> InputSpec | None:
        """Of those that a recording can be reduced to, one that is well trained and keeps the most."""

        def merit(spec: InputSpec) -> tuple[bool, int, int]:
            trusted = not self._is_rare(spec) and spec.is_fast_enough(info)
            links = sum(len(radio.links) for radio in spec.radios)
            return trusted, links, sum(radio.has_phase for radio in spec.radios)

        return max((spec for spec in self.setups if not spec.mismatch(info)), key=merit, default=None)

    def _is_too_long(self, info: RecordingInfo) -> bool:
        return info.length > _LONGEST * self.lengths[2]

    def _is_rare(self, spec: InputSpec) -> bool:
        return spec.trials < _RARE * self.setups[0].trials

    def _time(self, length: float) -> str:
        return f"{length:.1f} s" if self.rate_hz else f"{length:,.0f} frames"


def _info_of(trial: Trial) -> RecordingInfo:
    return RecordingInfo.of(trial.load())


def _transmitters(trials: Sequence[RecordingInfo]) -> tuple[str, ...]:
    counts = Counter(address for trial in trials for address in trial.transmitters if address)
    return tuple(address for address, _ in counts.most_common(_MOST_TRANSMITTERS))


def _lengths(trials: Sequence[RecordingInfo], labels: Sequence[object]) -> tuple[float, float, float]:
    """A short, the median and a long length. They span every label's median, however rare the label is."""
    by_label = defaultdict(list)
    for trial, label in zip(trials, labels, strict=True):
        by_label[label].append(trial.length)
    lengths = [trial.length for trial in trials]
    common = [*np.quantile(lengths, COMMON_RANGE), *map(np.median, by_label.values())]
    return float(min(common)), float(np.median(lengths)), float(max(common))

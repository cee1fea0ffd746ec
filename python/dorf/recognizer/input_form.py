"""What a model was trained on: which input it takes, converts, refuses or distrusts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dorf.capture import Recording
from dorf.datasets import Dataset, Trial
from dorf.datasets.failures import none_usable, odd_clocks
from dorf.errors import DorfError, NotApplicableError
from dorf.reading.options import Readings, commonest_readings
from dorf.recognizer.excerpt import around, motion_span
from dorf.recognizer.radio import Radio
from dorf.recognizer.setup import USUAL, Rates, Setup, setups_of
from dorf.recognizer.traits import Traits
from dorf.recognizer.unlabelled import each_trial

_RARE = 0.1
"""A setup with fewer trials than this share of the commonest one's has taught the model little."""
_SHORTEST = 0.75
_LONGEST = 1.25
"""Shares of the usual length."""
_LOST_S = 0.3
"""What a trial of one second may lose. A longer one may lose this times the root of its length."""
_FEW = 0.03
_MARGIN = 1.2
_MOST_TRANSMITTERS = 16


@dataclass(frozen=True)
class InputForm:
    """The recordings that a model was trained on.

    >>> form = InputForm.of(training)
    >>> test = conformed(test, form)  # A trial that cannot take the form now fails to load.
    """

    setups: tuple[Setup, ...]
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
        outcomes = list(each_trial(_traits_of, dataset))
        found = [(trial, traits) for trial, traits in outcomes if isinstance(traits, Traits)]
        if not found:
            raise none_usable([(trial, error) for trial, error in outcomes if isinstance(error, DorfError)])
        odd = odd_clocks([bool(traits.rates_hz) for _, traits in found])
        kept = [pair for at, pair in enumerate(found) if at not in odd]
        return cls.from_traits(
            [traits for _, traits in kept], [trial.fields.get("label") for trial, _ in kept]
        )

    @classmethod
    def from_traits(cls, trials: Sequence[Traits], labels: Sequence[object]) -> "InputForm":
        if 0 < (timed := sum(bool(trial.rates_hz) for trial in trials)) < len(trials):
            raise DorfError(
                f"{len(trials) - timed:,} of {len(trials):,} trials have no clock, and the others have one. "
                f"Give their rate with --rate, or as rate_hz"
            )
        return cls(
            setups_of(trials),
            _transmitters(trials),
            _lengths(trials, labels),
            float(np.quantile([trial.lost_s for trial in trials], 1 - _FEW)),
            float(np.quantile([trial.length - trial.lost_s for trial in trials], _FEW)),
            commonest_readings(reading for trial in trials for reading in trial.readings),
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "InputForm":
        setups = tuple(
            Setup(
                tuple(map(Radio.from_dict, setup["radios"])),
                tuple(Rates(*rates) for rates in setup["rates_hz"]),
                setup["trials"],
            )
            for setup in stored["setups"]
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
        """The usual frames per second; ``None`` without a clock."""
        return min((rates.median for rates in self.setups[0].rates_hz), default=None)

    def extended(self, trials: Sequence[Traits], labels: Sequence[object]) -> "InputForm":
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
        traits, (short, middling, long) = Traits.of(recording), self.lengths
        setup = self._setup_for(traits)
        recording = setup.conform(recording, traits)
        if not cut and traits.length > _LONGEST * long:
            return self._excerpt(recording, traits)
        is_usual = traits.lost_s <= _MARGIN * self.lost_s and traits.length - traits.lost_s >= self.heard_s
        flaw = None
        if self._is_rare(setup):
            flaw = f"only {setup.trials:,} of the training trials had its form ({setup})"
        elif not setup.is_usual_rate(traits):
            flaw = f"it is slower than nearly all training trials: {min(traits.rates_hz):.0f} frames a second"
        elif traits.lost_s > _LOST_S * math.sqrt(middling) and not is_usual:
            flaw = f"{traits.lost_s:.1f} s in its middle are lost"
        elif not cut and traits.length < _SHORTEST * short:
            flaw = f"it is cut short: {self._time(traits.length)}, where a trial has {self._time(middling)}"
        return recording, flaw

    def __str__(self) -> str:
        setups = [f"{setup} ({setup.trials:,} trials)" for setup in self.setups]
        return f"{'; '.join(setups)}; trials of {self._time(self.lengths[1])}"

    def _excerpt(self, recording: Recording, traits: Traits) -> tuple[Recording, str | None]:
        """The one trial in a long recording."""
        _, middling, long = self.lengths
        usual = f"where a trial has {self._time(middling)}"
        span = motion_span(recording) if self.rate_hz else None
        if span is None:
            return recording, f"it lasts {self._time(traits.length)}, {usual}, and no one motion stands out"
        if (moving_s := span[1] - span[0]) > long:
            several = f"it holds several gestures: they span {moving_s:.1f} s, {usual}"
            return recording, f"{several}. predict --segment finds each"
        return self.admit(tuple(around(each, span, max(middling, moving_s)) for each in recording), cut=True)

    def _setup_for(self, traits: Traits) -> Setup:
        fitting = [setup for setup in self.setups if not setup.objection(traits)]
        if not fitting:
            raise NotApplicableError(self.setups[0].objection(traits))

        def merit(setup: Setup) -> tuple[bool, int, int]:
            trusted = not self._is_rare(setup) and setup.is_usual_rate(traits)
            links = sum(len(radio.links) for radio in setup.radios)
            return trusted, links, sum(radio.has_phase for radio in setup.radios)

        return max(fitting, key=merit)

    def _is_rare(self, setup: Setup) -> bool:
        return setup.trials < _RARE * self.setups[0].trials

    def _time(self, length: float) -> str:
        return f"{length:.1f} s" if self.rate_hz else f"{length:,.0f} frames"


def _traits_of(trial: Trial) -> Traits:
    return Traits.of(trial.load())


def _transmitters(trials: Sequence[Traits]) -> tuple[str, ...]:
    counts = Counter(address for trial in trials for address in trial.transmitters if address)
    return tuple(address for address, _ in counts.most_common(_MOST_TRANSMITTERS))


def _lengths(trials: Sequence[Traits], labels: Sequence[object]) -> tuple[float, float, float]:
    """Each label's median counts as usual, however few trials the label has."""
    by_label = defaultdict(list)
    for trial, label in zip(trials, labels, strict=True):
        by_label[label].append(trial.length)
    lengths = [trial.length for trial in trials]
    usual = [*np.quantile(lengths, USUAL), *map(np.median, by_label.values())]
    return float(min(usual)), float(np.median(lengths)), float(max(usual))

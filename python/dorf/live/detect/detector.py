"""Running a model's detector on the meter's updates as they come."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dorf._util.checks import check_positive
from dorf.errors import DorfError, NotApplicableError, TooSlowError
from dorf.fast.meter import PAUSE_S, MeterUpdate
from dorf.live.detect.segmenter import checked_seconds
from dorf.recognizer import Recognizer
from dorf.recognizer.detection.decoder import UNLIKE, Decision, Decoder, threshold_at
from dorf.recognizer.detection.peaks import Bout, Frames, PeakFinder, Windows
from dorf.recognizer.prediction import checked_sensitivity

_PROBE_S = 3.0
_LATEST = 10
_MOSTLY = 0.8
_UNFAMILIAR = (
    "most motion is unfamiliar. If a radio or the furniture has moved, record the gestures again and run "
    "dorf calibrate or dorf train. If it is everyday motion, add it with dorf record --background"
)


class LiveDetector:
    """The arguments are those of ``watch``."""

    def __init__(
        self,
        model: Recognizer,
        *,
        pause_s: float | None,
        longest_s: float | None,
        sequences: Mapping[str, Sequence[Any]] | None,
        cooldown_s: float,
    ) -> None:
        detector = model.detector_
        for name, seconds in (("pause_s", pause_s), ("longest_s", longest_s)):
            if seconds is not None:
                checked_seconds(seconds, name)
        self._model = model
        self._finder = PeakFinder(model, Windows(model), pause_s=pause_s)
        self._decoder = Decoder(
            detector,
            model.classes_.tolist(),
            self._threshold(),
            sequences=sequences,
            cooldown_s=cooldown_s and check_positive(cooldown_s, "cooldown_s"),
            longest_s=longest_s,
        )
        self.pause_s = pause_s or (PAUSE_S if detector.is_learned else detector.pause_s)
        """For the meter."""
        self.kept_s = 2 * detector.window_s + _PROBE_S
        """How far back it may ask for frames."""
        self._are_unlike: deque[bool] = deque(maxlen=_LATEST)
        self._probe_s, self._has_matched = math.inf, False
        self._mismatches: deque[DorfError] = deque(maxlen=2)
        """The latest probes in a row that failed. One alone can be due to a gap."""

    @property
    def problem(self) -> str | None:
        """Why the model cannot take the frames, or what to do if most motion is unlike its gestures."""
        if len(self._mismatches) == self._mismatches.maxlen:
            return f"nothing can be recognised: {self._mismatches[-1]}"
        return _UNFAMILIAR if sum(self._are_unlike) >= _MOSTLY * _LATEST else None

    def check(self) -> None:
        """Raise the reason, if the stream was always too slow for the model."""
        if not self._has_matched and self._mismatches and isinstance(self._mismatches[-1], TooSlowError):
            raise self._mismatches[-1]

    def decisions(self, update: MeterUpdate, frames: Frames) -> Iterator[Decision]:
        """Those that ``update`` completes."""
        self._probe(update, frames)
        for found in self._finder.take(update, frames):
            self._decoder.set_threshold(self._threshold())
            decisions = list(self._decoder.decide([found]))
            if isinstance(found, Bout) and found.strength >= self._model.detector_.least_strength:
                self._are_unlike.append(any(each.event.reason == UNLIKE for each in decisions))
            yield from decisions

    def _threshold(self) -> float:
        """The model's sensitivity may be changed while the stream runs."""
        return threshold_at(self._model.detector_, checked_sensitivity(self._model.sensitivity))

    def _probe(self, update: MeterUpdate, frames: Frames) -> None:
        """Check every few seconds that the model can take the frames.

        A stream of the wrong radio fails at its start. One that is slow, or changes later, may recover.
        """
        self._probe_s = min(self._probe_s, update.time + _PROBE_S)
        if update.time < self._probe_s and (self._has_matched or not update.ended):
            return
        self._probe_s = update.time + _PROBE_S
        if not (recording := frames(update.time - _PROBE_S, update.time)):
            return
        try:
            if self._has_matched:
                self._model.admit(recording)
            else:
                self._model.recognize(recording, cut=True)
        except DorfError as error:
            is_wrong_radio = isinstance(error, NotApplicableError) and not isinstance(error, TooSlowError)
            if is_wrong_radio and not self._has_matched:
                raise
            self._mismatches.append(error.with_traceback(None))
        else:
            self._has_matched = True
            self._mismatches.clear()

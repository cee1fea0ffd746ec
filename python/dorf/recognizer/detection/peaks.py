"""Scoring the windows of a stream, and picking the peaks of those scores. No threshold plays a part yet."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dorf._util import blas
from dorf._util.forks import no_fork
from dorf._util.types import Arrays, Floats
from dorf.capture import Recording
from dorf.errors import DorfError
from dorf.fast.meter import UPDATE_S, MeterUpdate, Movement, updates_of
from dorf.methods.base import WindowScores
from dorf.recognizer.detection.streams import Stream, between, clipped
from dorf.recognizer.labels import is_background
from dorf.recognizer.prediction import SENSITIVITY, least_familiarity

if TYPE_CHECKING:
    from dorf.recognizer import Recognizer

Frames = Callable[[float, float], Recording | None]
"""Gives each receiver's frames between two times, or ``None`` if one has none."""

MARGIN_S = 0.4
"""The stillness that is kept on each side of a motion."""
TRAILING_HOPS = 3
"""Windows are scored for this many hops after the last motion."""

# benches/streams.py set these numbers.
_LONGEST_COURSE = 1.5
"""An action lasts at most this many times as long as its class usually does."""
_SURE_END = 0.5
"""With this end score, a motion that the meter has heard end is reported at once."""
_HOLD = 0.25
"""While the motion goes on, a peak waits for a better one for this share of its class's usual length."""
_BOUT_PAUSE_S, _BOUT_PAUSE_PER_WINDOW = 0.7, 0.3
"""The longer of these two pauses ends a bout."""


class Peak(NamedTuple):
    """A time at which an action may have ended."""

    start: float
    end: float
    scores: Floats
    """For each class, from 0 to 1. The background has 0."""
    probabilities: Floats
    told_s: float
    """When it was known."""
    recording: Recording | None = None
    """Its longest window."""
    is_alone: bool = False
    """Whether its motion has stillness on both sides."""


class Bout(NamedTuple):
    """Motion between two longer pauses, once it is over. It is unknown unless an event lies in it."""

    start: float
    end: float
    strength: float
    probabilities: Floats | None = None
    """Those of its best window."""
    flaw: str | None = None
    """Why its last window could not be scored."""
    background_lead: int = 0
    """The number of its windows that show familiar background, less the number of the others."""


class Windows:
    """The features of a stream's windows, in the form that a model was trained on."""

    def __init__(self, model: "Recognizer", extracted: dict[Hashable, Arrays] | None = None) -> None:
        self._model, self._extracted = model, extracted

    def ending_at(
        self, frames: Frames, end_s: float, lengths_s: tuple[float, ...]
    ) -> tuple[list[Arrays], Recording]:
        """The features for each length, and the frames of the longest. A flaw is a ``DorfError``."""
        recording = frames(end_s - lengths_s[-1], end_s)
        if recording is None:
            raise DorfError("a receiver gave no frames")
        conformed, flaw = self._model.admit(recording)
        if flaw:
            raise DorfError(flaw)
        return [self._features(conformed, end_s, length_s) for length_s in lengths_s], recording

    def _features(self, recording: Recording, end_s: float, length_s: float) -> Arrays:
        lasts = (np.asarray(each.times)[-1] for each in recording)
        parts = tuple(
            between(each, last - length_s, last) for each, last in zip(recording, lasts, strict=True)
        )
        key = end_s, length_s, *((each.csi.shape, each.info.has_phase) for each in parts)
        if self._extracted is not None and key in self._extracted:
            return self._extracted[key]
        features = self._model.method_.without_augmentation().extract(parts)
        if self._extracted is not None:
            self._extracted[key] = features
        return features


class PeakFinder:
    """Takes the meter's updates in order. It scores a window each hop, but only while something moves."""

    def __init__(self, model: "Recognizer", windows: Windows, *, pause_s: float | None = None) -> None:
        """With ``pause_s``, that much stillness ends an action, whatever the model has learned."""
        self._model, self._windows, self._detector = model, windows, model.detector_
        self._is_learned = self._detector.is_learned and pause_s is None
        self._is_action = np.array([not is_background(label) for label in model.classes_.tolist()])
        self._hop_s, self._long_s = self._detector.hop_s, self._detector.window_s
        self._bout_pause_s = pause_s or max(_BOUT_PAUSE_S, _BOUT_PAUSE_PER_WINDOW * self._detector.window_s)
        self._first_s = math.inf
        self._movements: deque[Movement] = deque(maxlen=256)
        """The latest, the last of which may be under way."""
        self._bout: Bout | None = None
        self._best_score = self._last_score = 0.0
        self._held: Peak | None = None
        self._looked_s = self._settled_s = -math.inf
        """When motion that goes on was last looked at, and when the last bout ended."""

    def take(self, update: MeterUpdate, frames: Frames) -> Iterator[Peak | Bout]:
        """The peaks and bouts that ``update`` makes certain."""
        self._frames, self._now_s, self._first_s = frames, update.time, min(self._first_s, update.time)
        for movement in [*update.ended, *filter(None, [update.under_way])]:
            yield from self._settle(movement.start)
            self._note(movement, has_ended=movement is not update.under_way)
            if movement is not update.under_way and not self._is_learned:
                yield from self._after_pause(movement)
        if self._is_learned and self._movements:
            yield from self._slide(update)
        if update.under_way and update.reading:
            yield from self._look_at_sustained()
        if not update.under_way:
            yield from self._settle(update.settled_s)

    def _note(self, movement: Movement, *, has_ended: bool) -> None:
        if self._movements and movement.start <= self._movements[-1].end:
            self._movements.pop()
        self._movements.append(movement)
        if self._bout is None:
            self._bout, self._best_score = Bout(movement.start, movement.end, 0.0), -1.0
            self._looked_s = movement.start
        strength = self._bout.strength + has_ended * movement.strength
        self._bout = self._bout._replace(end=movement.end, strength=strength)

    def _settle(self, still_until_s: float) -> Iterator[Peak | Bout]:
        if self._bout and still_until_s - self._bout.end >= self._bout_pause_s:
            yield from self._release()
            yield self._bout
            self._settled_s, self._bout = self._bout.end, None

    def _slide(self, update: MeterUpdate) -> Iterator[Peak]:
        """A peak is certain when the next hop is no better, or when the meter has heard its motion end."""
        still_s = update.time - self._movements[-1].end
        is_over = update.is_last or (bool(update.ended) and not update.under_way and still_s >= self._hop_s)
        if not is_over and not is_hop(update, self._hop_s):
            return
        found = None
        # The first seconds of a stream that opens with a walk would look like a whole, short action.
        is_opening = update.time - self._first_s < self._long_s / 2 and still_s < UPDATE_S and not is_over
        if still_s < (TRAILING_HOPS + 0.5) * self._hop_s and not is_opening:
            # The end score misses an action that the stream's end cuts short, and a gesture that was added by
            # calibration. Then the meter's word counts.
            has_ended = is_over and bool(update.is_last or self._model.calibrated_)
            found = self._scored(self._detector.windows_s, least_end=_SURE_END * has_ended)
        peak = found and self._peak(*found)
        score = float(peak.scores.max()) if peak else 0.0
        if score > max(self._last_score, self._held.scores.max() if self._held else 0):
            self._held = peak
        elif peak and self._held and still_s <= self._hop_s and self._goes_on(self._held, peak):
            self._held = peak._replace(scores=self._held.scores, probabilities=self._held.probabilities)
        is_sure = is_over and found is not None and found[0].end >= _SURE_END
        if self._held and (update.is_last or is_sure or self._is_due(self._held, still_s)):
            yield from self._release()
        self._last_score = score

    def _goes_on(self, held: Peak, peak: Peak) -> bool:
        """Whether ``held`` is a sustained activity that ``peak`` still shows."""
        number = held.scores.argmax()
        return self._detector.courses[number].is_sustained and bool(peak.probabilities.argmax() == number)

    def _is_due(self, held: Peak, still_s: float) -> bool:
        """Whether it has waited long enough for a better peak: one hop, and longer while something moves."""
        seconds = min(self._detector.courses[held.scores.argmax()].seconds, self._long_s)
        return self._now_s - held.end > max(self._hop_s / 2, _HOLD * seconds * (still_s <= self._hop_s))

    def _release(self) -> Iterator[Peak]:
        if held := self._held:
            self._held = None
            yield from self._located(held)

    def _after_pause(self, movement: Movement) -> Iterator[Peak]:
        """The window is as long as a trial, unless an earlier movement would lie in it."""
        earlier_s = self._movements[-2].end if len(self._movements) > 1 else -math.inf
        start_s = min(movement.start - MARGIN_S, self._now_s - (self._model.trial_s_ or 0))
        length_s = min(self._now_s - max(start_s, earlier_s), 2 * self._long_s)
        is_slight = movement.strength < self._detector.least_strength
        if not is_slight and (found := self._scored((length_s,), is_learned=False)):
            yield self._peak(*found)._replace(start=movement.start, end=movement.end, is_alone=True)

    def _look_at_sustained(self) -> Iterator[Peak]:
        """An activity that goes on has no end to wait for, so it is looked at once in each long window."""
        assert self._bout
        if self._now_s - self._looked_s < max(self._long_s, self._model.trial_s_ or 0) + MARGIN_S:
            return
        start_s, self._looked_s = self._looked_s, self._now_s
        is_sustained = [course.is_sustained for course in self._detector.courses]
        if (any(is_sustained) or not self._is_learned) and (
            found := self._scored((self._long_s,), is_learned=False)
        ):
            peak = self._peak(*found)
            if is_sustained[peak.probabilities.argmax()]:
                yield peak._replace(start=start_s, scores=peak.scores * is_sustained)

    def _scored(
        self, lengths_s: tuple[float, ...], *, is_learned: bool = True, least_end: float = 0.0
    ) -> tuple[WindowScores, Recording] | None:
        method = self._model.method_
        try:
            with no_fork(), blas.at_most(1):
                features, recording = self._windows.ending_at(self._frames, self._now_s, lengths_s)
                if is_learned:
                    return method.score_windows(features, least_end), recording
                (probabilities,), p_values = method.predict_familiar(features)
                # With the square root, a likely gesture passes the threshold roughly when it is familiar.
                known = np.full_like(probabilities, 1 if p_values is None else p_values[0])
                return WindowScores(1, probabilities, np.sqrt(known) * probabilities, known), recording
        except DorfError as error:
            self._bout = self._bout and self._bout._replace(flaw=str(error))
            return None

    def _peak(self, found: WindowScores, recording: Recording) -> Peak:
        scores = found.scores * self._is_action
        if bout := self._bout:
            best = found.probabilities.argmax()
            is_known = not self._is_action[best] and found.familiarity[best] >= least_familiarity(SENSITIVITY)
            self._bout = bout._replace(background_lead=bout.background_lead + (1 if is_known else -1))
            if found.end > self._best_score:
                self._best_score = found.end
                self._bout = self._bout._replace(probabilities=found.probabilities, flaw=None)
        return Peak(self._now_s, self._now_s, scores, found.probabilities, self._now_s, recording)

    def _located(self, peak: Peak) -> Iterator[Peak]:
        """The meter's movements give the start and the end. In unbroken motion, the class's course does."""
        before = [each for each in self._movements if each.start < peak.end - self._hop_s]
        if not before:
            return
        has_paused = before[-1].end < min(self._now_s - UPDATE_S, peak.end + self._hop_s)
        end_s = before[-1].end if has_paused else peak.end - self._hop_s
        course = self._detector.courses[peak.scores.argmax()]
        seconds = course.seconds or self._detector.window_s
        earliest_s = -math.inf if course.is_sustained else end_s - _LONGEST_COURSE * seconds
        starts = [each.start for each in before if each.start >= max(earliest_s, self._settled_s)]
        start_s = (
            starts[0] if starts and end_s - starts[0] > seconds / 3 else max(end_s - seconds, before[0].start)
        )
        strength = sum(each.strength for each in clipped(before, end_s - self._long_s, end_s))
        if strength >= self._detector.least_strength:
            is_alone = has_paused and self._bout is not None and start_s <= self._bout.start
            yield peak._replace(start=start_s, end=end_s, told_s=self._now_s, is_alone=is_alone)


def is_hop(update: MeterUpdate, hop_s: float) -> bool:
    """Whether windows end at this update."""
    return bool(update.reading) and not round(update.time / UPDATE_S + 0.01) % round(hop_s / UPDATE_S)


def peaks_of(model: "Recognizer", stream: Stream) -> list[Peak | Bout]:
    """All that ``dorf.live`` would find in a stream, without the frames."""
    detector = model.detector_
    finder = PeakFinder(model, Windows(model, stream.extracted))
    updates = stream.updates if detector.is_learned else updates_of(stream.recording, detector.pause_s)
    found = (each for update in updates for each in finder.take(update, stream.frames))
    return [each._replace(recording=None) if isinstance(each, Peak) else each for each in found]

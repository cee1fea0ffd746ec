"""Joining movements into actions and naming them. The model decides where an action ends."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from dorf.capture import Recording
from dorf.errors import DorfError, NotApplicableError
from dorf.fast.meter import PAUSE_S, MeterUpdate, Movement
from dorf.live.detect.framing import framed
from dorf.live.detect.segmenter import LONGEST_S, MARGIN_S, checked_seconds
from dorf.live.detect.tracker import Frames
from dorf.live.events import UNKNOWN, Event
from dorf.recognizer import is_background
from dorf.recognizer.pacing import MINOR, Pacing, is_fidget, moving_s

if TYPE_CHECKING:
    from dorf.recognizer import Recognizer

_HESITATION_S = 0.7
"""Motion that is unknown, or briefer than ``_BRIEF_S``, may be part of a gesture, and waits this long."""
_BRIEF_S = 0.8
_WORTH_ANOTHER_LOOK_S = 1.0
_PROBE_S = 3.0
_ROUNDING_S = 1e-3


class Action(NamedTuple):
    event: Event
    recording: Recording | None = None
    """What the model was shown."""
    is_background: bool = False


class Labeller:
    """Turns the meter's looks into actions.

    After each movement the model says what the action may be, and its pacing says how long such an action may
    still pause. ``pause_s`` replaces that with a fixed time.
    """

    def __init__(
        self, model: "Recognizer", *, pause_s: float | None = None, longest_s: float | None = None
    ) -> None:
        self._model, self._pacing = model, model.pacing_ or Pacing()
        self._is_paced = pause_s is None
        self.pause_s = PAUSE_S if pause_s is None else checked_seconds(pause_s, "pause_s")
        self._trial_s = model.trial_s_ or 0.0
        self._span_s = max(self._pacing.longest_s, self._trial_s) or LONGEST_S
        usual_s = max(LONGEST_S, 1.5 * self._span_s)
        self._longest_s = usual_s if longest_s is None else checked_seconds(longest_s, "longest_s")
        self._bout_pause_s = max(self._pacing.wait_s(0), _HESITATION_S)
        self._knows_sustained = bool(self._pacing.sustained) or any(map(is_background, model.classes_))
        waited_s = max(self._bout_pause_s, self._pacing.fidgets_s, 4 * self.pause_s)
        self.kept_s = max(self._longest_s, self._span_s) + self._pacing.lead_s + 2 * waited_s + 2 * MARGIN_S
        """How far back it may ask for frames."""

        self._parts: list[Movement] = []
        """Of the action that may go on. ``_held`` is what the model made of them at ``_judged_s``."""
        self._held: Action | None = None
        self._judged_s = self._deadline_s = math.inf
        self._last: list[Movement] = []
        self._done_s = -math.inf
        """Up to here the stream has been reported."""
        self._checked_s = self._sustained_until_s = self._bout_end_s = -math.inf
        """When long motion was last shown to the model, was last named, and last paused."""
        self._probe_s, self._fits = math.inf, False

    def actions(self, look: MeterUpdate, frames: Frames) -> Iterator[Action]:
        """Those that ``look`` completes. Everyday motion that the model knows as such gives none."""
        self._frames, self._now_s = frames, look.time
        self._probe_s = min(self._probe_s, look.time + _PROBE_S)
        if not self._fits and look.time >= self._probe_s:
            # A stream that the model cannot take fails now, and not at the first gesture.
            self._probe_s = look.time + _PROBE_S
            self._name(0, 0, frames(look.time - _PROBE_S, look.time))
        for action in self._follow(look):
            if not action.is_background:
                yield action

    def _follow(self, look: MeterUpdate) -> Iterator[Action]:
        for movement in look.ended:
            if self._parts and not self._may_continue(movement.start):
                yield from self._release()
            if not self._is_afterthought(movement):
                yield from self._add(movement)
        if self._parts and not self._may_continue(look.settled_s):
            yield from self._release()
        if look.under_way and self._knows_sustained:
            yield from self._report_sustained(look.under_way)

    def _may_continue(self, start_s: float) -> bool:
        return start_s < min(self._deadline_s - _ROUNDING_S, self._parts[0].start + self._span_s)

    def _is_afterthought(self, movement: Movement) -> bool:
        """A fidget beside the action before it, or the rest of an activity that has been reported."""
        if movement.start < self._sustained_until_s + self._bout_pause_s:
            self._done_s = self._bout_end_s = movement.end
            return True
        if self._held:
            return not self._held.is_background and is_fidget(movement, self._parts)
        if not self._last:
            return False
        lag_s, seconds = movement.start - self._last[-1].end, movement.end - movement.start
        if lag_s < _HESITATION_S and seconds < _BRIEF_S <= moving_s(self._last):
            return True
        return lag_s < self._pacing.fidgets_s and is_fidget(movement, self._last)

    def _add(self, movement: Movement) -> Iterator[Action]:
        joined = self._judge([*self._parts, movement])
        if self._held and joined.event.reason and self._may_be_whole(self._held.event):
            alone = self._judge([movement])
            if not alone.event.reason:
                yield from self._release(as_judged=True)
                joined = alone
        self._parts, self._held = [*self._parts, movement], joined
        self._judged_s, self._deadline_s = self._now_s, movement.end + self._wait_s(self._held.event)

    def _may_be_whole(self, held: Event) -> bool:
        """Whether a gesture that follows ``held`` can be one of its own."""
        return not held.reason or self._deadline_s - held.end < _HESITATION_S + _ROUNDING_S

    def _wait_s(self, event: Event) -> float:
        if event.end - event.start > self._longest_s:
            return 0.0
        moved_s = moving_s(self._parts)
        least_s = _HESITATION_S if event.reason or event.end - event.start < _BRIEF_S else 0.0
        if not self._is_paced:
            return least_s
        probabilities = None if event.reason else list(event.probabilities.values())
        if probabilities and self._pacing.is_short(event.end - event.start, probabilities):
            least_s = _HESITATION_S
        return max(least_s, self._pacing.wait_s(moved_s, probabilities))

    def _release(self, *, as_judged: bool = False) -> Iterator[Action]:
        parts, action, self._parts, self._held = self._parts, self._held, [], None
        if action is None or self._pacing.is_slight(parts):
            return
        until_s = min(self._now_s, self._deadline_s)
        if not as_judged and until_s - self._judged_s > _WORTH_ANOTHER_LOOK_S:
            action = self._judge(parts, until_s)
        # A gesture is weak beside the walk that led to it, and no fidget for that.
        is_action = action.recording and not action.is_background
        self._last, self._done_s = parts if is_action else [], parts[-1].end
        yield action

    def _report_sustained(self, under_way: Movement) -> Iterator[Action]:
        """An activity that goes on is named once in each trial's length."""
        goes_on = under_way.start < self._bout_end_s + self._bout_pause_s
        began_s = -math.inf if goes_on else self._parts[0].start if self._parts else under_way.start
        start_s = max(began_s, self._checked_s)
        if under_way.end - start_s < self._span_s + MARGIN_S:
            return
        self._checked_s = under_way.end
        action = self._name(
            start_s, under_way.end, self._frames(under_way.end - self._trial_s, under_way.end)
        )
        sustained = [self._model.classes_[number] for number in self._pacing.sustained]
        if action.is_background or (not action.event.reason and action.event.label in sustained):
            self._parts, self._held = [], None
            self._done_s = self._sustained_until_s = self._bout_end_s = under_way.end
            yield action

    def _judge(self, parts: list[Movement], until_s: float | None = None) -> Action:
        strongest = max(each.strength for each in parts)
        start_s = next(each.start for each in parts if each.strength >= MINOR * strongest)
        end_s, until_s = parts[-1].end, until_s or self._now_s
        if end_s - start_s > self._longest_s:
            return Action(Event(start_s, end_s, UNKNOWN, 0.0, reason="too long for a gesture"))
        until_s = min(until_s, max(start_s + self._trial_s, end_s + MARGIN_S))
        lead_s = self._pacing.lead_s if self._pacing.courses else (self._trial_s - (end_s - start_s)) / 2
        room_s = self._trial_s - (until_s - start_s)
        first_s = max(start_s - max(min(lead_s, room_s), MARGIN_S), min(self._done_s, start_s))
        recording = self._frames(first_s, until_s)
        if recording:
            recording = tuple(framed(each, start_s, end_s, self._trial_s, lead_s) for each in recording)
        return self._name(start_s, end_s, recording)

    def _name(self, start_s: float, end_s: float, recording: Recording | None) -> Action:
        if recording is None:
            return Action(Event(start_s, end_s, UNKNOWN, 0.0, reason="a receiver gave no frames"))
        try:
            found = self._model.recognize(recording, cut=True)
        except DorfError as error:
            if isinstance(error, NotApplicableError) and not self._fits:
                raise
            return Action(Event(start_s, end_s, UNKNOWN, 0.0, reason=str(error)))
        self._fits = True
        if found.reason:
            event = Event(start_s, end_s, UNKNOWN, 0.0, found.probabilities, found.reason)
            return Action(event, recording, is_background(found.label))
        return Action(Event(start_s, end_s, found.label, found.confidence, found.probabilities), recording)

"""How well each gesture would work as a switch, from held-out streams."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from dorf._util.terminal import as_text
from dorf.recognizer.detection.decoder import SEQUENCE_GAP_S, SEQUENCE_LENIENCY
from dorf.recognizer.detection.matching import HIT, Found, Replay, rate_bound
from dorf.recognizer.detection.threshold import FALSE_PER_HOUR

_FALSE_TRIGGER_COST = 0.05
"""In choosing a switch, one false trigger an hour weighs as much as missing this share of the gestures."""
_MOST_LISTED = 20


class Switch(NamedTuple):
    """One gesture, or two in order."""

    labels: tuple[str, ...]
    hits: float
    """The share of its performances that give an event."""
    false_per_hour: float
    false_per_hour_bound: float
    """At 95% confidence. For a pair it follows from the bounds of its two gestures."""


@dataclass(frozen=True)
class StreamEstimate:
    """``print`` shows it as a table."""

    hours: float
    background_hours: float
    is_joined: bool
    """Whether some of the streams were joined from pre-cut trials."""
    gestures: list[Switch]
    best: Switch

    @classmethod
    def of(cls, replays: Sequence[Replay], threshold: float, *, is_joined: bool) -> "StreamEstimate | None":
        hours = sum(replay.hours for replay in replays)
        actions = [action.label for replay in replays for action in replay.actions]
        if not actions:
            return None
        events = [event for replay in replays for event in replay.events(threshold)]
        gestures = []
        for label in sorted(set(actions)):
            own = [event for event in events if event.label == label]
            hits, false = sum(each.outcome == HIT for each in own), sum(each.is_false for each in own)
            gestures.append(
                Switch((label,), hits / actions.count(label), false / hours, rate_bound(false, hours))
            )
        faint = [event for replay in replays for event in replay.events(SEQUENCE_LENIENCY**2 * threshold)]
        leading = [each.labels[0] for each in sorted(gestures, key=_cost)[:4]]
        pairs = [_pair(labels, faint, actions, hours, threshold) for labels in combinations(leading, 2)]
        background_hours = sum(replay.background_hours for replay in replays)
        most_hits = max(each.hits for each in gestures + pairs)
        best = min((each for each in gestures + pairs if each.hits >= most_hits / 2), key=_cost)
        return cls(hours, background_hours, is_joined, gestures, best)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "StreamEstimate":
        best, *gestures = (
            Switch(tuple(each[0]), *each[1:]) for each in [stored["best"], *stored["gestures"]]
        )
        return replace(cls(**stored), gestures=gestures, best=best)

    @property
    def summary(self) -> str:
        """Which switch to use."""
        labels, hits, _, bound = self.best
        switch = (
            labels[0] if len(labels) == 1 else f"{' then '.join(labels)} (--sequence NAME={','.join(labels)})"
        )
        return f"{switch}, with about {hits:.0%} hits and at most {_rate(bound)} false triggers an hour"

    def __str__(self) -> str:
        kind = "streams joined from trials" if self.is_joined else "streams"
        width = max(len("label"), *(len(as_text(each.labels[0])) for each in self.gestures))
        lines = [
            f"In {_time(self.hours)} of held-out {kind}, with {_time(self.background_hours)} of background:",
            f"  {'label':<{width}}  hits  false triggers an hour (95% bound)",
            *(
                f"  {as_text(labels[0]):<{width}}  {hits:4.0%}  {_rate(false)} ({_rate(bound)})"
                for labels, hits, false, bound in self.gestures[:_MOST_LISTED]
            ),
            f"Best switch: {as_text(self.summary)}.",
        ]
        if self.background_hours < 1:
            lines.append(
                f"Next: to reach {FALSE_PER_HOUR} false triggers an hour, add everyday life with "
                f"dorf record DATA --background 3600 --source SOURCE."
            )
        return "\n".join(lines)


def _pair(
    labels: tuple[str, str], events: Sequence[Found], actions: list[str], hours: float, threshold: float
) -> Switch:
    """The streams hold few such pairs, so every event of one gesture is paired with every one of the other.

    That takes the false events of the two to be independent.
    """

    def passing(is_wanted: Any) -> int:
        first, second = ([e.score for e in events if e.label == label and is_wanted(e)] for label in labels)
        return int(np.sum(np.outer(first, second) >= (SEQUENCE_LENIENCY * threshold) ** 2))

    hits = passing(lambda event: event.outcome == HIT) / math.prod(map(actions.count, labels))
    gap_hours = SEQUENCE_GAP_S / 3600
    rate = passing(lambda event: event.is_false) / hours**2 * gap_hours
    # The pairs are far from independent of each other, so the bound comes from each gesture's own count.
    false = Counter(e.label for e in events if e.is_false and e.score >= SEQUENCE_LENIENCY * threshold)
    bound = math.prod(rate_bound(false[label], hours) for label in labels) * gap_hours
    return Switch(labels, hits, rate, max(rate, bound))


def _cost(switch: Switch) -> float:
    return 1 - switch.hits + _FALSE_TRIGGER_COST * switch.false_per_hour_bound


def _rate(per_hour: float) -> str:
    return f"{per_hour:,.0f}" if per_hour >= 10 else f"{per_hour:.1f}"


def _time(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"

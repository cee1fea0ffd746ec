"""Setting a detector's default threshold from held-out streams."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dorf.recognizer.detection.decoder import LEAST_SCORE
from dorf.recognizer.detection.detector import THRESHOLD, Detector
from dorf.recognizer.detection.matching import HIT, STRAY, Found, Replay

FALSE_PER_HOUR = 0.5
"""The default threshold aims at this many false triggers in everyday motion."""

# benches/streams.py set these numbers.
_OWN_THRESHOLD = 0.33
"""One person's gestures score high with their own model, so it can reject more of the strange ones."""
_HIGH_THRESHOLD = 0.6
"""Up to this threshold a model gives up half of its held-out hits for the aim, and beyond it a quarter."""
_LEAST_AMID_ODDS = 0.2
_TAIL = 10
"""The number of the highest false scores from which their tail is extrapolated."""


def with_threshold(detector: Detector, replays: Sequence[Replay], *, is_one_person: bool) -> Detector:
    """``detector`` with the threshold, and the odds of an action amid motion, that these streams call for."""
    hours = sum(replay.background_hours for replay in replays)
    if not (hits := _events(replays, THRESHOLD, HIT)):
        return detector
    false = _events(replays, LEAST_SCORE, STRAY)
    if has_background := len(false) >= 2 and hours > 0:
        # Most false triggers come amid other motion, so such an action is as unlikely as it was in training.
        share = np.mean([not event.is_alone for event in hits])
        detector = replace(detector, amid_odds=round(max(_LEAST_AMID_ODDS, float(share)), 2))
        replays = decoded_by(detector, replays)
        hits, false = _events(replays, THRESHOLD, HIT) or hits, _events(replays, LEAST_SCORE, STRAY)
    wanted = _OWN_THRESHOLD if is_one_person else THRESHOLD
    if has_background and len(false) >= 2:
        wanted = max(wanted, _rare_score([event.score for event in false], hours))
    quartile, median = np.quantile([event.score for event in hits], [0.25, 0.5]).tolist()
    highest = max(quartile, min(median, _HIGH_THRESHOLD))
    return replace(detector, threshold=round(min(wanted, highest), 3))


def decoded_by(detector: Detector, replays: Sequence[Replay]) -> list[Replay]:
    """The replays with ``detector``'s odds. Each keeps the classes of its own fold."""
    return [each._replace(detector=replace(each.detector, amid_odds=detector.amid_odds)) for each in replays]


def _events(replays: Sequence[Replay], threshold: float, outcome: str) -> list[Found]:
    return [event for replay in replays for event in replay.events(threshold) if event.outcome == outcome]


def _rare_score(false_scores: Sequence[float], hours: float) -> float:
    """The score that the background would pass ``FALSE_PER_HOUR`` times an hour.

    Hardly any recording is long enough to show so few, so the tail of the false scores is extrapolated: their
    log-odds above a high level are taken to be exponential (Pickands, 1975, "peaks over threshold").
    """
    scores = np.sort(np.clip(false_scores, 0, 0.999))[-_TAIL - 1 :]
    level, *tail = np.log(scores / (1 - scores))
    log_odds = level + (np.mean(tail) - level) * math.log(len(tail) / (FALSE_PER_HOUR * hours))
    return 1 / (1 + math.exp(-log_odds))

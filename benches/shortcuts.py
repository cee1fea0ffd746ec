"""The shortcuts of the real data sets, what they add to an evaluation's CPU time, and the time of a check."""

import os
import tempfile
import time
from collections.abc import Callable
from typing import Any

import dorf
from dorf.evaluation import HoldOut, InOrder
from dorf.evaluation.scoring import shortcuts_of
from dorf.evaluation.splits import Split
from dorf.evaluation.survey import Survey, SurveyExtractor
from dorf.features import extract_features
from harness import print_table
from results import SETS, load


def cold(call: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> float:
    """The seconds of a call with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DORF_CACHE"] = folder
        started = clock()
        call()
        return clock() - started


def row(name: str) -> list[str]:
    data, scores = load(name), []
    recordings = [trial.load() for trial in data]
    added = cold(lambda: [SurveyExtractor().extract(recording) for recording in recordings])

    def rest() -> None:
        nonlocal added
        features = extract_features(SurveyExtractor(), data)
        started = time.process_time()
        survey = Survey(features)
        survey.copies()
        scores.extend(shortcuts_of(survey.static, survey.properties, Split(data, HoldOut(), ())).values())
        added += time.process_time() - started
        scores.extend(shortcuts_of(survey.static, survey.properties, Split(data, InOrder(5), ())).values())

    cold(rest)
    whole = cold(lambda: dorf.evaluate(data))
    return [
        name,
        f"{100 / len(set(data.labels)):.0f}",
        *(f"{100 * score.mean:.0f}" for score in scores),
        f"{added / (whole - added):.0%}",
        f"{cold(lambda: dorf.check(data), time.perf_counter):.1f}",
    ]


if __name__ == "__main__":
    splits = [f"{clue}, {split}" for split in ("by person", "5 folds") for clue in ("Static", "Properties")]
    print_table(
        "Shortcuts (%)", ["Set", "Chance", *splits, "Added to `evaluate`", "Check (s)"], map(row, SETS)
    )

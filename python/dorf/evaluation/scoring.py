"""From the answers of all folds and seeds to scores, and to verdicts on the controls."""

import dataclasses
from typing import Any

import numpy as np

from dorf._util.types import Floats, Indices
from dorf.datasets import Dataset
from dorf.evaluation import shortcuts
from dorf.evaluation.folds import REAL, UNTESTED, Answers, Stage
from dorf.evaluation.results import (
    CONTROLS,
    MOST_DROP,
    ONLY,
    SWAPPED,
    Control,
    Prediction,
    Result,
    Score,
    Shortcut,
)
from dorf.evaluation.splits import Split
from dorf.evaluation.statistics import confusion_matrix, is_well_above
from dorf.methods import Method

_CLEAR_GAIN = 0.03
"""A smaller gain in accuracy is noise, so the swapped control does not ask that half of it remains."""


def result_of(
    method: Method, dataset: Dataset, split: Split, runs: dict[int, dict[Stage, Answers]], adapt: bool
) -> Result:
    """``runs`` holds each seed's answers."""
    stages = set.intersection(*map(set, runs.values()))
    labels = {stage: np.stack([run[stage]["label"] for run in runs.values()]) for stage in stages}
    main = Stage(REAL, split.most_calibration, Stage(REAL, 0, True) in stages)
    score = _score(split, labels[main])
    tested = dataset[split.tested]
    folds = [split.unit_names[unit] for unit in split.units[split.tested]]
    truth = np.tile(split.labels[split.tested], len(runs))
    sizes = (0, *split.calibrate) if split.calibrate else ()
    return Result(
        score.folds,
        score.trials,
        classes=split.classes,
        confusion=confusion_matrix(truth, labels[main][:, split.tested].ravel(), len(split.classes)),
        predictions=[
            Prediction(trial.name, fold, trial.fields["label"], split.classes[label], confidence)
            for run in runs.values()
            for trial, fold, (label, confidence) in zip(
                tested, folds, run[main][split.tested].tolist(), strict=True
            )
        ],
        settings={f.name: plain(getattr(method, f.name)) for f in dataclasses.fields(method) if f.init}
        | ({"seed": list(runs)} if len(runs) > 1 else {}),
        reconstruction=method.reconstruction,
        provenance=method.provenance,
        controls=_controls(split, labels, main, adapt),
        seeds={seed: _score(split, run[main]["label"][None]).mean for seed, run in runs.items()},
        learning_curve={size: _score(split, labels[main._replace(calibration=size)]) for size in sizes},
    )


def shortcuts_of(static: Floats, properties: Floats, split: Split) -> dict[str, Shortcut]:
    """The accuracy of the still channel alone, and of the recordings' properties alone."""
    still = _score(split, shortcuts.from_static_channel(static, split)[None])
    predicted, most_telling = shortcuts.from_properties(properties, split)
    made = _score(split, predicted[None])
    is_telling = _is_above_chance(made, split)
    clue = f"the recordings' properties, above all their {most_telling()}" if is_telling else ""
    return {
        "static_channel": Shortcut(
            still.folds, still.trials, "the still room", _is_above_chance(still, split)
        ),
        "recording_properties": Shortcut(made.folds, made.trials, clue, is_telling),
    }


def control_notes(name: str, result: Result) -> list[str]:
    """What a method's controls found wrong, or could not measure."""
    notes, controls = [], result.controls
    if (only := controls.get(ONLY)) and not only.passed:
        notes.append(
            f"{name} fails a control: with no motion at all it scores {only.mean:.1%} "
            f"({controls[f'{ONLY}_uncalibrated'].mean:.1%} before calibration), "
            "so it can learn the still room."
        )
    if (swapped := controls.get(SWAPPED)) and not swapped.passed:
        gains = "".join(
            f" {step} gains {100 * (swapped.mean - controls[f'{SWAPPED}_{variant}'].mean):.1f} points there, "
            f"and {100 * (result.mean - controls[variant].mean):.1f} on the real trials."
            for variant, step in (("uncalibrated", "Calibration"), ("unadapted", "Adapting"))
            if variant in controls
        )
        notes.append(
            f"{name} fails a control: on another label's static channel it scores {swapped.mean:.1%} "
            f"in place of {result.mean:.1%}, so part of its accuracy may come from the still room.{gains}"
        )
    for key in (SWAPPED, ONLY):
        if key in controls and controls[key].trials < result.trials:
            notes.append(
                f"{name}, {CONTROLS[key]}: only {controls[key].trials:,} of {result.trials:,} were tested."
            )
    return notes


def plain(setting: Any) -> Any:
    """A setting as JSON can hold it."""
    is_plain = setting is None or isinstance(setting, bool | int | str)
    return setting if is_plain or (isinstance(setting, float) and np.isfinite(setting)) else repr(setting)


def _controls(split: Split, labels: dict[Stage, Indices], main: Stage, adapt: bool) -> dict[str, Control]:
    """Scores each kind of recording with and without calibration or adaptation, and judges the controls."""
    variants = {"": main}
    if split.calibrate:
        variants["uncalibrated"] = main._replace(calibration=0)
    if adapt:
        variants["unadapted"] = main._replace(adapted=False)
    scores = {}
    for recordings, prefix in ((REAL, ""), (SWAPPED, SWAPPED), (ONLY, ONLY)):
        for variant, stage in variants.items():
            predicted = labels.get(stage._replace(recordings=recordings))
            if predicted is not None and (predicted != UNTESTED).any():
                scores[f"{prefix}_{variant}".strip("_")] = _score(split, predicted)

    passed = {}
    if ONLY in scores:
        passed[ONLY] = not _is_above_chance(scores[ONLY], split)
    if SWAPPED in scores:
        real, swapped = scores[""].mean, scores[SWAPPED].mean
        gains = [(real - scores[t].mean, swapped - scores[f"{SWAPPED}_{t}"].mean) for t in variants if t]
        survives = all(gain < _CLEAR_GAIN or left >= gain / 2 for gain, left in gains)
        passed[SWAPPED] = survives and (not split.calibrate or real - swapped <= MOST_DROP)
    return {
        key: Control(scores[key].folds, scores[key].trials, passed.get(key))
        for key in CONTROLS
        if key in scores
    }


def _is_above_chance(score: Score, split: Split) -> bool:
    return is_well_above(score.mean, split.majority, score.trials)


def _score(split: Split, predicted: Indices) -> Score:
    """``predicted`` is shaped (seed, trial)."""
    tested, right = (
        np.bincount(split.units, hits.sum(axis=0))
        for hits in (predicted != UNTESTED, predicted == split.labels)
    )
    folds = {split.unit_names[unit]: float(right[unit] / tested[unit]) for unit in np.flatnonzero(tested)}
    return Score(folds, int(tested.sum()) // len(predicted))

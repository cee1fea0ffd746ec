"""Findings as sentences and tables, for every format alike."""

from typing import NamedTuple

from dorf.evaluation.events import StreamScore
from dorf.evaluation.results import CONTROLS, MOST_DROP, NOISE_DB, ONLY, SWAPPED, Control, Findings, Result

_MOST_MISTAKES = 50
SHORTCUTS = {"static_channel": "static channel alone", "recording_properties": "recording properties alone"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    legend: list[str]
    names: int = 1
    """How many of the first columns hold names. The others hold figures."""


def headline(report: Findings) -> str:
    """What was measured, on what."""
    kind = "simulated trials" if report.simulated else "trials"
    tested = report.methods[report.best].trials
    trials = f"{tested:,} {kind}" + ("" if tested == report.trials else f" tested (of {report.trials:,})")
    sentences = [
        f"{trials}, {len(report.classes)} labels (chance {report.chance:.1%}), "
        f"{len(report.skipped):,} skipped",
        report.statement.summary,
    ]
    if report.calibrate:
        size = max(report.calibrate) if isinstance(report.calibrate, list) else report.calibrate
        sentences.append(
            f"The model was calibrated on the first {size} held-out trials per label, which were not tested"
        )
    if report.adapt:
        sentences.append("It adapted on half of the test trials without labels, and was scored on the others")
    if isinstance(report.seed, list):
        sentences.append(f"Scores are means over {len(report.seed)} seeds")
    return ". ".join(sentences) + "."


def shortcut_warnings(report: Findings) -> list[str]:
    """The rest of the headline, if the labels can be told without the motion."""
    return [
        f"Shortcut: {shortcut.mean:.1%} of the labels can be told from {shortcut.clue}, with no motion. "
        f"That is well above chance, so a method's accuracy may not come from the motion."
        for shortcut in report.shortcuts.values()
        if shortcut.above_chance
    ]


def scope(report: Findings) -> str:
    steps = [
        step for step, is_used in (("calibration", report.calibrate), ("adapting", report.adapt)) if is_used
    ]
    after = f", after {' and '.join(steps)}" if steps else ""
    return f"This shows {report.statement.shows}{after}. It does not show {report.statement.does_not_show}."


def remarks(report: Findings) -> list[str]:
    """All that qualifies the figures."""
    simulated = (
        ["The data is simulated, so these figures say nothing of real recordings."]
        if report.simulated
        else []
    )
    return [
        *simulated,
        *(f"{name} did not run: {why}" for name, why in report.not_run.items()),
        *report.notes,
    ]


def accuracies(report: Findings) -> list[Table]:
    """The tables that every format has, the summary first."""
    tables = [_summary(report), _folds(report)]
    if isinstance(report.seed, list):
        tables.append(_seeds(report))
    if isinstance(report.calibrate, list):
        tables.append(_learning_curve(report))
    if report.calibrate or report.adapt:
        tables.append(_controls(report))
    if report.methods[report.best].stream:
        tables.insert(1, _streams(report))
    return [*tables, _recalls(report)]


def per_class(name: str, result: Result) -> Table:
    rows = [
        [label, str(score.trials), *map(_percent, (score.recall, score.precision, score.f1))]
        for label, score in result.per_class.items()
    ]
    return Table(f"{name}: each label (%)", ["label", "trials", "recall", "precision", "F1"], rows, [])


def mistakes(name: str, result: Result) -> Table:
    """The wrong trials, each once however many seeds got it wrong."""
    wrong = list({each.trial: each for each in reversed(result.mistakes)}.values())
    wrong.sort(key=lambda each: -each.confidence)
    rows = [[e.trial, e.label, e.predicted, _percent(e.confidence)] for e in wrong[:_MOST_MISTAKES]]
    legend = (
        [f"The {_MOST_MISTAKES} most confident; the JSON report has all."] if len(wrong) > len(rows) else []
    )
    header = ["trial", "label", "taken for", "confidence (%)"]
    return Table(f"{name}: wrong trials ({len(wrong):,})", header, rows, legend, names=3)


def stream_origins(score: StreamScore) -> list[str]:
    """How the streams came about."""
    joined = "Pre-cut trials were joined end to end, so these streams only stand in for real ones."
    return [joined] * score.joined + ["Marked recordings were played as they are."] * score.played


def _streams(report: Findings) -> Table:
    scores = {name: result.stream for name, result in report.methods.items() if result.stream}
    rows = [
        [
            name,
            *map(_percent, (score.recall, score.precision, score.f1, score.map)),
            "-" if score.delay_s is None else f"{score.delay_s:.2f}",
            f"{score.false_per_hour:.1f}",
            f"{score.false_per_hour_bound:.1f}",
        ]
        for name, score in scores.items()
    ]
    best = scores[report.best]
    legend = [
        f"The streams hold {best.actions:,} actions in {best.hours:.2f} hours.",
        "A wrong label is a false trigger.",
        *stream_origins(best),
    ]
    if best.still:
        legend.append(f"Hardly anything moves in {', '.join(best.still)}, so that counts as background.")
    header = ["method", "recall", "precision", "F1", "mAP", "delay (s)", "false an hour", "95% bound"]
    return Table("Events in streams (%)", header, rows, legend)


def _summary(report: Findings) -> Table:
    rows, has_seeds = [], isinstance(report.seed, list)
    for name, result in report.methods.items():
        spreads = (result.std, result.seed_std) if has_seeds else (result.std,)
        row = [
            f"{name} *" if result.reconstruction else name,
            *map(_percent, (result.mean, *spreads, result.macro_f1, result.ece)),
        ]
        if comparison := report.comparisons.get(name):
            low, high = comparison.interval
            p = f"{comparison.p:.3f}" if comparison.p >= 0.001 else "<0.001"
            row += [f"{100 * comparison.difference:+.1f}", f"{100 * low:+.1f} to {100 * high:+.1f}", p]
        elif report.comparisons:
            row += ["best", "", ""]
        rows.append(row)
    header = ["method", "mean", "sd", *(["sd of seeds"] if has_seeds else []), "macro F1", "ECE"]
    alone = (f"{SHORTCUTS[name]} {_percent(each.mean)}" for name, each in report.shortcuts.items())
    legend = [
        f"Without the motion: {', '.join(alone)}; chance {_percent(report.chance)}.",
        "ECE: expected calibration error, the mean gap between confidence and accuracy.",
    ]
    if any(result.reconstruction for result in report.methods.values()):
        legend.append("* A reconstruction from a partial description, not its authors' code.")
    legend += dict.fromkeys(result.provenance for result in report.methods.values() if result.provenance)
    if report.comparisons:
        header += ["against best", "95% interval", "p"]
        legend.append(
            f"A paired t-test over the {len(report.folds)} folds; p has Holm's correction, the interval none."
        )
    return Table("Accuracy (%)", header, rows, legend)


def _by_method(report: Findings, title: str, corner: str, columns: list[dict[str, str]]) -> Table:
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
    return Table(title, [corner, *report.methods], rows, [])


def _folds(report: Findings) -> Table:
    columns = [{fold: _percent(a) for fold, a in each.folds.items()} for each in report.methods.values()]
    return _by_method(report, f"Accuracy (%) by {report.unit}", report.unit, columns)


def _seeds(report: Findings) -> Table:
    columns = [{str(seed): _percent(a) for seed, a in each.seeds.items()} for each in report.methods.values()]
    return _by_method(report, "Accuracy (%) by seed", "seed", columns)


def _recalls(report: Findings) -> Table:
    columns = [
        {label: _percent(score.recall) for label, score in each.per_class.items() if score.trials}
        for each in report.methods.values()
    ]
    return _by_method(report, "Accuracy (%) by label", "label", columns)


def _learning_curve(report: Findings) -> Table:
    columns = [
        {str(size): f"{_percent(s.mean)} ({_percent(s.std)})" for size, s in each.learning_curve.items()}
        for each in report.methods.values()
    ]
    table = _by_method(report, "Learning curve (%)", "trials per label", columns)
    return table._replace(legend=["The mean (sd) after each size of calibration, on the same test trials."])


def _controls(report: Findings) -> Table:
    def cell(control: Control) -> str:
        return ("fails: " if control.passed is False else "") + _percent(control.mean)

    columns = [
        {"as reported": _percent(each.mean)} | {CONTROLS[key]: cell(c) for key, c in each.controls.items()}
        for each in report.methods.values()
    ]
    most = f"{100 * MOST_DROP:.0f} points and " if report.calibrate else ""
    legends = {
        SWAPPED: "Swapped: test trials carry another label's static channel. "
        f"To pass, that costs at most {most}half of the gain.",
        ONLY: f"Only: every trial is its static channel plus noise at {NOISE_DB} dB. "
        "To pass, that is near chance.",
    }
    run = {key for each in report.methods.values() for key in each.controls}
    table = _by_method(report, "Controls (%)", "score", columns)
    return table._replace(legend=[text for key, text in legends.items() if key in run])


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"

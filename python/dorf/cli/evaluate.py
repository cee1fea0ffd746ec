"""``dorf evaluate``: accuracy on people that a method was not trained on."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dorf.cli._reading import READING, UTHAMO, with_options
from dorf.cli.options import Json, Overwrite
from dorf.errors import DorfError
from dorf.methods import DEFAULT, NAMES

if TYPE_CHECKING:
    from dorf.evaluation import Report

Data = Annotated[
    list[Path],
    typer.Argument(help="A folder of captures, a CSV manifest, or UTHAMO's pickle. Several are joined."),
]
Patterns = Annotated[
    list[str] | None,
    typer.Option(
        "--pattern",
        help="Where the fields are in each path. Give one, or one for each data set, those of --test last.",
        show_default="{subject}/{label}/*",
    ),
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        help=f"{', '.join(NAMES)}, all, or your own as FILE.py:CLASS. Repeat it to compare. "
        "Settings may follow, as in capshar:epochs=30.",
        show_default=DEFAULT,
    ),
]
By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD",
        help="The field whose values are held out in turn, or several at once, as in subject,room.",
        show_default="subject, or the data set's own split",
    ),
]
Folds = Annotated[
    int | None,
    typer.Option(
        metavar="K",
        help="Split each person's own trials into K blocks of time. With --by, make K groups of its values.",
    ),
]
Test = Annotated[
    list[Path] | None, typer.Option(metavar="DATA", help="Train on all of the data, and test on this set.")
]
Calibrate = Annotated[
    list[int] | None,
    typer.Option(
        min=1,
        metavar="K",
        help="Learn the held-out person's first K trials of each label. Repeat it for a learning curve.",
    ),
]
Adapt = Annotated[
    bool,
    typer.Option("--adapt", help="Adapt on half of the held-out trials without labels, and score the rest."),
]
Stream = Annotated[
    bool, typer.Option("--stream", help="Also score events and false triggers in unbroken streams.")
]
Seeds = Annotated[
    list[int] | None,
    typer.Option(
        "--seed",
        min=0,
        max=2**32 - 1,
        help="Seed of everything random. Repeat it for a mean and a spread.",
        show_default="0",
    ),
]
Reports = Annotated[
    list[Path] | None,
    typer.Option(
        "--report",
        metavar="OUT",
        help="Also write .html, .json, .csv, .md or .tex, or figures as .pdf, .svg or .png. Repeat it.",
    ),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


@with_options(READING | UTHAMO)
def command(
    data: Data,
    patterns: Patterns = None,
    methods: Methods = None,
    by: By = None,
    folds: Folds = None,
    test: Test = None,
    calibrate: Calibrate = None,
    adapt: Adapt = False,
    stream: Stream = False,
    seeds: Seeds = None,
    reports: Reports = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Measure accuracy on each person in turn, after training on the others."""
    from dorf.datasets import load_datasets
    from dorf.evaluation import evaluate
    from dorf.evaluation.report import check_report_path, figure_in

    for path in reports or ():
        check_report_path(path)
        if figure_in(path) == "curve" and not calibrate:
            raise DorfError(f"{path} asks for a learning curve, which needs --calibrate")
        if figure_in(path) == "timeline" and not stream:
            raise DorfError(f"{path} asks for a time line of events, which needs --stream")
    datasets = load_datasets(
        [*data, *(test or ())], patterns or (), allow_one_person=folds is not None and not by, **reading
    )
    trained, tested = datasets[: len(data)], datasets[len(data) :]
    report = evaluate(
        trained[0].join(*trained[1:]),
        methods or DEFAULT,
        by=by or None,
        folds=folds,
        test=tested[0].join(*tested[1:]) if tested else None,
        calibrate=calibrate or None,
        adapt=adapt,
        stream=stream,
        seed=seeds or 0,
        scheduler=scheduler,
        progress=True,
    )
    try:
        print_report(report, as_json=as_json)
    finally:  # The files are written even if the pipe is closed, as by head.
        are_saved = [_save(report, path) for path in reports or ()]
    if not all(are_saved):
        raise typer.Exit(1)


def _save(report: "Report", path: Path) -> bool:
    """Write one file, or say why not. The others are written all the same."""
    try:
        report.save(path)
    except (DorfError, OSError, MemoryError) as error:
        reason = getattr(error, "strerror", None) or str(error) or "there is not enough memory"
        print(f"error: {path} was not written: {reason}", file=sys.stderr)
        return False
    return True


def print_report(report: "Report", *, as_json: bool = False) -> None:
    """Print a report's tables, or its JSON."""
    print(json.dumps(report.to_dict()) if as_json else report)

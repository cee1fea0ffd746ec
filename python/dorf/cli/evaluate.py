"""``dorf evaluate``: accuracy on people that a method was not trained on."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dorf.cli.options import Carrier, Data, Json, Pattern, Rate, Seed, Transmitter
from dorf.errors import DorfError
from dorf.methods import DEFAULT, NAMES

if TYPE_CHECKING:
    from dorf.evaluation import Report

Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        help=f"{', '.join(NAMES)}, all, or your own as FILE.py:CLASS. Repeat it to compare. "
        "Settings may follow, as in capshar:epochs=30.",
        show_default=DEFAULT,
    ),
]
By = Annotated[str, typer.Option(metavar="FIELD", help="The field whose values are held out in turn.")]
Calibrate = Annotated[
    int | None,
    typer.Option(min=1, metavar="K", help="Adapt to the held-out person's first K trials of each label."),
]
Page = Annotated[Path | None, typer.Option("--report", metavar="OUT.html", help="Also write an HTML report.")]
AccessPoints = Annotated[
    list[str] | None,
    typer.Option("--access-point", help="UTHAMO's access points: a number, 1,2,3 or all.", show_default="5"),
]
Orientation = Annotated[
    list[str] | None,
    typer.Option(help="UTHAMO's orientation in degrees: a number, 0,90 or all.", show_default="180"),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def command(
    data: Data,
    pattern: Pattern = None,
    methods: Methods = None,
    by: By = "subject",
    calibrate: Calibrate = None,
    page: Page = None,
    as_json: Json = False,
    seed: Seed = 0,
    carrier: Carrier = None,
    rate: Rate = None,
    transmitter: Transmitter = None,
    access_points: AccessPoints = None,
    orientation: Orientation = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure accuracy on each person in turn, after training on the others."""
    from dorf.datasets import load_dataset
    from dorf.evaluation import evaluate

    if page is not None:
        _check_destination(page)
    dataset = load_dataset(
        data,
        pattern,
        carrier_hz=carrier,
        rate_hz=rate,
        transmitter=transmitter,
        access_points=access_points,
        orientation=orientation,
    )
    report = evaluate(
        dataset, methods or DEFAULT, by=by, calibrate=calibrate, seed=seed, scheduler=scheduler, progress=True
    )
    print_report(report, as_json=as_json)
    if page is not None:
        report.save(page)


def print_report(report: "Report", *, as_json: bool = False) -> None:
    """Print a report's tables, or its JSON."""
    print(json.dumps(report.to_dict()) if as_json else report)


def _check_destination(page: Path) -> None:
    """Refuse now what would fail after the long run, or destroy a recording."""
    if not page.absolute().parent.is_dir():
        raise DorfError(f"there is no folder {page.parent} for the report")
    if page.is_dir() or (page.exists() and page.resolve().suffix.lower() not in (".html", ".htm")):
        raise DorfError(f"{page} exists and is no HTML page, so the report will not replace it")

"""``dorf extract``: the motion in capture files, as one npz file."""

import sys
from typing import Annotated, Any, Literal

import typer

from dorf.cli._reading import GROUP, READING, saying_layouts, with_options
from dorf.cli.options import Files, Output, Overwrite, Seed
from dorf.datasets import export_motion
from dorf.fast import WINDOW_S, Preset

Rate = Annotated[
    float | None,
    typer.Option(
        "--rate",
        help="Frames per second of the result, and of files with no usable clock.",
        show_default="the file's",
    ),
]


@with_options(READING | GROUP | {"rate_hz": Rate})
@saying_layouts()
def command(
    files: Files,
    output: Output,
    preset: Annotated[Preset, typer.Option(help="The recipe.")] = "default",
    projections: Annotated[
        Literal["doppler", "change"],
        typer.Option(help="Fit Doppler shifts, or the channel's rate of change."),
    ] = "doppler",
    grid: Annotated[int, typer.Option(help="M of the M x 2M directions of the field.")] = 8,
    window_s: Annotated[float, typer.Option("--window", help="The Doppler window, in seconds.")] = WINDOW_S,
    field: Annotated[bool, typer.Option(help="Write the field, which is most of the file's size.")] = True,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Write the 3D velocity and the field of capture files to an npz file."""
    units = export_motion(
        files,
        output,
        preset=preset,
        projections=projections,
        grid=grid,
        window_s=window_s,
        seed=seed,
        with_field=field,
        on_skip=lambda reason: print(f"skipped {reason}", file=sys.stderr),
        progress=sys.stderr.isatty(),
        **reading,
    )
    hint = " (give --carrier for m/s)" if "wavelengths/s" in units else ""
    print(f"Wrote {output}, with velocities in {' and '.join(sorted(units))}{hint}", file=sys.stderr)

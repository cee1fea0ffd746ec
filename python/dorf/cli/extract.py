"""``dorf extract``: the motion in capture files, as one npz file."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from dorf._util.progress import progress_bar
from dorf.cli.options import Carrier, Files, Output, Seed, Transmitter, refuse_to_replace
from dorf.errors import DorfError
from dorf.fast import WINDOW_S, Motion, Preset, extract_dorf
from dorf.fast.export import write_export
from dorf.fast.extract import SMOOTHING_S
from dorf.reading import read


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
    rate_hz: Annotated[
        float | None,
        typer.Option("--rate", help="Frames per second of the result.", show_default="the file's"),
    ] = None,
    field: Annotated[bool, typer.Option(help="Write the field, which is most of the file's size.")] = True,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
    seed: Seed = 0,
) -> None:
    """Write the 3D velocity and the field of capture files to an npz file."""
    refuse_to_replace(output, *files)
    settings: dict[str, Any] = {
        "preset": preset,
        "projections": projections,
        "grid": grid,
        "window_s": window_s,
        "smoothing_s": SMOOTHING_S,
        "rate_hz": rate_hz,
        "carrier_hz": carrier,
        "seed": seed,
    }
    units: set[str] = set()

    def motion_in(path: Path) -> Motion:
        capture = read(path, transmitter=transmitter)
        try:
            motion: Motion = extract_dorf(capture, **settings)
        except DorfError as error:
            raise DorfError(f"{path}: {error}") from None
        units.add(motion.radial_units)
        return motion

    def motions() -> Iterator[Motion]:
        with progress_bar("Extracting", len(files), shown=len(files) > 1 and sys.stderr.isatty()) as advance:
            for path in files:
                yield motion_in(path)
                advance(1)

    write_export(output, files, motions(), {**settings, "transmitter": transmitter}, with_field=field)
    hint = " (give --carrier for m/s)" if "wavelengths/s" in units else ""
    print(f"Wrote {output}, with velocities in {' and '.join(sorted(units))}{hint}", file=sys.stderr)

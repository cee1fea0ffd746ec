"""``dorf extract``: the motion in capture files, as one npz file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from dorf._util.file_kinds import EXPORT
from dorf._util.files import check_destination
from dorf._util.progress import progress_bar
from dorf.capture import Capture
from dorf.cli import _reading
from dorf.cli._reading import with_reading_options
from dorf.cli.options import Carrier, Files, Output, Seed, Transmitter
from dorf.errors import DorfError
from dorf.fast import WINDOW_S, Motion, Preset, check_clock, extract_dorf, timing_of
from dorf.fast.export import write_export
from dorf.fast.extract import SMOOTHING_S
from dorf.reading import capture_files, read
from dorf.reading.diagnosis import check_values


@with_reading_options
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
        typer.Option(
            "--rate",
            help="Frames per second of the result, and of files with no usable clock.",
            show_default="the file's",
        ),
    ] = None,
    field: Annotated[bool, typer.Option(help="Write the field, which is most of the file's size.")] = True,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
    seed: Seed = 0,
    group: _reading.Group = None,
    **reading: Any,
) -> None:
    """Write the 3D velocity and the field of capture files to an npz file."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in files):
        raise DorfError(f"the output {output} is also an input; choose another name")
    check_destination(output, EXPORT)
    options = {"transmitter": transmitter, "group": group, **reading}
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

    def capture_in(path: Path) -> Capture:
        capture = read(path, **options)
        if rate_hz is not None and not _has_usable_clock(capture):
            return read(path, rate_hz=rate_hz, **options)
        return capture

    def is_usable(path: Path) -> bool:
        if output.exists() and output.samefile(path):
            return False
        try:
            capture = capture_in(path)
            with _named(path):
                check_clock(capture, window_s=window_s)
                check_values(capture)
        except DorfError as error:
            print(f"skipped {error}", file=sys.stderr)
            return False
        return True

    def motion_in(path: Path) -> Motion:
        capture = capture_in(path)
        with _named(path):
            motion: Motion = extract_dorf(capture, **settings)
            check_values(capture)
        units.add(motion.radial_units)
        return motion

    # A file that was named must work. One bad file in a folder need not stop the others.
    files = [
        path for given in files for path in capture_files([given]) if not given.is_dir() or is_usable(path)
    ]
    if not files:
        raise DorfError("none of the files can be used")

    def motions() -> Iterator[Motion]:
        with progress_bar("Extracting", len(files), shown=len(files) > 1 and sys.stderr.isatty()) as advance:
            for path in files:
                yield motion_in(path)
                advance(1)

    write_export(output, files, motions(), settings | options, with_field=field)
    hint = " (give --carrier for m/s)" if "wavelengths/s" in units else ""
    print(f"Wrote {output}, with velocities in {' and '.join(sorted(units))}{hint}", file=sys.stderr)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except DorfError as error:
        raise DorfError(f"{path}: {error}") from None


def _has_usable_clock(capture: Capture) -> bool:
    try:
        return timing_of(capture) is not None
    except DorfError:
        return False

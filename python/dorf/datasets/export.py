"""The motion in many capture files, as the one npz file of ``dorf extract``."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from dorf._util.file_kinds import EXPORT
from dorf._util.files import StrPath, check_destination
from dorf._util.progress import progress_bar
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.fast import WINDOW_S, Motion, Preset, extract_dorf, timing_of
from dorf.fast.export import write_export
from dorf.fast.extract import SMOOTHING_S
from dorf.reading import capture_files, read
from dorf.reading.diagnosis import check_values


def export_motion(
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    preset: Preset = "default",
    projections: Literal["doppler", "change"] = "doppler",
    grid: int = 8,
    window_s: float = WINDOW_S,
    rate_hz: float | None = None,
    carrier_hz: float | None = None,
    seed: int = 0,
    with_field: bool = True,
    on_skip: Callable[[str], object] = warnings.warn,
    progress: bool = False,
    **read_options: Any,
) -> set[str]:
    """Write what ``extract_dorf`` finds in capture files and folders, and give the units of its velocities.

    A file that is named must be usable. One in a folder is left out if it is not, and ``on_skip`` is told
    why. ``rate_hz`` is also the rate of files without a usable clock. Other keywords go to ``dorf.read``.

    >>> dorf.datasets.export_motion("recordings", "motion.npz", with_field=False)
    {'m/s'}
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    target = Path(output)
    if any(_is_same(target, path) for path in given):
        raise DorfError(f"the output {target} is also an input; choose another name")
    check_destination(target, EXPORT)
    settings: dict[str, Any] = {
        "preset": preset,
        "projections": projections,
        "grid": grid,
        "window_s": window_s,
        "smoothing_s": SMOOTHING_S,
        "rate_hz": rate_hz,
        "carrier_hz": carrier_hz,
        "seed": seed,
    }
    files = [file for file in capture_files(given) if not _is_same(target, file)]
    units: set[str] = set()

    def motions() -> Iterator[tuple[Path, Motion]]:
        with progress_bar("Extracting", len(files), shown=progress and len(files) > 1) as advance:
            for file in files:
                try:
                    motion = _motion(file, settings, read_options)
                except (DorfError, OSError) as error:
                    if file in given:
                        raise
                    on_skip(f"{file}: {error.strerror}" if isinstance(error, OSError) else str(error))
                else:
                    units.add(motion.radial_units)
                    yield file, motion
                advance(1)
        if not units:
            raise DorfError("none of the files can be used")

    write_export(target, motions(), settings | read_options, with_field=with_field)
    return units


def _motion(path: Path, settings: dict[str, Any], read_options: dict[str, Any]) -> Motion:
    capture = _read(path, settings["rate_hz"], read_options)
    try:
        motion: Motion = extract_dorf(capture, **settings)
        check_values(capture)
    except DorfError as error:
        raise DorfError(f"{path}: {error}") from None
    return motion


def _read(path: Path, rate_hz: float | None, options: dict[str, Any]) -> Capture:
    """The capture on its own clock, unless that is missing or useless and there is a rate to replace it."""
    if rate_hz is not None:
        with suppress(DorfError):
            if timing_of(capture := read(path, **options)) is not None:
                return capture
    return read(path, rate_hz=rate_hz, **options)


def _is_same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)

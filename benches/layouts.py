"""How often tables and arrays are read rightly. This sets the weights in `rust/core/src/capture/rows`.

Real captures from DORF_TEST_DATA are saved in random forms, in plain forms, and as numbers that are no CSI.
"""

import io
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dorf
from dorf.tones import USED_TONES
from harness import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import forms

FILES_PER_SET = 30
RANDOM_FORMS = 10
OUTCOMES = ["equal", "settled", "refused", "wrong"]


def captures(folder: Path) -> Iterator[dorf.Capture]:
    for place in [*sorted((folder / "data").glob("*/")), *sorted((folder / "captures").glob("*/"))]:
        paths = [path for path in dorf.reading.capture_files([place]) if path.name != "marks.csv"]
        if place.name != "faults":
            yield from map(dorf.read, paths[:: max(1, len(paths) // FILES_PER_SET)])


def as_npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def as_text(rows: np.ndarray) -> bytes:
    np.savetxt(file := io.BytesIO(), rows, "%.7g", ",")
    return file.getvalue()


def trials(
    csi: np.ndarray, tones: np.ndarray, path: Path, rng: np.random.Generator
) -> Iterator[tuple[str, str]]:
    """Each kind of file with what came of reading it."""
    for _ in range(RANDOM_FORMS):
        part = csi[: rng.integers(1, 2 * len(csi) + 1), :, : rng.choice([1, 3, 10, 30, 52, 64, 100, 300])]
        length = "25 frames or more" if part.shape[-1] >= 25 else "under 25 frames"
        yield f"Any form, {length}", forms.outcome(forms.saved(part, tones, rng), path)
    rows = csi.reshape(-1, csi.shape[-1]).T
    options = {"links": len(csi), "parts": "amplitude", "scale": "linear", "tone_order": "ascending"}
    options |= {"axes": "time,link,subcarrier", "columns": f"1..{rows.shape[1]}"}
    for data, values in [
        (as_text(np.abs(rows)), np.abs(csi)),
        (as_npy(np.abs(rows)), np.abs(csi)),
        (as_npy(rows), csi),
    ]:
        described = options | {"parts": "iq"} if values is csi else options
        yield (
            "Plain amplitudes or complex values",
            forms.outcome(forms.Saved(data, described, values, tones, None, ""), path),
        )
    sizes, phases = np.abs(rows), np.angle(rows)
    for numbers in ((sizes - sizes.mean(0)) / (sizes.std(0) + 1e-9), phases, np.unwrap(phases), rows.real):
        path.write_bytes(as_text(numbers))
        try:
            dorf.read(path)
        except dorf.DorfError:
            yield "Z-scores, phases or real parts alone", "refused"
        else:
            yield "Z-scores, phases or real parts alone", "wrong"


def main() -> None:
    counts: dict[str, Counter[str]] = {}
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for capture in captures(Path(os.environ["DORF_TEST_DATA"])):
            # A table holds no tone numbers, so the right ones are those that follow from their count.
            tones = USED_TONES.get(len(capture.info.subcarriers))
            if capture.info.has_phase and tones is not None and capture.csi.shape[-1] >= 25:
                for kind, outcome in trials(capture.csi[..., :300], tones, Path(folder, "capture"), rng):
                    counts.setdefault(kind, Counter())[outcome.split()[0]] += 1
    rows = (
        [kind, count.total(), *(count[name] for name in OUTCOMES)] for kind, count in sorted(counts.items())
    )
    print_table(
        "Reading real captures back",
        ["Saved as", "Files", "Equal", "Equal with the options named", "Refused", "Wrong"],
        rows,
    )


if __name__ == "__main__":
    main()

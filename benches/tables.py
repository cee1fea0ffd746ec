"""`dorf.read` on ESP32 logs and tables beside `pandas.read_csv` and NumPy, at 200 kB and 200 MB.

Each has one thread. pandas is told the columns and the tones that dorf finds by itself. With DORF_TEST_DATA
set, real recordings are timed too. Peak memory is measured on Linux only.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, cycle, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

import dorf
from harness import print_table
from reading import peak_share, speeds_beside, start

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import captures as made
from support.tables import AMPLITUDES, WITH_PHASE, Recording

SMALL_BYTES = 200_000
FRAMES = 500

Peer = Callable[[Path], np.ndarray]
"""The values of a file, shaped (frame, stored tone)."""


def pairs(numbers: np.ndarray) -> np.ndarray:
    return (
        numbers.astype(np.float32).reshape(len(numbers), -1, 2)[..., ::-1].copy().view(np.complex64)[..., 0]
    )


def listed(column: str, clock: str, separator: str) -> Peer:
    """All lists in one call of NumPy's parser, which is far quicker than a call for each row."""

    def read(path: Path) -> np.ndarray:
        lists = pd.read_csv(path, usecols=[clock, column])[column].tolist()
        text = separator.join([cell[1:-1] for cell in lists])
        return pairs(np.fromstring(text, np.int16, sep=separator).reshape(len(lists), -1))

    return read


def columns(first: int, stop: int, convert: Callable[[np.ndarray], np.ndarray]) -> Peer:
    return lambda path: convert(pd.read_csv(path).iloc[:, first:stop].to_numpy())


def polar(numbers: np.ndarray) -> np.ndarray:
    amplitudes, phases = np.split(numbers.astype(np.float32), 2, axis=1)
    return amplitudes * np.exp(1j * phases)


@dataclass(frozen=True)
class Case:
    name: str
    data: bytes
    peer: Peer
    stored: np.ndarray
    """The tone at each of the last places of a row."""

    def repeat_into(self, path: Path, size: int) -> None:
        header, *rows = self.data.splitlines(keepends=True)
        count = sum(1 for _ in takewhile(size.__ge__, accumulate(map(len, cycle(rows)))))
        with path.open("wb") as file:
            file.writelines([header, *[b"".join(rows)] * (count // len(rows)), *rows[: count % len(rows)]])

    def read_with_peer(self, path: Path, tones: np.ndarray) -> np.ndarray:
        places = [self.stored.tolist().index(tone) - len(self.stored) for tone in tones]
        return np.ascontiguousarray(self.peer(path)[:, places].T[None], np.complex64)


def cases() -> Iterator[Case]:
    rec, fft, wide = Recording.of(count=FRAMES), made.FFT_ORDER, np.r_[0:64, -64:0]
    tool, official = listed("CSI_DATA", "local_timestamp", " "), listed("data", "local_timestamp", ",")
    yield Case("ESP32-CSI-Tool log", made.written("esp32-tool", FRAMES).data, tool, fft)
    yield Case("esp-csi log, 40 MHz", made.written("esp32-ht40", FRAMES).data, official, wide)
    yield Case("Table of lists", WITH_PHASE["bracketed list"](rec), listed("csi", "timestamp", ","), fft)
    yield Case("Column per number", WITH_PHASE["column per number"](rec), columns(2, 130, pairs), fft)
    yield Case("Amplitudes, 2 decimals", AMPLITUDES["named"](rec), columns(2, 54, np.asarray), rec.tones)
    yield Case(
        "Amplitude and phase, 17 digits", WITH_PHASE["amplitude and phase"](rec), columns(1, 129, polar), fft
    )
    literals = columns(1, 65, lambda cells: cells.astype(complex))
    yield Case("Complex literals", WITH_PHASE["Python's complex"](rec), literals, made.ASCENDING)
    if folder := os.environ.get("DORF_TEST_DATA"):
        for name, file, peer, stored in [
            ("esp-csi log, 40 MHz", "esp32/espcsi_ht40.csv", official, wide),
            ("Column per number", "faults/esp32_no_clock.csv", columns(1, 129, pairs), made.ASCENDING),
        ]:
            yield Case(f"{name}, real", Path(folder, "captures", file).read_bytes(), peer, stored)


def speeds(case: Case, path: Path, size: int) -> list[str]:
    case.repeat_into(path, size)
    # The clock of repeated rows steps back, and pandas would not drop a stray frame.
    capture = dorf.read(path, rate_hz=100)
    tones = capture.info.subcarriers
    if size == SMALL_BYTES:
        np.testing.assert_allclose(capture.csi, case.read_with_peer(path, tones), atol=1e-3)
    del capture
    return [case.name, *speeds_beside(lambda: case.read_with_peer(path, tones), path)]


def main() -> None:
    size = start(__doc__)
    with suppress(pd.errors.OptionError):  # Only since version 3.1 does pandas read with several threads.
        pd.set_option("mode.max_threads", 1)
    with tempfile.TemporaryDirectory() as folder:
        path, all_cases = Path(folder, "table.csv"), list(cases())
        header = ["Input", "dorf, MB/s", "pandas, MB/s", "Ratio"]
        print_table("Reading 200 kB of text", header, (speeds(case, path, SMALL_BYTES) for case in all_cases))
        large = ([*speeds(case, path, size), peak_share(path)] for case in all_cases)
        print_table(f"Reading {size // 10**6} MB of text", [*header, "Peak / (input + output)"], large)


if __name__ == "__main__":
    main()

"""`dorf.read` beside csiread, on one thread each: a short trial, and the same frames repeated to 200 MB.

With DORF_TEST_DATA set, real recordings are timed too. Peak memory is measured on Linux only.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import csiread
import numpy as np

import dorf
from harness import print_table
from reading import peak_share, speeds_beside, start

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import captures as made

TRIAL_FRAMES = 500
PCAP_HEADER = 24


@dataclass(frozen=True)
class Case:
    name: str
    data: bytes
    peer: Callable[..., Any]
    """csiread's reader, told the sizes and the chip that dorf finds by itself."""

    def read_with_peer(self, path: Path) -> np.ndarray:
        reader = self.peer(str(path), if_report=False)
        reader.read()
        return reader.csi

    def repeat_into(self, path: Path, size: int) -> None:
        header = PCAP_HEADER if self.name.startswith("Nexmon") else 0
        path.write_bytes(self.data[:header] + self.data[header:] * max(1, round(size / len(self.data))))


def cases() -> Iterator[Case]:
    intel, atheros = partial(csiread.Intel, nrxnum=3), partial(csiread.Atheros, nrxnum=3, tones=56)
    pi, router = partial(csiread.Nexmon, chip="43455c0"), partial(csiread.Nexmon, chip="4366c0")
    floats = made.nexmon(TRIAL_FRAMES, 80, made.grid(range(4), 1), chip="bcm4366c0")
    yield Case("Intel 5300, 3x2", made.intel5300(TRIAL_FRAMES, streams=2).data, partial(intel, ntxnum=2))
    yield Case("Nexmon int16, 20 MHz", made.nexmon(TRIAL_FRAMES, 20).data, partial(pi, bw=20))
    yield Case("Nexmon int16, 80 MHz", made.nexmon(TRIAL_FRAMES, 80).data, partial(pi, bw=80))
    yield Case("Nexmon float, 80 MHz, 4x1", floats.data, partial(router, bw=80))
    yield Case("Atheros, 3x2", made.atheros(TRIAL_FRAMES).data, partial(atheros, ntxnum=2))
    if folder := os.environ.get("DORF_TEST_DATA"):
        for name, file, peer in [
            ("Intel 5300, 3x1", "intel5300/clock_steps_back.dat", partial(intel, ntxnum=1)),
            ("Nexmon int16, 80 MHz", "nexmon/pi_80mhz.pcap", partial(pi, bw=80)),
            ("Nexmon float, 80 MHz", "nexmon/ac86u_80mhz_1x1.pcap", partial(router, bw=80)),
            ("Atheros, 3x2", "atheros/le_20mhz_3x2.dat", partial(atheros, ntxnum=2)),
        ]:
            yield Case(f"{name}, real", Path(folder, "captures", file).read_bytes(), peer)


def check_answers(case: Case, path: Path) -> None:
    """Both give the same values, but for csiread's scale per float packet and its order of Atheros links."""
    capture, theirs = dorf.read(path), case.read_with_peer(path)
    ours = capture.csi.transpose(2, 0, 1)
    if case.name.startswith("Nexmon"):
        theirs = theirs[:, capture.info.subcarriers].reshape(ours.shape)
        ours, theirs = (csi / np.abs(csi).max(-1, keepdims=True) for csi in (ours, theirs))
    else:
        ours, theirs = np.sort(ours, 1), np.sort(theirs.reshape(*theirs.shape[:2], -1).swapaxes(1, 2), 1)
    np.testing.assert_allclose(ours, theirs, atol=0.02 if "float" in case.name else 1e-6)


def speeds(case: Case, path: Path) -> list[str]:
    rates = speeds_beside(lambda: case.read_with_peer(path), path)
    return [case.name, f"{path.stat().st_size / 1e6:.3g}", *rates]


def main() -> None:
    size = start(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        path, all_cases = Path(folder, "capture"), list(cases())

        def small(case: Case) -> list[str]:
            path.write_bytes(case.data)
            check_answers(case, path)
            return speeds(case, path)

        def large(case: Case) -> list[str]:
            case.repeat_into(path, size)
            return [*speeds(case, path), peak_share(path)]

        header = ["Input", "MB", "dorf, MB/s", "csiread, MB/s", "Ratio"]
        print_table("Reading small files", header, map(small, all_cases))
        print_table("Reading large files", [*header, "Peak / (input + output)"], map(large, all_cases))


if __name__ == "__main__":
    main()

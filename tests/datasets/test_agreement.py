"""All files of a data set are read alike."""

import numpy as np
import pytest

from dorf import Capture, DorfError, load_dataset, read, simulate
from dorf.datasets import as_dataset, load_datasets
from support.evaluation import write_folder

OWN, NEIGHBOUR, FAR = "02:00:00:00:00:09", "02:00:00:00:00:02", "02:00:00:00:00:03"


@pytest.fixture(scope="module")
def capture():
    csi = np.random.default_rng(0).standard_normal((1, 52, 60, 2)).view(complex)[..., 0]
    return Capture.from_array(5 + csi, rate_hz=100, carrier_hz=2.437e9)


def write_logs(folder, capture, counts):
    """A log for each dict of transmitters and their frames."""
    (folder / "ana/push").mkdir(parents=True)
    for number, frames in enumerate(counts):
        rows = [
            row
            for address, count in frames.items()
            for row in enumerate(simulate.encode.esp32_lines(capture, transmitter=address)[:count])
        ]
        (folder / f"ana/push/{number}.csv").write_bytes(b"".join(line for _, line in sorted(rows)))
    return folder


def transmitters(data):
    return [trial.load()[0].info.transmitter for trial in data]


def test_a_data_set_follows_the_transmitter_that_its_files_share(tmp_path, capture):
    counts = [{OWN: 55, NEIGHBOUR: 60 if number % 4 == 0 else 50} for number in range(40)]
    data = load_dataset(write_logs(tmp_path, capture, counts))
    paths = sorted(tmp_path.glob("ana/push/*"))
    assert {read(path).info.transmitter for path in paths} == {OWN, NEIGHBOUR}
    assert set(transmitters(data)) == set(transmitters(as_dataset(paths, ["a"] * 40))) == {OWN}
    assert OWN in data.notes[0]
    other = load_dataset(tmp_path, transmitter=NEIGHBOUR)
    assert set(transmitters(other)) == {NEIGHBOUR} and not other.notes and other[0].digest != data[0].digest


def test_a_file_from_another_room_keeps_its_own_transmitter(tmp_path, capture):
    counts = [{OWN: 50}] * 4 + [{OWN: 40, NEIGHBOUR: 60}, {FAR: 60, OWN: 2}]
    assert transmitters(load_dataset(write_logs(tmp_path, capture, counts))) == [OWN] * 5 + [FAR]


def test_a_rate_goes_to_the_files_that_have_no_clock(tmp_path, capture):
    timed, bare = write_folder(tmp_path / "timed"), tmp_path / "bare"
    (bare / "ana/push").mkdir(parents=True)
    np.savez(bare / "ana/push/1.npz", csi=capture.csi)
    both = load_datasets([timed, bare], rate_hz=25)
    assert [data[0].load()[0].times[1] for data in both] == [0.01, 0.04]
    alone = load_dataset(timed, rate_hz=25)
    assert alone[0].load()[0].times[1] == 0.04 and "which shows 100 Hz" in alone.notes[0]
    with pytest.raises(DorfError, match="the rate must be a positive number"):
        load_dataset(bare, rate_hz=0)

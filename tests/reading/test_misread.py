"""Real recordings, saved in ways that release 0.2.0 refused or misread, against their right results."""

import json
import re

import numpy as np
import pytest

import dorf
from dorf.reading import diagnose

# Each is refused with these words, and then read with the option, if one can settle it.
REFUSED = {
    "arrays_thirteen_trials.npy": ("13 trials", None),
    "esp32_columns_named_i_q.csv": ("--iq-order", {"iq_order": "imaginary-first"}),
    "parts_real.csv": ("two files", None),
    "table_positive_decibels.csv": ("--scale db", {"scale": "db"}),
    "table_slow_microseconds.csv": ("--time-unit us", {"time_unit": "us"}),
}
# These are about motion in a stream, and tests/live/test_radios.py has them.
NOT_ABOUT_FILES = ("still_", "stream_")


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "misread"


def number(listed):
    """The first number in a listed result, which can go on in words."""
    return float(re.search(r"\d+(\.\d+)?", str(listed))[0])


def value(capture, place):
    found = {key: int(index) for key, index in re.findall(r"(frame|link|rx|stream|tone) ([+-]?\d+)", place)}
    link = found.get("link") or capture.info.links.index((found.get("rx", 0), found.get("stream", 0)))
    stored = capture.csi[link, capture.info.subcarriers.tolist().index(found["tone"]), found["frame"]]
    return abs(stored) if place.endswith("size") else stored


def test_every_case_has_its_listed_result(folder):
    cases = json.loads((folder / "cases.json").read_text())
    cases = {name: case["right"] for name, case in cases.items() if not name.startswith(NOT_ABOUT_FILES)}
    assert len(cases) >= 20
    for name, right in cases.items():
        words, options = REFUSED.get(name, (None, right.get("options", {})))
        if words:
            with pytest.raises(dorf.DorfError, match=words):
                dorf.read(folder / name)
        if options is None:
            continue
        capture = dorf.read(folder / name, **options)
        info, diagnosis = capture.info, diagnose(capture)
        found = dict(zip(("links", "tones", "frames"), capture.csi.shape, strict=True))
        found |= {"bandwidth_mhz": info.bandwidth_hz / 1e6, "duration_s": diagnosis.duration_s}
        found |= {"longest_gap_s": diagnosis.longest_gap_s, "rate_hz": diagnosis.rate_hz}
        for key in found.keys() & right.keys():
            assert found[key] == pytest.approx(number(right[key]), abs=0.04 if key == "rate_hz" else 0.001), (
                name,
                key,
            )
        assert info.has_phase, name
        for place, listed in right.get("values", {}).items():
            assert value(capture, place) == pytest.approx(complex(listed), abs=0.02), (name, place)
        if "rssi_dbm" in right:
            assert capture.rssi_dbm[0] == pytest.approx(right["rssi_dbm"]["frame0"], abs=0.01), name


@pytest.mark.parametrize(
    ("name", "tones"),
    [
        ("esp32_51_amplitudes_phases.csv", [*range(-26, 0), *range(2, 27)]),
        ("esp32_first_52_pairs.csv", [*range(-26, -10), *range(2, 27)]),
        ("nexmon_table_constant_guards.csv", [*range(-28, 0), *range(1, 28)]),
        ("intel_trace_40mhz.mat", [*range(-58, 59, 4)]),
    ],
)
def test_the_tones_have_their_numbers(folder, name, tones):
    assert dorf.read(folder / name).info.subcarriers.tolist() == tones


@pytest.mark.parametrize(
    ("name", "count"), [("table_numbered_senders.csv", 3), ("table_twelve_receivers.csv", 12)]
)
def test_each_radio_of_a_mesh_is_a_group(folder, name, count):
    assert [group.frames for group in dorf.read(folder / name).info.groups] == [300 // count] * count


def test_a_slow_clock_is_too_sparse(folder):
    assert "too sparse" in diagnose(dorf.read(folder / "table_slow_microseconds.csv", time_unit="us")).reason


def test_six_links_and_an_unnamed_rssi_are_told_apart(shared, tmp_path):
    capture = dorf.read(shared / "data" / "gestures" / "kq_6_76.dat")
    amplitudes = np.abs(capture.csi).reshape(180, -1).T
    for table in (amplitudes, np.c_[capture.rssi_dbm, amplitudes]):
        np.savetxt(tmp_path / "table.txt", table)
        np.testing.assert_allclose(dorf.read(tmp_path / "table.txt").csi, np.abs(capture.csi), rtol=1e-6)

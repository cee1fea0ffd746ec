"""Real files that release 0.1.0 refused or misread, against their right results."""

import json
import re

import numpy as np
import pytest

import dorf
from dorf.reading import diagnose

# Two listed values contradict their files. The nulls of espectre.npz are those of FFT order, which makes
# its seventh value tone +6. The AX200's is listed real part first, in which order phase rises with the tone.
CORRECTED_VALUES = {
    "espectre.npz": {"frame 0, tone +6": "44-4j"},
    "picoscenes_ax200_2025.csi": {"frame 0, rx 0, lowest tone": "-74-65j"},
}
MISREAD = {
    "esp32_c5_12bit_raw.csv",
    "esp32_c5_ht40_234.csv",
    "esp32_c6_ht20_stbc_256.csv",
    "esp32_c6_ht40_stbc_512.csv",
    "esp32_radar_104.csv",
    "esp32_tool_amplitudes_128.csv",
    "picoscenes_ax200_2025.csi",
    "picoscenes_frame2_csi7.csi",
}


@pytest.fixture(scope="module")
def fault(captures):
    return lambda name, **options: dorf.read(captures / "faults" / name, **options)


def number(listed):
    """The first number in a listed result, which can go on in words."""
    return float(re.search(r"\d+(\.\d+)?", str(listed))[0])


def value(capture, place):
    found = {key: int(index) for key, index in re.findall(r"(frame|rx|stream|field|tone) ([+-]?\d+)", place)}
    link = capture.info.links.index((found.get("rx", 0), found.get("stream", found.get("field", 0))))
    tone = capture.info.subcarriers.tolist().index(found["tone"]) if "tone" in found else 0
    return capture.csi[link, tone, found["frame"]]


def test_every_case_has_its_listed_result(captures, fault):
    cases = json.loads((captures / "faults" / "cases.json").read_text())
    assert len(cases) >= 31
    for name, case in cases.items():
        right, capture = case["right"], fault(name)
        info, diagnosis = capture.info, diagnose(capture)
        found = dict(zip(("links", "tones", "frames"), capture.csi.shape, strict=True))
        found |= {"bandwidth_mhz": info.bandwidth_hz / 1e6, "distinct_frames": diagnosis.distinct_frames}
        found |= {"duration_s": diagnosis.duration_s, "longest_gap_s": diagnosis.longest_gap_s}
        found |= {"rate_hz": diagnosis.rate_hz}
        for key in found.keys() & right.keys():
            is_rough = key == "rate_hz" or "about" in str(right[key])
            wanted = pytest.approx(number(right[key]), rel=0.2 if is_rough else 0, abs=0.001)
            assert found[key] == wanted, (name, key)
        assert info.has_phase == right.get("has_phase", True), name
        assert info.carrier_hz == right.get("carrier_hz", info.carrier_hz), name
        for place, listed in CORRECTED_VALUES.get(name, right.get("values", {})).items():
            assert value(capture, place) == complex(listed), (name, place)
        assert capture.csi.any(axis=-1).all(), name
        assert (info.corrected is not None) == (name in MISREAD), name


def test_rows_that_the_logger_shifted_are_put_back(fault):
    capture = fault("esp32_bare_rows_shifted.txt")
    assert capture.csi.shape == (1, 43, 300) and not capture.info.skipped
    assert capture.info.subcarriers.tolist() == [*range(-26, -8), *range(2, 27)]
    # A shift by one number would exchange the parts, and a shift by two would put a null among the tones.
    magnitudes = np.abs(capture.csi[0])
    assert np.abs(np.diff(magnitudes[:18], axis=0)).max() < 6 < magnitudes.min()


def test_both_forms_of_12_bit_words_agree_and_show_the_motion(fault):
    packed, unpacked = fault("esp32_c5_12bit_raw.csv"), fault("esp32_c5_12bit_52.csv")
    np.testing.assert_array_equal(packed.csi, unpacked.csi)
    assert packed.info.subcarriers.tolist() == [*range(-26, 0, 2), *range(2, 27, 2)]
    assert np.abs(dorf.fast.extract_dorf(packed).radial_velocity).mean() > 0.02


def test_amplitude_builds_give_the_magnitudes_of_the_same_rows(fault):
    amplitudes, values = fault("esp32_tool_amplitudes_64.csv"), fault("esp32_colour_codes.csv")
    np.testing.assert_allclose(amplitudes.csi, np.abs(values.csi), atol=1)


def test_recent_picoscenes_files_have_their_clock_and_rssi(captures, fault):
    recent = fault("picoscenes_ax200_2025.csi")
    assert recent.times[:3] == pytest.approx([0, 0.000735, 0.001469])
    assert (recent.rssi_dbm[0], recent.rssi_dbm.mean()) == pytest.approx((-65, -63.92), abs=0.01)
    assert np.angle(np.sum(recent.csi[:, 1:] * recent.csi[:, :-1].conj())) < 0
    later, earlier = fault("picoscenes_frame2_csi7.csi"), dorf.read(captures / "picoscenes" / "ax200.csi")
    np.testing.assert_array_equal(later.csi, earlier.csi[..., :100])
    np.testing.assert_array_equal(later.times, earlier.times[:100])
    assert later.info.transmitter == earlier.info.transmitter


def test_verdicts_say_what_is_wrong(fault):
    assert "the CSI never changes" in diagnose(fault("esp32_c5_frozen.csv")).reason
    gaps = diagnose(fault("nexmon_mostly_gaps.pcap")).reason
    assert "most of the time has no frames" in gaps and "0.43 to 1.89 s" in gaps
    assert "too sparse" in diagnose(fault("esp32_own_columns.csv")).reason
    assert "--rate" in diagnose(fault("esp32_no_clock.csv")).notes[0]
    assert "axes: time,subcarrier,link" in fault("arrays_time_first.npz").info.layout


def test_info_and_extraction_agree_on_the_duration_of_appended_runs(fault):
    capture = fault("esp32_two_runs_appended.csv")
    assert diagnose(capture).duration_s == pytest.approx(2.49, abs=0.02)
    assert dorf.fast.extract_dorf(capture).times[-1] == pytest.approx(diagnose(capture).duration_s, abs=0.03)


def test_an_energy_near_zero_gives_finite_features(fault):
    features = dorf.methods.create("dorf").extract([fault("esp32_gives_nan.csv")])
    assert all(np.isfinite(array).all() for array in features.values())


def test_published_amplitudes_open_as_they_are(shared):
    for path in dorf.reading.capture_files([shared / "data" / "amplitudes"])[::7]:
        capture = dorf.read(path, rate_hz=100)
        assert capture.csi.shape == (1, 52, 950) and not capture.info.has_phase
        assert diagnose(capture).fit_for_sensing

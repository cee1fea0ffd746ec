"""Captures from arrays and npz files."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dorf
from support import captures as made

CSI = made.channel(made.grid(range(2), 1), made.LEGACY, 10)
TIMES = 5 + np.arange(10) / 50


def npz(save=np.savez, **arrays):
    save(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_file_is_read_with_its_settings(saved, save):
    path = saved(npz(save, csi=CSI, times=TIMES, carrier_hz=2.412e9, subcarriers=made.LEGACY + 3, note="x"))
    capture = dorf.read(path)
    np.testing.assert_array_equal(capture.csi, CSI)
    np.testing.assert_allclose(capture.times, TIMES - 5)
    assert (capture.info.format, capture.info.carrier_hz, capture.info.subcarriers[0]) == (
        "npz",
        2.412e9,
        -23,
    )
    assert dorf.read(path, carrier_hz=5e9).info.carrier_hz == 5e9
    assert dorf.read_frames(path)[4].value(1, 0, -23) == CSI[1, 0, 4]


def claiming(shape):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, archive.open("csi.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<c8", "fortran_order": False, "shape": shape})
    return file.getvalue()


REFUSALS = {
    "no matrix of complex CSI or amplitudes, only 'data'": npz(data=TIMES),
    "pickled Python objects": npz(csi=np.array([{}])),
    "neither amplitudes nor real and imaginary": npz(
        csi=np.angle(CSI).cumsum(1) - np.angle(CSI).cumsum(1).mean()
    ),
    "NaN": npz(csi=CSI * np.nan),
    r"times has shape \(9,\)": npz(csi=CSI, times=TIMES[1:]),
    "carrier_hz must be one number": npz(csi=CSI, carrier_hz=[1, 2]),
    "for 2412 MHz, give 2.412e9": npz(csi=CSI, carrier_hz=2412),
    "must ascend": npz(csi=CSI, subcarriers=made.LEGACY[::-1]),
    "different .* pairs": npz(csi=CSI, links=[(0, 0), (0, 0)]),
    "claims the shape": claiming((3, 52, 10**10)),
    "damaged zip or npz file": npz(csi=CSI)[:-40],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_npz_file_is_refused_with_the_cause(read, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(REFUSALS[message])


@given(place=st.integers(-400, 200), byte=st.integers(0, 255))
def test_a_mutated_npz_file_gives_its_values_or_a_dorf_error(read, place, byte):
    data = bytearray(npz(csi=CSI, times=TIMES))
    data[place] = byte
    try:
        capture = read(data)
    except dorf.DorfError:
        return
    np.testing.assert_array_equal(capture.csi, CSI)


@pytest.mark.parametrize("tones", [made.GROUPED[20], made.LEGACY, *map(made.USED.get, (20, 40, 80))], ids=len)
def test_tone_numbers_follow_from_their_count(tones):
    capture = dorf.Capture.from_array(np.ones((1, len(tones), 3), complex))
    np.testing.assert_array_equal(capture.info.subcarriers, tones)
    assert capture.times is None and capture.info.carrier_hz is None


@pytest.mark.parametrize("null", [0, 5000])
@pytest.mark.parametrize("width", [20, 40, 80])
def test_a_full_fft_must_be_centred(width, null):
    size = width * 64 // 20
    csi = np.full((1, size, 10), null, complex)
    csi[:, made.USED[width]] = made.channel([(0, 0)], made.USED[width], 10)
    with pytest.raises(dorf.DorfError, match="FFT order"):
        dorf.Capture.from_array(csi)
    assert dorf.Capture.from_array(np.fft.fftshift(csi, 1)).info.subcarriers[0] == -size // 2


@pytest.mark.parametrize("dtype", [np.uint8, np.float64, np.complex64])
def test_real_values_are_amplitudes(dtype):
    amplitudes = np.abs(CSI).round()
    capture = dorf.Capture.from_array(amplitudes.astype(dtype), rate_hz=100)
    assert not capture.info.has_phase and capture.csi.dtype == np.complex64
    np.testing.assert_array_equal(capture.csi, amplitudes)
    assert dorf.Capture.from_array(CSI).info.has_phase


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"csi": CSI[:1]}, "its info lists"),
        ({"csi": CSI * np.nan}, "NaN"),
        ({"csi": CSI[..., :5]}, r"times has shape \(10,\)"),
        ({"times": TIMES * np.inf}, "times must be finite"),
        ({"rssi_dbm": np.zeros(3)}, "rssi_dbm has shape"),
    ],
)
def test_a_capture_refuses_edits_that_put_its_parts_out_of_step(change, message):
    with pytest.raises(dorf.DorfError, match=message):
        replace(dorf.Capture.from_array(CSI, times=TIMES), **change)


def test_take_keeps_values_times_and_rssi_in_step():
    capture = replace(dorf.Capture.from_array(CSI, times=TIMES), rssi_dbm=-np.arange(10, dtype="f4"))
    for frames in (slice(4, 7), [4, 5, 6], np.isin(np.arange(10), [4, 5, 6])):
        part = capture.take(frames)
        np.testing.assert_array_equal(part.csi, CSI[..., 4:7])
        assert part.times == pytest.approx([0, 0.02, 0.04]) and part.rssi_dbm.tolist() == [-4, -5, -6]

"""Arrays as other people's scripts save them: npy, npz, MATLAB and HDF5 files."""

import io
import itertools

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import dorf
from support import captures as made
from support.captures import ASCENDING, FFT_ORDER
from support.tables import Recording

ONE = Recording.of(count=200)
INTEL = Recording.of(3, made.GROUPED[20], 200)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def mat(**arrays):
    scipy.io.savemat(file := io.BytesIO(), arrays, do_compression=True)
    return file.getvalue()


def plain_mat(**arrays):
    scipy.io.savemat(file := io.BytesIO(), arrays)
    return file.getvalue()


def hdf5(**arrays):
    with h5py.File(file := io.BytesIO(), "w") as root:
        for name, array in arrays.items():
            (root.require_group("run") if np.ndim(array) else root.attrs)[name] = array
    return file.getvalue()


def mat73(**arrays):
    """MATLAB's HDF5: a text header, reversed axes, named parts, and cells as references."""

    def store(group, name, value):
        if isinstance(value, dict):
            node = group.create_group(name)
            for field, item in value.items():
                store(node, field, item)
            return node
        if isinstance(value, list):
            cells = [store(root.require_group("#refs#"), str(next(names)), item).ref for item in value]
            return group.create_dataset(name, data=np.array([cells], h5py.ref_dtype))
        array = np.atleast_2d(value).T
        if array.dtype.kind == "c":
            array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
        return group.create_dataset(name, data=array)

    names = itertools.count()
    with h5py.File(file := io.BytesIO(), "w", userblock_size=512) as root:
        for name, value in arrays.items():
            store(root, name, value)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:]


SAVERS = pytest.mark.parametrize("save", [npz, mat, mat73, hdf5])
ARRAYS = {
    "frames by tones": {"H": ONE.rows()},
    "tones by frames": {"cfr": ONE.rows().T},
    "full FFT": {"csi": ONE.rows(FFT_ORDER).T[None]},
    "centred FFT": {"data": ONE.rows(ASCENDING)[:, :, None, None]},
    "an ESP32's bytes": {"csi_data": ONE.bytes().astype("i1"), "labels": np.zeros((200, 7))},
    "parts along the last axis": {"csi": ONE.bytes().reshape(200, 64, 2)},
    "parts apart": {"csi_real": ONE.rows().real, "csi_imag": ONE.rows().imag},
    "amplitude and phase": {"CSIamp": np.abs(ONE.rows().T), "CSIphase": np.angle(ONE.rows().T)},
    "listed tones": {"csi": ONE.rows(), "subcarriers": ONE.tones},
}


@SAVERS
@pytest.mark.parametrize("form", ARRAYS)
def test_every_form_gives_the_same_capture(read, save, form):
    ONE.check(read(save(**ARRAYS[form], timestamps=np.arange(200) * 10 + 77)))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("has_phase", [True, False])
def test_the_axes_follow_from_the_values(read, order, has_phase):
    array = (INTEL.csi if has_phase else np.abs(INTEL.csi)).transpose(order)
    INTEL.check(read(npy(array), rate_hz=100), has_phase=has_phase)
    INTEL.check(read(npz(csi=array, fs=100)), has_phase=has_phase)


@pytest.mark.parametrize("frames", [30, 56, 64, 90, 114, 256])
def test_a_count_of_frames_that_is_also_one_of_tones_misleads_nothing(read, frames):
    rec = Recording.of(count=frames)
    for array in (rec.rows(), rec.rows().T, rec.rows()[None], rec.csi):
        rec.check(read(npz(csi=array), rate_hz=100))


def test_links_side_by_side_are_told_apart_and_unused_antennas_dropped(read):
    INTEL.check(read(mat(CSIamp=np.abs(INTEL.rows().T))), has_phase=False, has_clock=False)
    padded = np.pad(INTEL.csi.transpose(2, 1, 0)[..., None], ((0, 0), (0, 0), (0, 0), (0, 1)))
    INTEL.check(read(npy(padded)), has_clock=False)


@pytest.mark.parametrize("save", [mat, mat73])
def test_a_struct_for_each_frame_is_read(read, save):
    trace = [
        {"timestamp_low": 5 + 10_000 * index, "Nrx": 3, "csi": INTEL.csi[..., index]} for index in range(200)
    ]
    trace.insert(9, {"timestamp_low": 85_000, "Nrx": 2, "csi": INTEL.csi[:2, :, 0]})
    INTEL.check(read(save(csi_trace=trace)))


def test_frames_with_nan_are_skipped_and_counted(read):
    rows = ONE.rows()
    rows[5, 9] = np.nan
    capture = read(npz(h=rows, time=ONE.seconds))
    np.testing.assert_allclose(capture.times, np.delete(ONE.seconds, 5))
    assert list(capture.info.skipped.values()) == [1]


def test_where_two_readings_remain_both_are_named_with_the_option(read):
    square = npy(20 + np.add.outer(np.sin(np.arange(56) / 9), np.cos(np.arange(52) / 7)))
    with pytest.raises(dorf.AmbiguousError, match=r"--axes time,subcarrier.*--axes subcarrier,time"):
        read(square)
    assert read(square, axes="subcarrier,time", scale="linear").csi.shape == (1, 56, 52)
    two = mat(left=ONE.rows(), right=2 * ONE.rows())
    with pytest.raises(dorf.DorfError, match=r"any of 'left' \(200, 52\), 'right' .* variable="):
        read(two)
    ONE.check(read(two, variable="left"), has_clock=False)


def test_a_group_has_its_own_clock_rate_and_rssi(read):
    with h5py.File(file := io.BytesIO(), "w") as root:
        for group, step in (("a", 50), ("b", 10)):
            root[f"{group}/csi"], root[f"{group}/rssi"] = ONE.rows(), np.full(200, -step)
        root["a/time_ms"], root["b"].attrs["fs"], root["a"].attrs["fs"] = np.arange(200) * 50, 100, 20
    ONE.check(capture := read(file.getvalue(), variable="b/csi"))
    assert capture.rssi_dbm[0] == -10
    assert read(file.getvalue(), variable="a/csi").times[1] == 0.05


def records(**fields):
    kinds = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    table = np.empty(200, kinds)
    for name, values in fields.items():
        table[name] = values
    return table


def with_user_block(**arrays):
    with h5py.File(file := io.BytesIO(), "w", userblock_size=1024) as root:
        root.update(arrays)
    return file.getvalue()


NUMBERED = {f"csi_{place}": column for place, column in enumerate(ONE.rows().T)}
COMPOUND = np.rec.fromarrays([ONE.rows().real, ONE.rows().imag], names="re,im")
CONTAINERS = {
    "structured npy": lambda: npy(records(time=ONE.seconds, csi=ONE.rows())),
    "a field for each tone": lambda: npy(records(time=ONE.seconds, **NUMBERED)),
    "HDF5 table": lambda: hdf5(frames=records(time=ONE.seconds, csi=ONE.rows())),
    "compound of parts": lambda: hdf5(csi=COMPOUND, time=ONE.seconds),
    "user block": lambda: with_user_block(h=ONE.rows(), time=ONE.seconds),
    "timedelta64": lambda: npz(h=ONE.rows(), time=np.arange(200) * np.timedelta64(10, "ms")),
    "clock as the first column": lambda: npy(np.c_[1.7e9 + ONE.seconds, ONE.rows()]),
    "seconds and microseconds": lambda: npz(
        h=ONE.rows(), ts_sec=np.arange(70, 270) // 100, ts_usec=np.arange(70, 270) % 100 * 10**4
    ),
}


@pytest.mark.parametrize("form", CONTAINERS)
def test_other_containers_give_the_same_capture(read, form):
    ONE.check(read(CONTAINERS[form]()))


def test_a_skipped_frame_took_its_turn(read):
    rows = ONE.rows()
    rows[5:50] = np.nan
    np.testing.assert_allclose(read(npy(rows), rate_hz=100).times, np.delete(ONE.seconds, slice(5, 50)))


def test_a_count_of_frames_that_is_a_rare_count_of_tones_is_time(read):
    rec = Recording.of(tones=np.arange(-22, 21), count=996)
    rec.check(read(npy(np.abs(rec.rows()))), has_phase=False, has_clock=False)


def with_unknown_filter():
    with h5py.File(file := io.BytesIO(), "w") as root:
        data = root.create_dataset(
            "csi", (200, 52), "f4", chunks=(200, 52), compression=32015, allow_unknown_filter=True
        )
        data.id.write_direct_chunk((0, 0), b"packed")
    return file.getvalue()


def in_another_file():
    with h5py.File(file := io.BytesIO(), "w") as root:
        root.create_dataset("csi", (200, 52), "f4", external=[("other.bin", 0, 41_600)])
    return file.getvalue()


def unwritten(shape):
    with h5py.File(file := io.BytesIO(), "w") as root:
        root.create_dataset("csi", shape, "f4", chunks=(10, 52))
    return file.getvalue()


def in_a_ring():
    with h5py.File(file := io.BytesIO(), "w") as root:
        root["again"] = root
    return file.getvalue()


REFUSALS = {
    "If it holds many trials": lambda: npy(np.ones((100, 250, 90), "f2")),
    "limit of 64 links": lambda: npy(Recording.of(65, made.USED[40], 100).csi),
    "needs a plugin": with_unknown_filter,
    "they have no nulls": lambda: npy(np.random.default_rng(0).random((200, 41)) ** 4),
    "no matrix of complex CSI or amplitudes, only 'phase'": lambda: mat(phase=np.angle(ONE.rows())),
    "nothing but zeros": lambda: npy(np.zeros((200, 52))),
    "pickled Python objects": lambda: npy(np.array([{}])),
    "stored in other files": in_another_file,
    "more than the limit of 100 times": lambda: unwritten((10**6, 52)),
    "more than the limit of 4 GiB": lambda: unwritten((10**9, 52)),
    "lead in a ring": in_a_ring,
    "damaged mat file": lambda: mat(csi=ONE.rows())[:-500],
    "parts of unknown types": lambda: plain_mat(csi=ONE.rows()).replace(b"csi\0\x09", b"csi\0\x0a"),
    "damaged hdf5 file": lambda: hdf5(csi=ONE.rows())[:3000],
    "damaged npy file": lambda: npy(ONE.rows())[:3000],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_cause(read, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(REFUSALS[message]())


SMALL = [save(csi=ONE.rows()[:20], time=ONE.seconds[:20]) for save in (npz, plain_mat, mat73, hdf5)]


@settings(max_examples=150)
@given(
    data=st.sampled_from([*SMALL, npy(ONE.rows()[:20])]), place=st.floats(0, 0.999), byte=st.integers(0, 255)
)
def test_a_mutated_file_gives_a_sound_capture_or_a_dorf_error(read, data, place, byte):
    data = bytearray(data)
    data[int(place**2 * len(data))] = byte
    try:
        capture = read(data)
    except dorf.DorfError:
        return
    assert np.isfinite(capture.csi).all()

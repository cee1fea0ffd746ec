"""On files made to UTHAMO's documented layout."""

import os
import pickle
import tracemalloc
from collections import defaultdict
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dorf import DorfError, load_dataset

USEFUL_ROWS = np.r_[6:32, 33:59]


def outer(subject=1, gesture="left-right", trial=1):
    return (f"subject ID: {subject}", f"gesture: {gesture}", f"trial: {trial}")


def inner(orientation=180, point=5, antenna=1):
    return (f"orientation: {orientation}", f"access point: {point}", f"antenna: {antenna}")


def layout(frames=20):
    random = np.random.default_rng(0)
    return {
        outer(*trial): {
            inner(*place): random.standard_normal((64, frames, 2)).view(complex)[..., 0]
            for place in product((0, 180), (4, 5), (3, 1, 2))
        }
        for trial in product((1, 2), ("left-right", "circle"), (10, 2))
    }


def save(folder, data, protocol=4):
    path = folder / "UTHAMO_CSI.pickle"
    path.write_bytes(pickle.dumps((data, {"rate": np.float64(100), "ids": {1}}, ["authors"]), protocol))
    return path


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_the_default_is_one_access_point_and_orientation(tmp_path, protocol):
    data = layout()
    dataset = load_dataset(save(tmp_path, data, protocol))
    assert list(dataset.field("trial")) == ["2", "10"] * 4
    assert dataset[0].fields == {"subject": "1", "label": "circle", "trial": "2", "orientation": "180"}
    (capture,) = dataset[0].load()
    expected = [data[outer(1, "circle", 2)][inner(antenna=antenna)][USEFUL_ROWS] for antenna in (1, 2, 3)]
    np.testing.assert_array_equal(capture.csi, np.array(expected, np.complex64))
    assert capture.times[1] == 0.01


def test_access_points_are_receivers_and_orientations_are_trials(tmp_path):
    path = save(tmp_path, layout())
    dataset = load_dataset(path, access_points=[4, 5], orientation="all")
    assert len(dataset) == 16 and len(dataset[0].load()) == 2
    assert set(load_dataset(path, access_points="4,5", orientation=0).field("orientation")) == {"0"}
    with pytest.raises(DorfError, match="access point must be among 4, 5"):
        load_dataset(path, access_points=1)


@pytest.mark.parametrize("protocol", [4, 5])
@pytest.mark.parametrize("convert", [np.asfortranarray, lambda a: a.astype(">c8"), lambda a: a[USEFUL_ROWS]])
def test_other_array_layouts(tmp_path, convert, protocol):
    array = layout()[outer(1, "circle", 2)][inner()]
    data = defaultdict(dict, {("Subject ID: 1", "Gesture: Left Right", "trial:1"): {inner(): convert(array)}})
    (trial,) = load_dataset(save(tmp_path, data, protocol))
    assert trial.fields["label"] == "left-right"
    np.testing.assert_array_equal(trial.load()[0].csi[0], array[USEFUL_ROWS].astype(np.complex64))


@pytest.mark.parametrize("guard", [0, 500])
@pytest.mark.parametrize("order", [np.array, lambda rows: np.fft.ifftshift(rows, axes=0)])
def test_the_guard_tones_show_whether_rows_are_centred_or_in_fft_order(tmp_path, order, guard):
    array = np.full((64, 20), guard, np.complex64)
    array[USEFUL_ROWS] = layout()[outer(1, "circle", 2)][inner()][USEFUL_ROWS]
    (trial,) = load_dataset(save(tmp_path, {outer(): {inner(): order(array)}}), rate_hz=50)
    np.testing.assert_array_equal(trial.load()[0].csi[0], array[USEFUL_ROWS])
    assert trial.load()[0].times[1] == 0.02


def test_a_trial_with_a_missing_antenna_is_skipped_and_named(tmp_path):
    data = layout()
    data[outer(2, "circle", 10)][inner(antenna=2)] = None
    dataset = load_dataset(save(tmp_path, data))
    assert len(dataset) == 7
    assert [entry.path for entry in dataset.skipped] == ["subject 2, label circle, trial 10, orientation 180"]


def test_the_arrays_stay_on_disk(tmp_path):
    path = save(tmp_path, layout(frames=200))
    tracemalloc.start()
    load_dataset(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


@pytest.mark.parametrize("function", [os.mkdir, np.load, eval, np.memmap])
def test_no_code_is_run(tmp_path, function):
    class Call:
        def __reduce__(self):
            return function, (str(tmp_path / "made"),)

    with pytest.raises(DorfError, match="could run code"):
        load_dataset(save(tmp_path, {outer(): {inner(): Call()}}))
    assert not (tmp_path / "made").exists()


def test_an_array_of_objects_is_never_built(tmp_path):
    (trial,) = load_dataset(save(tmp_path, {outer(): {inner(): np.full((64, 5), None)}}))
    with pytest.raises(DorfError, match="array of numbers"):
        trial.load()


@pytest.mark.parametrize("data", [[1], {}, {"a": {}}, {outer(): {"b": None}}])
def test_another_layout_is_refused(tmp_path, data):
    with pytest.raises(DorfError, match="UTHAMO's layout"):
        load_dataset(save(tmp_path, data))


@given(st.integers(0, 700), st.binary(min_size=1, max_size=3), st.booleans())
def test_damage_gives_a_clear_error_or_none(tmp_path_factory, position, patch, cut):
    path = save(tmp_path_factory.mktemp("damaged"), {outer(): {inner(): np.ones((52, 1), np.complex64)}})
    whole = path.read_bytes()
    path.write_bytes(whole[:position] + patch + whole[position + len(patch) :] * (not cut))
    with suppress(DorfError):
        assert load_dataset(path)[0].load()[0].csi.dtype == np.complex64

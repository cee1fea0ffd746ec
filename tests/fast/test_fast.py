"""How the stages are called: batches, threads, processes and bad input."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dorf import DorfError, fast, simulate

CSI = np.stack([simulate.gesture(name, frames=260).capture.csi for name in ("circle", "push-pull")])
RECIPES = [{}, {"preset": "paper"}, {"projections": "change"}]


def everything():
    motions = [fast.extract_dorf(CSI, **recipe) for recipe in RECIPES]
    arrays = [array for motion in motions for array in (motion.velocity, motion.directions, motion.loss)]
    return [*arrays, fast.field_features(motions[2].velocity, kernels=300)]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_a_batch_equals_its_trials(recipe):
    batch = fast.extract_dorf(CSI, grid=3, **recipe)
    bins = batch.weights.shape[-1]
    assert batch.field.shape == (2, 3, 260, 3, 6)
    assert (batch.projections.shape, batch.directions.shape) == ((2, 3, 260, bins), (2, 3, bins, 3))
    assert batch.velocity.any()
    assert_same(batch.velocity, [fast.extract_dorf(trial, **recipe).velocity for trial in CSI])


def test_a_list_of_captures_may_differ_in_shape_and_rate():
    captures = [simulate.still(2, links=1, rate_hz=50).capture, simulate.still(1, subcarriers=114).capture]
    assert [motion.velocity.shape for motion in fast.extract_dorf(captures)] == [(1, 100, 3), (3, 100, 3)]


def test_results_do_not_depend_on_the_thread_count():
    usual, expected = fast.threads(), everything()
    try:
        for count in (1, 5):
            fast.set_threads(count)
            assert_same(everything(), expected)
    finally:
        fast.set_threads(usual)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_a_pool_of_its_own():
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(everything).get(60), expected)


def test_ctrl_c_stops_a_call_and_the_next_one_works():
    expected, series = everything(), np.random.default_rng(0).random((1000, 70_000), np.float32)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fast.dtw(series, series, band=70_000)  # Minutes of work.
    assert_same(everything(), expected)


@pytest.mark.parametrize("recipe", RECIPES[::2], ids=str)
@pytest.mark.parametrize("scale", [2.0**-70, 2.0**70])
def test_the_level_of_the_csi_does_not_matter(scale, recipe):
    expected = fast.extract_dorf(CSI, **recipe).velocity
    found = fast.extract_dorf(CSI * scale, **recipe).velocity
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())


@given(
    st.sampled_from(RECIPES),
    st.sampled_from([0, 1, 1e-44, 3e38]),
    st.tuples(st.slices(3), st.slices(52), st.slices(260)),
)
def test_silent_stuck_or_extreme_parts_give_finite_results(recipe, value, part):
    csi = CSI[0].copy()
    csi[part] = value
    try:
        motion = fast.extract_dorf(csi, **recipe)
    except DorfError as error:
        assert "too short" in str(error)
    else:
        assert all(
            np.isfinite(array).all() for array in vars(motion).values() if isinstance(array, np.ndarray)
        )


@pytest.mark.parametrize(
    ("csi", "options", "cause"),
    [
        (CSI * np.r_[np.ones(259), np.nan], {}, "NaN"),
        (abs(CSI), {}, "real-valued"),
        (CSI[..., :0], {}, "empty"),
        ([], {}, "shaped"),
        ("wave.pcap", {}, "array of numbers"),
        (CSI[0, 0], {}, "link, subcarrier, time"),
        (CSI.swapaxes(-1, -2), {}, "axis order"),
        (CSI[0, ..., :100].transpose(2, 1, 0), {}, "axis order"),
        (CSI[..., :10], {}, "too short"),
        (CSI[..., :1], {}, "too short"),
        (CSI, {"rate_hz": 5}, "too sparse"),
        (CSI, {"rate_hz": -1}, "rate_hz"),
        (CSI, {"times": np.zeros(260)}, "same timestamp"),
        (CSI, {"times": np.arange(260.0)[::-1] / 100}, "ascend"),
        (CSI, {"times": np.arange(7)}, "260 frames"),
        (CSI, {"carrier_hz": 5.32}, "5.32e9"),
        (CSI, {"subcarriers": range(5)}, "subcarriers="),
        (CSI, {"preset": "best"}, "'default' or 'paper'"),
        (CSI, {"grid": 10**6}, "grid"),
        (CSI, {"window_s": 1e9}, "window"),
        (CSI, {"preset": "paper", "rounds": 10**9}, "rounds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(csi, options, cause):
    with pytest.raises(DorfError, match=cause):
        fast.extract_dorf(csi, **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fast.fit_motion(CSI), "must be real"),
        (lambda: fast.fit_motion(np.ones((9, 4)), weights=[1, 1]), "weights"),
        (lambda: fast.project_sphere(np.ones((3, 9))), r"\(\.\.\., time, 3\)"),
        (lambda: fast.project_sphere(np.ones((10**6, 3)), grid=128), "limit"),
        (lambda: fast.field_features(np.ones((1, 9, 3)), kernels=10**9), "kernels"),
        (lambda: fast.doppler_peaks(CSI[..., :5]), "too short"),
        (lambda: fast.dtw(np.ones((2, 5)), np.ones((3, 5))), "leading axes"),
        (lambda: fast.dtw(np.ones(10**6), np.ones(10**6), band=10**6), "limit"),
        (lambda: fast.resample(CSI, np.arange(260) * 1e6, rate_hz=100), "limit"),
        (lambda: fast.sanitize_phase(CSI[..., :2, :], subcarriers=[1, 2]), "too few"),
    ],
)
def test_each_stage_refuses_bad_input(call, cause):
    with pytest.raises(DorfError, match=cause):
        call()


def test_reading_and_extraction_import_no_heavy_library():
    program = "import sys, dorf.fast, dorf.cli.extract, dorf.cli.info; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"torch", "matplotlib", "sklearn", "scipy"} & set(loaded.stdout.split())

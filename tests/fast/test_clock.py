"""One clock for every stage: its rate, gaps, strays and bursts."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import Capture, fast, simulate


def timing(times):
    return fast.timing_of(Capture.from_array(np.ones((1, 52, len(times))), times=times))


def in_bursts(times, period_s, step_s=0.0, rounding=np.ceil):
    """Stamped as a buffer that is emptied every `period_s` would be."""
    stamps = rounding(times / period_s + 1e-9) * period_s
    return stamps + step_s * (np.arange(len(times)) - stamps.searchsorted(stamps))


def test_gaps_and_runs_share_out_the_duration():
    found = timing(np.delete(np.arange(400), np.r_[50:60, 100:120, 200:300]) / 100)
    np.testing.assert_allclose(found.gaps, [[0.99, 1.2], [1.99, 3.0]])
    summary = (found.rate_hz, found.duration_s, found.lost_s, found.longest_gap_s, np.diff(found.runs).max())
    assert summary == pytest.approx((100, 3.99, 1.22, 1.01, 0.99))


def test_a_few_lost_frames_of_a_slow_clock_are_no_gap():
    assert timing(np.delete(np.arange(100), [40, 41]) / 15).lost_s == 0


def test_strays_are_dropped_and_a_restart_is_joined():
    times = np.r_[-500, np.arange(200), np.arange(200)] / np.r_[1, np.full(400, 100)]
    times[50] = 900
    found = timing(times)
    assert (found.dropped, found.restarts, found.lost_s) == (2, 1, 0)
    assert found.duration_s == pytest.approx(3.99) and not {0, 50} & set(found.frames)


@pytest.mark.parametrize("rounding", [np.ceil, np.floor])
@pytest.mark.parametrize("step_s", [0, 2e-4])
@pytest.mark.parametrize(
    ("rate_hz", "period_s"), [(100, 0.08), (100, 0.016), (30, 0.08), (50, 0.25), (100, 1)]
)
def test_bursts_go_back_on_their_beat(rate_hz, period_s, step_s, rounding):
    true = np.arange(563) / rate_hz
    found = timing(in_bursts(true, period_s, step_s, rounding))
    assert (found.dropped, found.lost_s) == (0, 0)
    assert (found.rate_hz, found.burst_s) == pytest.approx((rate_hz, period_s), rel=0.03)
    assert np.std(found.times - true) < 0.3 / rate_hz


def test_uneven_bursts_with_lost_frames_keep_their_gap():
    rng = np.random.default_rng(0)
    true = np.delete(np.arange(800), np.r_[300:400, rng.choice(800, 30)]) / 100
    emptied = np.cumsum(rng.uniform(0.04, 0.12, 200))
    found = timing(emptied[emptied.searchsorted(true)])
    assert len(found.gaps) == 1 and found.lost_s == pytest.approx(1, abs=0.1)
    assert np.std(found.times - true) < 0.02


@pytest.mark.parametrize(
    "steps",
    [
        np.random.default_rng(0).exponential(0.01, 500),
        np.random.default_rng(0).exponential(0.01, 500) * np.random.default_rng(1).choice([0.01, 1], 500),
        np.random.default_rng(0).uniform(0.001, 0.019, 500),
        np.tile(np.r_[np.full(19, 0.01), 0.81], 5),
        np.tile(np.r_[np.full(199, 0.001), 0.8], 5),
    ],
    ids=["random", "random bursts", "jittered", "a sender that rests", "a fast one"],
)
def test_other_clocks_are_left_alone(steps):
    times = np.r_[0, np.cumsum(steps)]
    found = timing(times)
    assert found.burst_s is None and np.array_equal(found.times, times)


def test_bursts_leave_the_motion_as_it_was():
    capture = simulate.gesture("push-pull").capture
    even, bursty = (
        fast.extract_dorf(each).radial_velocity
        for each in (capture, replace(capture, times=in_bursts(capture.times, 0.08)))
    )
    frames = min(even.shape[1], bursty.shape[1])
    assert np.corrcoef(even[:, :frames].ravel(), bursty[:, :frames].ravel())[0, 1] > 0.98


@pytest.mark.parametrize("pattern", ["gestures/*", "exercises/*/*/*", "pi/*/*/*", "esp32/*/*/*"])
def test_real_clocks_are_not_taken_for_bursts(shared, pattern):
    for path in sorted((shared / "data").glob(pattern))[::7]:
        assert fast.timing_of(dorf.read(path)).burst_s is None, path

"""Presence: motion that is weak but goes on, and still rooms that must not add up to it."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import live, simulate
from dorf.fast.meter import Meter

WALK_S = 6


def moving_share(paths):
    moving = [each.moving for path in paths for each in live.monitor(dorf.read(path)) if each.time > 2]
    assert moving
    return np.mean(moving)


@pytest.fixture(scope="module")
def walk():
    """A walk of ``WALK_S``, and then stillness."""

    def walker(times):
        angles = np.minimum(times, WALK_S)
        return np.c_[3 + np.cos(angles), 2.5 + np.sin(angles), 1 + 0 * times]

    return simulate.observe(simulate.Scene.office(), walker, duration_s=WALK_S + 10, area_m2=1).capture


def test_walking_and_running_are_found_in_a_real_home(shared):
    home = shared / "data/home"
    assert moving_share([*home.glob("*/walk/*"), *home.glob("*/run/*")]) >= 0.93
    assert moving_share(home.glob("*/empty/*")) <= 0.015


@pytest.mark.parametrize("chip", ["c3", "c5", "c6", "esp32", "s3"])
def test_the_noise_of_a_real_still_room_never_adds_up_to_motion(shared, chip):
    still = dorf.read(shared / f"data/presence/{chip}/still/01.npz")
    still = still.take(still.times > 2)
    frames = np.pad(np.arange(len(still.times)), (0, 9000), "reflect")
    endless = replace(still.take(frames), times=np.r_[0, np.abs(np.diff(still.times[frames])).cumsum()])
    assert np.mean([status.moving for status in live.monitor(endless)]) <= 0.01


def test_presence_outlasts_a_walk_by_a_few_seconds(walk):
    statuses = list(live.monitor(walk))
    assert all(each.moving for each in statuses if 1 < each.time < WALK_S + 3)
    assert not any(each.moving for each in statuses if each.time > WALK_S + 5)


def test_a_walk_is_forgotten_during_a_gap(walk):
    broken = walk.take((walk.times < WALK_S - 1) | (walk.times > WALK_S + 4))
    after = [each.moving for each in live.monitor(broken) if each.time > WALK_S + 4]
    assert after and not any(after)


def test_a_walk_is_forgotten_when_the_frames_break_off(walk):
    meter = Meter(1, 0)
    assert meter.advance([walk], WALK_S + 1, is_last=True)[-2].reading.moving
    assert not any(each.reading.moving for each in meter.advance([walk], WALK_S + 3))


def test_a_receiver_that_falls_silent_does_not_hold_presence_on(walk):
    receivers = [walk.take(walk.times < WALK_S - 1), simulate.still(WALK_S + 10).capture]
    updates = [each for each in Meter(2, 0).advance(receivers, WALK_S + 9) if each.reading]
    assert all(each.reading.moving for each in updates if 1 < each.time < WALK_S)
    assert not any(each.reading.moving for each in updates if each.time > WALK_S + 3)

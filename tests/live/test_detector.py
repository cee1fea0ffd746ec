"""The model decides where an action ends."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import live, simulate
from dorf.datasets import Dataset
from support.streams import packets


def scene(keys, duration_s, seed):
    """A body that goes forth and back through `keys`, which are (time, metres)."""

    def hand(times):
        return np.c_[
            3 + 0 * times, 2.3 + seed % 5 / 50 + np.interp(times, *zip(*keys, strict=True)), 1.2 + 0 * times
        ]

    room = simulate.Scene.office(3, seed)
    return simulate.observe(
        room, hand, duration_s=duration_s, radio=simulate.Radio(rate_hz=50), area_m2=0.5, seed=seed
    ).capture


def squat(seed, at=1.5, duration_s=7):
    return scene([(at, 0), (at + 1, 0.4), (at + 2.3, 0.4), (at + 3.3, 0)], duration_s, seed)


def walk(seed, duration_s=7, until_s=np.inf):
    turns = np.cumsum(np.random.default_rng(seed).uniform(0.5, 0.9, 99)) - 1
    return scene([(at, 0.6 * (n % 2)) for n, at in enumerate(turns) if at < until_s], duration_s, seed)


def fit(**actions):
    captures = [make(seed) for make in actions.values() for seed in range(6)]
    data = Dataset.from_captures(captures, np.repeat(list(actions), 6))
    return dorf.Recognizer().fit(data)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "m.dorf"
    fit(squat=squat, walk=walk).save(path)
    return dorf.Recognizer.load(path)


def test_an_action_with_a_pause_is_one_event(model):
    stream = squat(11, at=4, duration_s=14)
    assert len(dorf.fast.find_movements(stream)) == 2
    (event,) = live.recognize(model, stream)
    assert event.label == "squat" and (event.start, event.end) == pytest.approx((4, 7.3), abs=0.3)
    assert len(list(live.recognize(model, stream, pause_s=0.4))) == 2


def test_a_sustained_activity_is_named_while_it_lasts(model):
    told, events = 0, []
    for item in live.watch(model, walk(12, duration_s=50, until_s=45)):
        if isinstance(item, live.Event):
            events.append((item.label, item.end, told))
        else:
            told = item.time
    labels, ends, times = zip(*events, strict=True)
    assert set(labels) == {"walk"} and ends[-1] > 35
    assert np.diff([0, *ends]).max() < 9 and np.subtract(times, ends).max() < 0.5


def test_one_gesture_and_background_make_a_model_that_ignores_everyday_motion():
    model = fit(squat=squat, background=walk)
    assert [event.label for event in live.recognize(model, squat(11, duration_s=10))] == ["squat"]
    for until_s in (5, 25):
        assert list(live.recognize(model, walk(13, duration_s=30, until_s=until_s))) == []


def test_a_hand_gestures_line_comes_within_half_a_second(model_for):
    truth = simulate.stream(["push-pull", "shake"] * 2, person=simulate.Person())
    fed_s = 0

    def pieces():
        nonlocal fed_s
        for fed_s, data in packets(truth.capture, "pcap"):  # noqa: B007
            yield data

    given_s = [fed_s for _ in live.recognize(model_for(), pieces())]
    delays_s = np.subtract(given_s, [span.end for span in truth.spans])
    assert delays_s.min() > 0 and delays_s.max() < 0.48


def test_times_go_on_where_a_files_clock_restarts(model_for):
    once = simulate.stream(["push-pull", "shake"], person=simulate.Person()).capture
    twice = replace(once, csi=np.tile(once.csi, 2), times=np.tile(once.times, 2), rssi_dbm=None)
    times = [time for event in live.recognize(model_for(), twice) for time in (event.start, event.end)]
    assert len(times) == 8 and times == sorted(times)


@pytest.mark.parametrize(
    ("name", "pattern", "person"),
    [("wiar", "{subject}/csi_{label}_{trial}.dat", "volunteer_10"), ("esp32", None, "s3")],
)
def test_real_recordings_give_one_event_each(shared, name, pattern, person):
    data = dorf.load_dataset(shared / "data" / name, pattern=pattern)
    model = dorf.Recognizer().fit(data[data.subjects != person][::5])
    counts = [
        len(list(live.recognize(model, trial.load()[0]))) for trial in data[data.subjects == person][::3]
    ]
    assert counts.count(1) >= 0.85 * len(counts)


def test_a_stream_that_opens_with_a_walk_gives_no_short_action(model):
    assert {event.label for event in live.recognize(model, walk(14, duration_s=20))} == {"walk"}


def test_a_gesture_soon_after_a_walk_is_found():
    def push(seed):
        return scene([(2, 0), (2.7, 0.3), (3.4, 0)], 5, seed)

    model = fit(push=push, background=lambda seed: walk(seed, 5))
    steps = [(0.7 * n, 0.6 * (n % 2)) for n in range(19)]
    events = list(live.recognize(model, scene([*steps, (13.7, 0), (14.4, 0.3), (15.1, 0)], 17, 12)))
    assert [event.label for event in events] == ["push"]

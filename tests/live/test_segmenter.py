"""Finding motion in a stream of frames."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dorf
from dorf import DorfError, simulate
from dorf.live import Segmenter
from dorf.simulate import Faults, Person

ROUGH = Faults(drift=0.3, loss=0.1, jitter=0.5, glitches=0.01, gain_per_chain=True)


def segments(*captures, **options):
    segmenter = Segmenter(**options)
    return [found for capture in captures for found in segmenter.push(capture)] + list(segmenter.flush())


def part(capture, frames):
    return replace(capture, csi=capture.csi[..., frames], times=capture.times[frames])


def edges(found):
    return np.array([(segment.start, segment.end) for segment in found])


@pytest.fixture(scope="module")
def two():
    return simulate.stream(["push-pull", "circle"], person=Person(), rest_s=1.5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"faults": ROUGH},
        {"links": 1},
        {"subcarriers": 30, "rate_hz": 30},
        {"subcarriers": 242, "rate_hz": 500, "links": 2, "carrier_hz": 5.21e9},
    ],
    ids=["plain", "rough", "one link", "30 Hz", "80 MHz"],
)
def test_each_gesture_is_found_once_with_its_edges(settings):
    truth = simulate.stream(["push-pull", "circle", "shake"], person=Person(), rest_s=1.5, **settings)
    np.testing.assert_allclose(edges(segments(truth.capture)), edges(truth.spans), atol=0.4)


@pytest.mark.parametrize("links", [1, 3])
def test_a_still_drifting_room_gives_nothing(links):
    assert segments(simulate.still(60, links=links, faults=ROUGH).capture) == []


def test_a_jump_of_the_room_or_of_the_noise_is_no_motion():
    rooms = [
        simulate.still(4, scene=simulate.Scene.office(3, seed), faults=Faults(snr_db=snr)).capture
        for seed, snr in [(0, 35), (0, 15), (1, 30)]
    ]
    assert segments(*(replace(room, times=room.times + 4 * index) for index, room in enumerate(rooms))) == []


@settings(max_examples=6)
@given(st.lists(st.integers(1, 700), unique=True, min_size=1, max_size=40))
def test_the_result_does_not_depend_on_how_frames_are_grouped(two, cuts):
    pieces = [
        part(two.capture, frames) for frames in np.split(np.arange(len(two.capture.times)), sorted(cuts))
    ]
    for found, whole in zip(segments(*pieces), segments(two.capture), strict=True):
        assert found[:2] == whole[:2]
        np.testing.assert_array_equal(found.capture.csi, whole.capture.csi)


@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_the_result_does_not_depend_on_the_units(two, scale):
    scaled = replace(two.capture, csi=two.capture.csi * np.float32(scale))
    np.testing.assert_allclose(edges(segments(scaled)), edges(segments(two.capture)), atol=0.05)


def test_a_gesture_is_given_within_half_a_second_of_stream(two):
    segmenter, given_at = Segmenter(), []
    for frame, now in enumerate(two.capture.times):
        given_at += [now for _ in segmenter.push(part(two.capture, [frame]))]
    assert len(given_at) == 2
    assert all(0 < now - span.end < 0.47 for now, span in zip(given_at, two.spans, strict=True))


def test_a_stream_may_begin_and_end_in_motion(two):
    first, last = two.spans[0].start + 0.3, two.spans[1].end - 0.5
    found = segments(part(two.capture, (two.capture.times > first) & (two.capture.times < last)))
    np.testing.assert_allclose(
        edges(found), [(first, two.spans[0].end), (two.spans[1].start, last)], atol=0.4
    )


def test_a_short_gap_does_not_split_a_gesture(two):
    middle = (two.spans[1].start + two.spans[1].end) / 2
    found = segments(part(two.capture, np.abs(two.capture.times - middle) > 0.22))
    np.testing.assert_allclose(edges(found), edges(two.spans), atol=0.4)


def test_a_longer_pause_joins_gestures_and_motion_past_the_limit_keeps_no_frames(two):
    (joined,) = segments(two.capture, pause_s=2.5)
    assert joined.capture.times[0] < two.spans[0].start and joined.end > two.spans[1].start
    (endless,) = segments(two.capture, pause_s=2.5, longest_s=3)
    assert endless[:2] == joined[:2] and endless.capture is None


def test_a_sparse_stream_says_so():
    segmenter = Segmenter()
    assert list(segmenter.push(simulate.still(10, rate_hz=5).capture)) == []
    assert segmenter.problem
    with pytest.raises(DorfError, match="sparse"):
        segmenter.check()


@pytest.mark.parametrize("options", [{"pause_s": 0}, {"longest_s": float("nan")}, {"longest_s": 1e12}])
def test_bad_settings_are_refused(options):
    with pytest.raises(DorfError, match=next(iter(options))):
        Segmenter(**options)


def test_a_real_walk_is_one_motion(shared):
    for path in sorted((shared / "data/walks").iterdir())[:2]:
        (walk,) = segments(dorf.read(path), longest_s=30)
        assert walk.start > 0.3 and walk.end - walk.start > 10


def test_a_push_whose_result_is_ignored_still_takes_the_frames(two):
    segmenter = Segmenter()
    segmenter.push(part(two.capture, two.capture.times < two.spans[0].end))
    assert edges(segmenter.flush())[0] == pytest.approx(two.spans[0][1:], abs=0.3)


def test_a_clock_that_restarts_between_pushes_goes_on(two):
    starts = edges(segments(two.capture, two.capture))[:, 0]
    np.testing.assert_allclose(starts[2:] - starts[:2], two.capture.times[-1] + 1, atol=0.1)


@pytest.mark.parametrize("step_s", [0, 3, 1e7, 1e18])
def test_a_useless_clock_is_refused_quickly(two, step_s):
    segmenter = Segmenter()
    with pytest.raises(DorfError):
        segmenter.push(replace(two.capture, times=step_s * np.arange(len(two.capture.times), dtype=float)))
        segmenter.flush()
        segmenter.check()


@pytest.mark.parametrize("tones", [1, 3, 4, 7])
def test_few_tones_or_silence_give_an_answer_or_a_reason(two, tones):
    for scale in (1, 0):
        csi = two.capture.csi[:, :tones] * scale
        capture = dorf.Capture.from_array(csi, rate_hz=100, subcarriers=range(1, tones + 1))
        found = segments(capture)
        assert len(found) <= 3 * scale

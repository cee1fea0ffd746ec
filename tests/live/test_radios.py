"""Radios that roam, change their mode, start slowly, repeat themselves or freeze."""

import json
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf.simulate import Person, encode
from support import captures as made
from support.captures import MAC, OTHER_MAC
from support.following import follow, series
from support.network import first_problem
from support.streams import LABELS, Board, Running


def rows(start_s, end_s, mac=MAC, *, every=1, **options):
    """`(time, row)` at 100 a second, or at a part of that."""
    written = made.esp32(round(100 * (end_s - start_s)), start=round(1e6 * start_s), mac=mac, **options)
    return [(start_s + at / 100, row) for at, row in enumerate(written.frames)][::every]


def ht_rows(start_s, end_s):
    return rows(start_s, end_s, tones=made.USED[20], ht_fields=1)


def followed(*parts, **options):
    """The transmitter, the tones and the whole seconds of each series."""
    data = b"".join(row for _, row in sorted(row for part in parts for row in part))
    found = [
        [
            (each.info.transmitter, each.csi.shape[1], round(each.times[0]), round(each.times[-1]))
            for each in series(captures)
        ]
        for _, captures, _ in (follow(data, sizes, **options) for sizes in [(999,), (100_000, 7)])
    ]
    assert found[0] == found[1]
    return found[0]


def test_a_roam_is_followed_within_a_second_and_so_is_the_way_back():
    beacons = rows(4, 9, every=10)
    assert followed(rows(0, 4), rows(4, 9, OTHER_MAC), rows(9, 14)) == [
        (MAC, 52, 0, 4),
        (OTHER_MAC, 52, 5, 9),
        (MAC, 52, 10, 14),
    ]
    assert [each[0] for each in followed(rows(0, 4), beacons, rows(4, 9, OTHER_MAC))] == [MAC, OTHER_MAC]


def test_a_neighbours_beacons_do_not_take_over_while_the_sender_rests():
    assert followed(rows(0, 4), rows(0, 12, OTHER_MAC, every=10), rows(9, 12)) == [(MAC, 52, 0, 12)]


def test_the_preferred_transmitter_is_taken_when_it_comes_and_kept_beside_a_busier_one():
    found = followed(rows(0, 12, OTHER_MAC), rows(3, 12, every=5), preferred=MAC)
    assert found == [(OTHER_MAC, 52, 0, 4), (MAC, 52, 4, 12)]


def test_a_change_of_mode_gives_the_lltf_until_one_mode_is_steady_again():
    found = followed(ht_rows(0, 3), rows(3, 4), ht_rows(4, 40))
    assert found == [(MAC, 56, 0, 3), (MAC, 52, 3, 35), (MAC, 56, 35, 40)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_sender_that_is_not_followed_is_named_as_the_cause_of_the_silence(tmp_path):
    with (
        Board(tmp_path / "port").plug() as board,
        Running(board, "monitor", "--json", "--transmitter", MAC) as running,
    ):
        board.write(b"".join(row for _, row in rows(0, 3)))
        for _, row in rows(3, 6, OTHER_MAC):
            board.write(row)
            time.sleep(0.01)
        assert f"{MAC} is silent, and {OTHER_MAC} sends" in running.await_note(OTHER_MAC)


def test_a_real_roam_goes_on_to_the_end_and_says_so(cli, shared):
    done = cli("monitor", "--source", shared / "misread/stream_roams_to_another_access_point.csv", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert lines[-1]["time"] == 11.96 and "transmitter changed" in done.stderr
    assert (
        not any(line["moving"] for line in lines if line["time"] < 5)
        and sum(line["moving"] for line in lines) > 8
    )


@pytest.mark.parametrize("name", ["interference.npz", "repeated_frames.csv", "router_switches_antennas.csv"])
def test_the_faults_of_a_real_still_room_are_no_motion(shared, name):
    statuses = list(live.monitor(shared / f"misread/still_{name}"))
    assert len(statuses) > 10 and not any(status.moving for status in statuses)
    assert ("two channels" in (statuses[-1].problem or "")) == ("antennas" in name)


def test_motion_shows_through_repeats_and_a_second_channel(shared):
    walk = dorf.read(shared / "data/presence/c3/moving/01.npz")
    frames = np.arange(len(walk.times))
    other = walk.csi * (1 + 0.5 * np.exp(0.1j * walk.info.subcarriers[:, None]))
    for csi in (walk.csi[..., frames // 3 * 3], np.where(frames // 13 % 2, other, walk.csi)):
        assert np.mean([each.moving for each in live.monitor(replace(walk, csi=csi)) if each.time > 2]) > 0.9


def test_presence_works_from_nine_frames_a_second(shared):
    shares = {"still": [], "moving": []}
    for trial in dorf.load_dataset(shared / "data/presence"):
        (capture,) = trial.load()
        slow = capture.take(capture.times.searchsorted(np.arange(0, capture.times[-1], 1 / 9)))
        shares[trial.fields["label"]] += [each.moving for each in live.monitor(slow) if each.time > 2]
    assert np.mean(shares["still"]) < 0.15 and np.mean(shares["moving"]) > 0.6


def test_frozen_csi_is_a_problem_and_no_empty_room():
    capture = simulate.still(8, links=1).capture
    frozen = replace(capture, csi=capture.csi[..., np.minimum(np.arange(len(capture.times)), 200)])
    assert "frozen" in first_problem(frozen)


def test_a_slow_start_is_a_problem_that_passes(model_for):
    capture = simulate.stream(LABELS[:1], person=Person(), links=1, rest_s=9).capture
    is_kept = (capture.times > 7.5) | (np.arange(len(capture.times)) % 5 == 0)
    items = list(live.watch(model_for(links=1), capture.take(is_kept)))
    assert [item.label for item in items if isinstance(item, live.Event)] == LABELS[:1]
    problems = [item.problem for item in items if isinstance(item, live.Status)]
    assert "too slow" in next(filter(None, problems)) and not problems[-1]
    with pytest.raises(DorfError, match="too slow"):
        list(live.watch(model_for(links=1), capture.take(slice(None, None, 5))))


def test_a_radio_that_changes_under_a_model_is_a_problem_and_not_the_end(model_for):
    good, other = simulate.still(5).capture, simulate.still(12, links=1).capture
    data = encode.nexmon_pcap(good) + encode.nexmon_pcap(replace(other, times=other.times + 5))
    assert "antenna" in list(live.watch(model_for(), [data]))[-1].problem

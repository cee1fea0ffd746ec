"""`dorf monitor`: presence, the signal and the verdict on placement."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import live, simulate
from dorf.simulate import Faults, Person, encode


def verdict(capture):
    placement = live.Placement()
    for status in live.monitor(capture):
        placement.add(status)
    return placement.verdict


def test_it_prints_four_lines_a_second_of_a_file_and_a_verdict(cli, tmp_path):
    truth = simulate.stream(["circle"], person=Person(), links=1, rest_s=3)
    (tmp_path / "a.csv").write_bytes(b"".join(encode.esp32_lines(truth.capture)))
    done = cli("monitor", "--source", tmp_path / "a.csv", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == pytest.approx(4 * truth.capture.times[-1], rel=0.1)
    assert all(line["rate_hz"] == pytest.approx(100, abs=2) and line["rssi_dbm"] < 0 for line in lines)
    moving = [line["time"] for line in lines if line["moving"]]
    assert truth.spans[0].start < moving[0] < moving[-1] < truth.spans[0].end + 0.5
    assert "The placement is" in done.stderr
    assert "frames/s" in cli("monitor", "--source", tmp_path / "a.csv").stdout


def test_the_verdict_names_what_is_wrong():
    good = simulate.stream(["circle"] * 2, person=Person()).capture
    assert verdict(good).is_good
    assert verdict(simulate.still(5).capture).is_good is None
    frozen = replace(good, csi=good.csi[..., np.minimum(np.arange(len(good.times)), 200)])
    cases = {
        "too slow for hands": good.take(slice(None, None, 3)),
        "gaps": good.take(good.times % 2 < 1.4),
        "weak": simulate.still(5, faults=Faults(snr_db=5)).capture,
        "frozen": frozen,
        "faint": simulate.stream(["circle"] * 2, person=Person(), links=1, faults=Faults(snr_db=27)).capture,
    }
    for cause, capture in cases.items():
        is_good, text = verdict(capture)
        assert is_good is False and cause in text


def test_the_walk_to_the_spot_does_not_make_the_placement_good():
    def statuses(*levels_db):
        series = [level for each in levels_db for level in [0] * 12 + each] + [0] * 12
        return [live.Status(0.24 * at, 100, level, level > 0, snr_db=30) for at, level in enumerate(series)]

    walk, steps, faint, clear = [20] * 30 + [1] * 10, [20] * 8, [5] * 6, [12] * 6
    for motions, is_good in [
        ([walk, walk], None),
        ([steps], None),
        ([steps, faint], False),
        ([faint, clear, clear, clear], True),
    ]:
        placement = live.Placement()
        for status in statuses(*motions):
            placement.add(status)
        assert placement.verdict.is_good is is_good


def test_amplitudes_without_a_clock_need_their_rate(cli, tmp_path):
    truth = simulate.stream(["push-pull"], person=Person(), links=1, faults=Faults(snr_db=40))
    np.savetxt(tmp_path / "a.csv", np.abs(truth.capture.csi[0].T) * 1000, "%.3f", ",")
    assert "--rate" in cli("monitor", "--source", tmp_path / "a.csv", status=1).stderr
    moving = [status.time for status in live.monitor(tmp_path / "a.csv", rate_hz=100) if status.moving]
    assert truth.spans[0].start < moving[0] < moving[-1] < truth.spans[0].end + 0.5


def test_presence_on_real_chips_needs_no_still_start(shared):
    shares = {"still": [], "moving": []}
    for trial in dorf.load_dataset(shared / "data/presence"):
        shares[trial.fields["label"]] += [
            each.moving for each in live.monitor(trial.load()[0]) if each.time > 2
        ]
    assert np.mean(shares["still"]) <= 0.02 and np.mean(shares["moving"]) >= 0.99


def test_a_long_real_walk_never_becomes_the_still_room(shared):
    walk = dorf.read(shared / "data/presence/c3/moving/01.npz").take(slice(200, None))
    frames = np.pad(np.arange(len(walk.times)), (0, 9000), "reflect")
    endless = replace(walk.take(frames), times=np.arange(len(frames)) / 100)
    assert all(status.moving for status in live.monitor(endless))


def test_a_fan_becomes_part_of_the_room():
    def blade(times):
        return np.c_[3 + 0.1 * np.cos(9 * times), 2.5 + 0.1 * np.sin(9 * times), 1 + 0 * times]

    room = simulate.observe(
        simulate.Scene.office(), blade, duration_s=200, radio=simulate.Radio(rate_hz=50)
    ).capture
    statuses = list(live.monitor(room))
    assert all(each.moving for each in statuses if each.time < 170)
    assert not any(each.moving for each in statuses if each.time > 190)


def test_a_file_takes_the_options_of_the_readers(cli, tmp_path):
    capture = simulate.still(3).capture
    np.savez(tmp_path / "a.npz", first=capture.csi, second=capture.csi[..., :200])
    done = cli("monitor", "--source", tmp_path / "a.npz", "--rate", 100, "--variable", "second", "--json")
    assert json.loads(done.stdout.splitlines()[-1])["time"] == pytest.approx(2, abs=0.1)

"""`dorf record`."""

import random
import signal
import sys
from collections import Counter

import numpy as np
import pytest

import dorf
from dorf import DorfError, simulate
from dorf.live.feed import Feed
from dorf.live.receivers import Receivers
from dorf.live.record import Collection, Recorder
from dorf.live.sources import open_source
from dorf.simulate import Person, encode
from support.streams import Running, joined, packets
from support.terminal import Terminal

QUICK = ["--subject", "ana", "--labels", "a, b", "--seconds", 1, "--countdown", 0.2]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal or signals")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file()
    }


def recorder_of(source):
    return Recorder(Receivers([Feed(open_source(source))]))


def idle(left_s):
    return None


@pytest.mark.parametrize(
    ("format", "settings"), [("pcap", {}), ("esp32", {"links": 1}), ("intel5300", {"subcarriers": 30})]
)
def test_a_clip_is_the_raw_bytes_of_its_seconds(format, settings, tmp_path):
    timed = packets(simulate.still(6, **settings).capture, format)
    recorder = recorder_of(joined(timed))
    header = timed.pop(0)[1] if format == "pcap" else b""
    for start_s in (0.5, 3.0):
        recorder.wait(0.495, idle)
        clip = recorder.record(1.995, idle)
        assert clip.files == (header + joined(each for each in timed if start_s <= each[0] < start_s + 2),)
        assert (clip.fault, clip.warning) == (None, "no motion stands out in it")


@pytest.mark.parametrize(
    "name",
    [
        "atheros/be_flag_20mhz_3x2.dat",
        "atheros/le_20mhz_3x2.dat",
        "esp32/espradar_52tones.csv",
        "esp32/tool_legacy.csv",
        "feitcsi/vht80.csi",
        "intel5300/monitor_1khz.dat",
        "nexmon/ac86u_20mhz_3x1.pcapng",
        "nexmon/ac86u_ubilocate_40mhz_4x4.pcap",
        "picoscenes/ax200.csi",
    ],
)
def test_clips_of_real_streams_read_back_as_the_same_frames(shared, name, tmp_path):
    whole = dorf.read(shared / "captures" / name)
    recorder = recorder_of(shared / "captures" / name)
    recorder.wait(min(whole.times[-1] / 4, 0.3), idle)
    (tmp_path / "clip").write_bytes(recorder.record(whole.times[-1] / 2, idle).files[0])
    cut = dorf.read(tmp_path / "clip")
    assert (cut.info.format, cut.info.links) == (whole.info.format, whole.info.links)
    assert 0 < cut.times[-1] <= whole.times[-1] / 2
    steps, all_steps = (" ".join(f"{step:.0f}" for step in np.diff(c.times) * 1e6) for c in (cut, whole))
    assert steps in all_steps


def test_clips_are_judged():
    capture = simulate.gesture("push-pull", person=Person(), frames=400).capture

    def verdict(frames, seconds):
        recorder = recorder_of(encode.nexmon_pcap(capture.take(frames)))
        recorder.wait(0, idle)
        return recorder.record(seconds, idle)[1:]

    assert verdict(np.r_[:400], 3.8) == (None, None)
    assert verdict(np.r_[:400], 2.2) == (None, "the motion had not ended")
    assert verdict(np.r_[:100, 200:400], 3.8)[0] == "no frames came for 1.0 s"
    assert "sparse" in verdict(np.r_[:400:20], 3.5)[0]


def test_the_order_is_shuffled_round_by_round(tmp_path):
    collection, labels = Collection(tmp_path, "ana", list("abcd")), list("abcd")
    rounds = np.reshape(collection.plan(10, random.Random(0)), (10, 4)).tolist()
    assert all(sorted(one) == labels for one in rounds) and len(set(map(tuple, rounds))) > 5


def test_nothing_is_replaced_and_names_keep_their_first_spelling(tmp_path):
    (tmp_path / "Ana/Wave").mkdir(parents=True)
    before = {"Ana/Wave/001.pcap": b"old", "Ana/Wave/007.csv": b"older", "Ana/Wave/008.pcap": b""}
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    collection = Collection(tmp_path, "ana", ["wave", "push"])
    assert Counter(collection.plan(3, random.Random(0))) == {"wave": 1, "push": 3}
    collection.add("wave", [b"new"], ["nexmon"])
    assert contents(tmp_path) == before | {"Ana/Wave/009.pcap": b"new"}


@pytest.mark.parametrize(
    ("subject", "labels"),
    [
        ("../up", ["a"]),
        ("", ["a"]),
        ("ana", [".hidden"]),
        ("ana", ["a/b"]),
        ("ana", []),
        ("ana", ["up", "Up"]),
    ],
)
def test_names_that_cannot_be_folders_are_refused(tmp_path, subject, labels):
    with pytest.raises(DorfError, match=r"subject|label"):
        Collection(tmp_path, subject, labels)


def test_it_resumes_after_its_source_ends(cli, tmp_path):
    (tmp_path / "s.pcap").write_bytes(encode.nexmon_pcap(simulate.still(4.2).capture))
    command = ["record", tmp_path / "data", *QUICK, "--trials", 2, "--source", tmp_path / "s.pcap"]
    first = cli(*command, status=1)
    assert "Saved 3 of 4" in first.stderr and "has ended" in first.stderr and "100 frames/s" in first.stderr
    before = contents(tmp_path / "data")
    assert len(cli(*command).stdout.splitlines()) == 1
    assert contents(tmp_path / "data").items() > before.items()
    data = dorf.load_dataset(tmp_path / "data")
    assert Counter(data.labels.tolist()) == {"a": 2, "b": 2} and not data.skipped
    assert "already" in cli(*command).stderr


@posix
@pytest.mark.parametrize(("transport", "format"), [("udp", "udp"), ("serial", "esp32"), ("pipe", "pcap")])
def test_ctrl_c_in_a_recording_keeps_the_finished_ones(transport, format, tmp_path):
    with Running(transport, "record", tmp_path, *QUICK) as recorder:
        recorder.send(packets(simulate.still(3.2, links=1).capture, format), paced=transport == "udp")
        recorder.await_lines(2)
        status, notes = recorder.finish(signal.SIGINT)
    assert status == 130 and "Saved 2 of 20" in notes
    assert len(contents(tmp_path)) == 2
    assert all(0.8 < dorf.read(path).times[-1] <= 1 for path in recorder.lines)


@posix
def test_a_stall_spoils_only_the_recording_that_it_falls_in(tmp_path):
    lines = packets(simulate.still(4, links=1).capture, "esp32")
    with Running("serial", "record", tmp_path, *QUICK, "--trials", 1) as recorder:
        recorder.send(lines[:60])
        while "useless: no frames came" not in (note := recorder.note()):
            assert note
        recorder.send(lines[:270])
        assert recorder.finish()[0] == 0
    assert [len(dorf.read(path).times) for path in recorder.lines] == pytest.approx([100, 100], abs=1)


def test_a_source_too_sparse_for_sensing_stops_it(cli, tmp_path):
    (tmp_path / "s.pcap").write_bytes(encode.nexmon_pcap(simulate.still(30, rate_hz=5).capture))
    done = cli("record", tmp_path / "data", *QUICK, "--source", tmp_path / "s.pcap", status=1)
    assert "5 recordings in a row were useless" in done.stderr and not contents(tmp_path / "data")


@posix
def test_a_suspect_recording_can_be_redone_and_is_kept_aside(tmp_path):
    (tmp_path / "s.pcap").write_bytes(encode.nexmon_pcap(simulate.still(60, links=1).capture))
    options = ["--trials", 1, "--source", tmp_path / "s.pcap", "--speed", 2]
    with Terminal("record", tmp_path / "data", *QUICK, *options) as screen:
        for answer in ("", "n", "No"):
            screen.expect("GO: ")
            screen.expect("Redo it?")
            screen.type(answer + "\n")
        screen.expect("Saved 2 of 2")
        assert screen.wait() == 0
    assert len(contents(tmp_path / "data")) == 3 and len(dorf.load_dataset(tmp_path / "data")) == 2


@posix
def test_enter_redoes_a_good_recording(tmp_path):
    def hand(times):
        return np.c_[
            3 + 0 * times, 2.5 + 0.3 * np.sin(np.pi * np.clip(times % 5 - 3.5, 0, 1)) ** 2, 1 + 0 * times
        ]

    capture = simulate.observe(simulate.Scene.office(), hand, duration_s=14).capture
    (tmp_path / "s.pcap").write_bytes(encode.nexmon_pcap(capture))
    options = ["--subject", "ana", "--labels", "a", "--trials", 1, "--seconds", 2, "--speed", 2]
    with Terminal("record", tmp_path / "data", *options, "--source", tmp_path / "s.pcap") as screen:
        screen.expect("Enter redoes the last")
        screen.type("\n")
        screen.expect("Saved 1 of 1")
    assert sorted(contents(tmp_path / "data")) == ["ana/a/.redone/001.pcap", "ana/a/001.pcap"]


def test_background_is_one_stretch_in_pieces_as_long_as_the_trials(cli, tmp_path):
    lines = packets(simulate.still(8, links=1).capture, "esp32")
    (tmp_path / "s.csv").write_bytes(joined(lines))
    command = ["record", tmp_path / "data", *QUICK, "--trials", 1, "--source", tmp_path / "s.csv"]
    assert "--background 60" in cli(*command).stderr
    assert "Saved 3 of 3" in cli(*command, "--background", 3).stderr
    pieces = [data for name, data in sorted(contents(tmp_path / "data").items()) if "background" in name]
    assert len(pieces) == 3 and b"".join(pieces) in joined(lines)
    assert "already" in cli(*command, "--background", 3).stderr


def test_a_log_that_is_still_being_written_is_not_taken_for_gestures(tmp_path):
    (tmp_path / "s.pcap").write_bytes(data := encode.nexmon_pcap(simulate.still(3).capture))
    recorder = recorder_of(tmp_path / "s.pcap")
    recorder.wait(0, idle)
    (tmp_path / "s.pcap").write_bytes(data * 2)
    with pytest.raises(DorfError, match="tail -c"):
        recorder.record(1, idle)

"""`dorf record`."""

import csv
import random
import signal
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest

import dorf
from dorf import DorfError, simulate
from dorf.datasets.order import recording_order
from dorf.live import Hub
from dorf.live.record import Collection, Recorder, Sitting, sitting
from dorf.live.record.marks_file import add_rows
from dorf.simulate import Person, encode
from support.streams import Running, joined, packets
from support.terminal import Terminal

QUICK = ["--subject", "ana", "--labels", "a, b", "--seconds", 1, "--countdown", 0.2]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal or signals")


def contents(folder):
    """The files of trials."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file() and ".sittings" not in path.parts and path.name != "marks.csv"
    }


def marks(folder):
    """The rows of its manifest, which must give the same trials as the folder, frame for frame."""
    cut, files = dorf.load_dataset(folder / "marks.csv"), dorf.load_dataset(folder)
    assert not cut.skipped and not files.skipped and not list(folder.rglob("*.part"))
    for ours, theirs in zip(cut[recording_order(cut)], files, strict=True):
        assert ours.fields.items() > theirs.fields.items()
        for one, other in zip(ours.load(), theirs.load(), strict=True):
            assert np.array_equal(one.csi, other.csi) and one.times == pytest.approx(other.times)
    return list(csv.DictReader((folder / "marks.csv").read_text().splitlines()))


def recorder_of(source):
    return Recorder(Hub(source))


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
        ("ana", ["wave", "Unknown"]),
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
    assert [row["path"][-8:] for row in marks(tmp_path / "data")] == ["001.pcap"] * 3 + ["002.pcap"]


@posix
@pytest.mark.parametrize(("transport", "format"), [("udp", "udp"), ("serial", "esp32"), ("pipe", "pcap")])
def test_ctrl_c_in_a_recording_keeps_the_finished_ones(transport, format, tmp_path):
    with Running(transport, "record", tmp_path, *QUICK) as recorder:
        recorder.send(packets(simulate.still(3.2, links=1).capture, format), paced=transport == "udp")
        recorder.await_lines(2)
        status, notes = recorder.finish(signal.SIGINT)
    assert status == 130 and "Saved 2 of 20" in notes
    assert len(contents(tmp_path)) == 2 and all(row["start"] for row in marks(tmp_path))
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
    assert [row["label"] == "ignore" for row in marks(tmp_path)] == [True, False, False]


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
    redone, kept = marks(tmp_path / "data")
    assert (redone["label"], redone["start"], redone["end"]) == ("ignore", "0", kept["start"])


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


@pytest.mark.parametrize("receivers", [1, 2])
def test_the_sitting_is_kept_with_the_time_between_its_trials(cli, tmp_path, receivers):
    streams = [encode.nexmon_pcap(simulate.still(8, seed=seed).capture) for seed in range(receivers)]
    sources = []
    for number, data in enumerate(streams):
        (tmp_path / f"{number}.pcap").write_bytes(data)
        sources += ["--source", tmp_path / f"{number}.pcap"]
    cli("record", tmp_path / "data", *QUICK, "--trials", 2, "--background", 2, *sources)
    rows = marks(tmp_path / "data")
    starts = [float(row["start"]) for row in rows[::receivers]]
    assert starts == pytest.approx([0.2, 1.4, 2.6, 3.8, 5, 6], abs=0.05)
    for row, data in zip(rows, streams, strict=False):
        assert data.startswith((tmp_path / "data" / row["path"]).read_bytes())


def test_a_gap_or_great_length_starts_another_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sitting, "_LONGEST_S", 3)
    capture = simulate.still(12).capture.take(np.r_[:190, 290:1200])
    collection = Collection(tmp_path, "ana", ["a"])
    kept = Sitting(collection)
    recorder = Recorder(Hub(encode.nexmon_pcap(capture)), sitting=kept)
    for _ in range(7):
        recorder.wait(0.3, idle)
        if not (clip := recorder.record(1, idle)).fault:
            kept.keep(collection.add("a", clip.files, ["nexmon"]))
    add_rows(tmp_path, kept.close())
    rows = [(row["path"][-6], row["label"]) for row in marks(tmp_path)]
    assert rows[:4] == [("1", "a"), ("1", "ignore"), ("2", "ignore"), ("2", "a")] and rows[-1] == ("3", "a")


def test_earlier_trials_are_listed_and_the_users_own_manifest_is_left_alone(cli, tmp_path):
    (tmp_path / "s.pcap").write_bytes(data := encode.nexmon_pcap(simulate.still(4).capture))
    Collection(tmp_path / "data", "ana", ["a"]).add("a", [data], ["nexmon"])
    command = ["record", tmp_path / "data", *QUICK, "--source", tmp_path / "s.pcap"]
    cli(*command, "--trials", 1)
    assert [(row["label"], bool(row["start"])) for row in marks(tmp_path / "data")] == [("b", 1), ("a", 0)]
    (tmp_path / "data/marks.csv").write_text("mine")
    assert ".sittings" in cli(*command, "--trials", 2).stderr
    assert (tmp_path / "data/marks.csv").read_text() == "mine"
    assert len(dorf.load_dataset(tmp_path / "data/.sittings/marks.csv")) == 4


def test_background_alone_goes_on_through_gaps_in_pieces_of_a_minute_at_most(cli, tmp_path):
    capture = simulate.still(200, links=1, rate_hz=50).capture
    breaks = (capture.times > 70) & (capture.times < 90) & (capture.times % 2 < 1)
    (tmp_path / "s.pcap").write_bytes(encode.nexmon_pcap(capture.take(~breaks)))
    command = ["record", tmp_path / "data", "--source", tmp_path / "s.pcap"]
    assert "--background 3600" in cli(*command, status=1).stderr
    assert "--subject" in cli(*command, "--labels", "a", status=1).stderr
    (tmp_path / "data/ana/wave").mkdir(parents=True)
    done = cli(*command, "--background", 150)
    lengths = [dorf.read(path).times[-1] for path in done.stdout.splitlines()]
    assert lengths == pytest.approx([50, 17, 41.5, 41.5], abs=0.1) and "keep breaking off" in done.stderr
    assert {(row["subject"], row["label"]) for row in marks(tmp_path / "data")} == {("ana", "background")}
    more = cli(*command, "--background", 3600, status=1)
    assert "has ended" in more.stderr
    assert sum(dorf.read(path).times[-1] for path in more.stdout.splitlines()) == pytest.approx(178, abs=0.3)


@posix
def test_background_alone_waits_for_a_radio_that_falls_silent(tmp_path):
    lines = packets(simulate.still(4, links=1).capture, "esp32")
    with Running("serial", "record", tmp_path, "--background", 6, "--countdown", 0) as recorder:
        recorder.send(lines[:300])
        recorder.await_lines(1)
        recorder.send(lines)
        assert recorder.finish()[0] == 0
    assert [len(dorf.read(path).times) for path in recorder.lines] == pytest.approx([300, 300], abs=3)
    assert len(marks(tmp_path)) == 2 and (tmp_path / "home").is_dir()


def test_listening_takes_no_more_memory_as_it_goes_on():
    lines = packets(simulate.still(120, links=1).capture, "esp32")
    recorder, held = recorder_of(joined(lines[at : at + 20]) for at in range(0, len(lines), 20)), []
    recorder.wait(0, idle)
    tracemalloc.start()
    for _ in range(11):
        assert recorder.listen(10, idle)[0].fault is None
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[1] < len(joined(lines[:500]))


@pytest.mark.parametrize(
    "name", ["esp32/tool_legacy.csv", "intel5300/monitor_1khz.dat", "picoscenes/ax200.csi"]
)
def test_marks_in_real_streams_give_the_frames_of_the_trials(shared, name, tmp_path):
    length_s = dorf.read(shared / "captures" / name).times[-1]
    collection = Collection(tmp_path, "ana", ["a"])
    kept = Sitting(collection)
    recorder = Recorder(Hub(shared / "captures" / name), sitting=kept)
    for _ in range(2):
        recorder.wait(min(length_s / 8, 0.3), idle)
        kept.keep(collection.add("a", recorder.record(length_s / 4, idle).files, [None]))
    add_rows(tmp_path, kept.close())
    assert all(row["start"] for row in marks(tmp_path))

"""Outputs that join and leave, and programs that share a source."""

import os
import signal
import socket
import sys
import time
from contextlib import closing

import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf.live.record import Recorder
from dorf.simulate import Person
from support import network
from support.streams import LABELS, Board, Running, joined, packets

posix = pytest.mark.skipif(sys.platform == "win32", reason="sources are shared through a Unix socket")


class Diary(live.Output):
    def __init__(self):
        self.items, self.has_left = [], False

    def send(self, item):
        self.items.append(item)

    def leave(self):
        self.has_left = True

    @property
    def labels(self):
        return [item.label for item in self.items if isinstance(item, live.Event)]


@pytest.fixture(scope="module")
def truth():
    return simulate.stream(LABELS, person=Person(), links=1, rest_s=1.5)


def test_outputs_get_what_happens_between_their_joining_and_leaving(model_for, truth):
    early, late, lines = Diary(), Diary(), [line for _, line in packets(truth.capture, "esp32")]
    with live.Hub(lines) as hub:
        hub.join(live.Recognition(model_for(links=1)))
        hub.join(early)
        for item in hub:
            if isinstance(item, live.Event) and not early.has_left:
                hub.leave(early)
                hub.join(late)
        assert not late.has_left
    assert (early.labels, late.labels) == (LABELS[:1], LABELS[1:]) and late.has_left


def test_a_recorder_keeps_recognition_going(model_for, truth, tmp_path):
    diary, lines = Diary(), [line for _, line in packets(truth.capture, "esp32")]
    with live.Hub(lines) as hub:
        hub.join(live.Recognition(model_for(links=1)))
        hub.join(diary)
        recorder = Recorder(hub)
        recorder.wait(1, lambda _: None)
        clip = recorder.record(truth.spans[0].end + 1, lambda _: None)
    assert diary.labels == LABELS[:1] and not clip.fault and clip.files[0] in b"".join(lines)


@posix
def test_record_works_on_the_serial_port_that_live_has_open(model_for, truth, tmp_path):
    options = ["--subject", "ana", "--labels", "a", "--trials", 1, "--seconds", 2, "--countdown", 0.2]
    with (
        Board(tmp_path / "port").plug() as board,
        Running(board, "live", model_for(links=1), "--json") as running,
    ):
        with Running(board, "record", tmp_path / "data", *options) as recorder:
            time.sleep(0.5)
            board.write(joined(packets(truth.capture, "esp32")))
            assert recorder.finish()[0] == 0
        running.await_lines(2)
        running.finish(signal.SIGINT)
    assert [event["label"] for event in running.events] == LABELS
    assert len(dorf.read(tmp_path / "data/ana/a/001.csv").times) == 200


@posix
def test_a_program_takes_over_the_port_when_the_first_is_killed():
    frames = network.ruview(256).frames
    with (
        Running("udp", "monitor") as first,
        closing(live.monitor(f"udp://127.0.0.1:{first.port}")) as statuses,
        network.Repeating(lambda at: network.send(first.port, [frames[at % 256]], step_s=0)),
    ):
        killed_s = next(status.time for status in statuses if status.rate_hz)
        first.process.kill()
        assert next(status for status in statuses if status.time > killed_s + 3).rate_hz > 50


@posix
def test_nothing_is_shared_through_a_folder_that_others_can_enter(tmp_path, monkeypatch):
    (tmp_path / f"dorf-{os.getuid()}").mkdir()
    (tmp_path / f"dorf-{os.getuid()}").chmod(0o755)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with live.open_source("udp://127.0.0.1:0") as first, pytest.raises(DorfError, match="cannot listen"):
        live.open_source(first.name)
    assert not list(tmp_path.glob("*/*"))


def test_a_port_that_another_kind_of_program_holds_is_an_error():
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        with pytest.raises(DorfError, match="cannot listen"):
            live.open_source(f"udp://127.0.0.1:{other.getsockname()[1]}")

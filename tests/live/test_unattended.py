"""Running with nobody there: absent sources, falling behind and old logs."""

import errno
import socket
import sys
import time
import tracemalloc
from datetime import datetime
from functools import partial
from itertools import islice

import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf.live.sources import udp
from dorf.simulate import Person
from support.day import live_through
from support.streams import LABELS, Board, Running, joined, packets

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal or signals")


def test_a_short_day_of_troubles_gives_each_gesture_once(model_for, broker, tmp_path):
    with Board(tmp_path / "port") as board:
        day = live_through(model_for(links=1), board, broker, rounds=4)
    assert [line["label"] for line in day.lines] == LABELS * 4 and day.in_outage == 2
    clocks = [line["clock"] for line in day.lines]
    assert [event["clock"] for event in day.delivered] == clocks[:4] + clocks[6:]
    assert abs(datetime.fromisoformat(clocks[-1]).timestamp() - time.time()) < 30


def test_memory_stays_flat(model_for):
    log = joined(packets(simulate.stream(LABELS, person=Person(), links=1, rest_s=5).capture, "esp32"))
    sizes = []

    def pieces():
        for _ in range(12):
            yield from (log[at : at + 20_000] for at in range(0, len(log), 20_000))
            sizes.append(tracemalloc.get_traced_memory()[0])

    model = dorf.Recognizer.load(model_for(links=1))
    tracemalloc.start()
    try:
        assert sum(1 for _ in live.recognize(model, pieces())) == 24
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[3] < 200_000


def test_a_gesture_that_dorf_reaches_too_late_is_dropped(model_for, tmp_path, monkeypatch):
    monkeypatch.setattr("dorf.live.recognition.STALE_S", 0.5)
    log = joined(packets(simulate.stream(LABELS[:1], person=Person(), links=1).capture, "esp32"))
    with Board(tmp_path / "port").plug() as board, live.open_source(board.source) as source:
        board.write(log)
        time.sleep(0.6)
        for item in live.watch(model_for(links=1), source):
            assert isinstance(item, live.Status)
            if item.problem:
                break
    assert "was dropped" in item.problem


def test_the_serial_lines_that_reset_a_board_are_cleared_in_a_safe_order(tmp_path, monkeypatch):
    import serial

    changes = []
    monkeypatch.setattr(serial.Serial, "_update_rts_state", lambda port: changes.append(("rts", port.rts)))
    monkeypatch.setattr(serial.Serial, "_update_dtr_state", lambda port: changes.append(("dtr", port.dtr)))
    with Board(tmp_path / "port").plug() as board, live.open_source(board.source):
        assert changes == [("rts", False), ("dtr", False)]


def test_dtr_can_be_raised(tmp_path, monkeypatch):
    import serial

    levels = []
    monkeypatch.setattr(serial.Serial, "_update_dtr_state", lambda port: levels.append(port.dtr))
    with Board(tmp_path / "port").plug() as board, live.open_source(f"{board.source}?dtr=1"):
        assert levels == [True]


def test_a_board_that_vanishes_while_its_port_is_set_up_is_waited_for(tmp_path, monkeypatch):
    import termios

    def vanish(*_):
        raise termios.error(errno.EIO, "Input/output error")

    monkeypatch.setattr(termios, "tcflush", vanish)
    with Board(tmp_path / "port").plug() as board:
        assert "not plugged in" in next(live.monitor(board.source)).problem


def test_an_address_that_is_not_up_yet_is_waited_for_and_silence_gets_a_hint(monkeypatch):
    real, refusals = udp.Receiver, [OSError(errno.EADDRNOTAVAIL, "not yet")] * 5

    def receiver(*address):
        if refusals:
            raise refusals.pop()
        return real(*address)

    monkeypatch.setattr(udp, "Receiver", receiver)
    monkeypatch.setattr("dorf.live.inlet._EXPLAIN_AFTER_S", 0)
    problems = [status.problem for status in islice(live.monitor("udp://127.0.0.1:0"), 4)]
    assert "no interface" in problems[0] and "ip addr add" in problems[-1]


def test_packets_that_find_the_backlog_full_are_counted(monkeypatch):
    monkeypatch.setattr(udp, "Receiver", partial(udp.Receiver, backlog_bytes=1))
    with live.open_source("udp://127.0.0.1:0") as source, socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _, payload in packets(simulate.still(0.25, links=1).capture, "udp"):
            sender.sendto(payload, ("127.0.0.1", source.port))
        time.sleep(0.2)
        assert next(live.monitor(source)).problem.startswith("25 packets")


def test_record_passes_over_the_old_part_of_a_followed_log(tmp_path):
    lines = packets(simulate.still(36, links=1, rate_hz=50).capture, "esp32")
    options = ["--subject", "ana", "--labels", "a", "--trials", 1, "--seconds", 1, "--countdown", 0.2]
    with Running("pipe", "record", tmp_path, *options) as recorder:
        recorder.send(lines[:1500])
        with pytest.raises(BrokenPipeError):
            recorder.send([(at - 30, line) for at, line in lines[1500:]], paced=True)
        assert recorder.finish()[0] == 0
    (path,) = tmp_path.glob("[!.]*/*/*.csv")
    (marked,) = dorf.load_dataset(tmp_path / "marks.csv")
    assert marked.load()[0].csi.tolist() == dorf.read(path).csi.tolist()
    assert len(dorf.read(path).times) > 40 and path.read_bytes() in joined(lines[1500:])


def test_a_stream_of_another_radio_fails_before_anyone_moves(model_for):
    with pytest.raises(DorfError, match="antenna"):
        next(live.recognize(model_for(), simulate.still(5, links=1).capture))


def test_a_model_without_a_clock_is_refused_at_once():
    data = simulate.dataset(2, LABELS, 2, frames=200, links=1)
    model = dorf.Recognizer().fit([trial.load()[0].csi for trial in data], data.labels)
    with pytest.raises(DorfError, match="train again with --rate"):
        next(live.recognize(model, simulate.still(1, links=1).capture))

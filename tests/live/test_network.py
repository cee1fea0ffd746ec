"""Boards that send over UDP, TCP and HTTP, played by stand-ins on loopback."""

import random
import signal
import socket
import sys
import threading
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import dorf
from dorf import DorfError, live
from dorf.live.boards import Boards
from dorf.live.sources import udp
from dorf.live.sources.base import Packets, Sender
from support import captures as made
from support import network
from support.network import EspectreBoard, Repeating, collect, first_problem, send
from support.streams import Running

several_addresses = pytest.mark.skipif(sys.platform != "linux", reason="needs more of 127.0.0.0/8")


@pytest.fixture
def port():
    with live.open_source("udp://127.0.0.1:0") as source:
        yield source


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("dorf.live.boards._GATHER_S", 0.3)
    monkeypatch.setattr("dorf.live.inlet._EXPLAIN_AFTER_S", 0.5)


def ruview_boards(port, *nodes, address="127.0.0.1"):
    """They send 100 frames a second, for as long as the block lasts."""
    boards = [network.ruview(256, node).frames for node in nodes]
    return Repeating(
        lambda at: send(port, [frames[at % 256] for frames in boards], step_s=0, address=address)
    )


@pytest.mark.parametrize("name", network.DATAGRAMS)
def test_each_format_on_a_port_gives_the_values_of_its_file(name, port):
    written = network.DATAGRAMS[name](30)
    send(port.port, written.frames)
    written.check(*collect(port, 30))


def test_two_boards_on_one_port_are_two_receivers_in_the_order_of_their_numbers(port):
    boards = network.ruview(30, node=7), network.ruview(30, node=3)
    send(
        port.port, [frame for pair in zip(boards[0].frames, boards[1].frames, strict=True) for frame in pair]
    )
    three, seven = collect(port, 30, 30)
    boards[0].check(seven)
    boards[1].check(three)


@several_addresses
def test_boards_without_numbers_differ_by_address_and_one_can_be_chosen():
    boards = {
        "127.0.0.10": network.micro_espectre(30, 7),
        "127.0.0.9": made.esp32(30, "tool", tones=made.LEGACY[::-1]),
    }
    with (
        live.open_source("udp://127.0.0.1:0") as both,
        live.open_source(f"{both.name}?board=127.0.0.10") as one,
    ):
        time.sleep(0.3)
        for at in range(30):
            for address, written in boards.items():
                send(both.port, [written.frames[at]], address=address)
        boards["127.0.0.10"].check(*collect(one, 30))
        boards["127.0.0.10"].check(collect(both, 30, 30)[1])


def test_a_model_of_one_board_does_not_guess_between_two(model_for, port):
    with ruview_boards(port.port, 1, 2), pytest.raises(DorfError, match=r"2 boards send.*\?board=1'"):
        next(live.recognize(model_for(links=1), port))


def test_a_board_that_is_not_heard_names_those_that_are():
    with live.open_source("udp://127.0.0.1:0?board=5") as source, ruview_boards(source.port, 2):
        assert "2 at 127.0.0.1" in first_problem(source)


@several_addresses
def test_a_board_with_a_new_address_is_followed_and_a_bystander_is_not(port):
    with live.Hub(port) as hub:
        (inlet,) = hub.receivers.inlets

        def run_until(condition):
            deadline = time.monotonic() + 20
            while not condition():
                assert hub.step() and time.monotonic() < deadline

        with ruview_boards(port.port, 1, address="127.0.0.2"):
            run_until(lambda: inlet.feeds[0].frames)
            with ruview_boards(port.port, 1, address="127.0.0.3"):
                run_until(lambda: inlet.boards.passed_over)
        with ruview_boards(port.port, 1, address="127.0.0.3"):
            run_until(lambda: inlet.feeds[0].silent_s > 2)
            assert "127.0.0.3" in inlet.problem
        with ruview_boards(port.port, 1, address="127.0.0.4"):
            run_until(lambda: not inlet.problem)
        assert [board.address for board in inlet.boards.senders] == ["127.0.0.4"]


@several_addresses
def test_a_board_that_changes_its_address_without_a_pause_is_followed(port):
    written = network.ruview(160)
    send(port.port, written.frames[:80], step_s=0.01, address="127.0.0.2")
    send(port.port, written.frames[80:], step_s=0.01, address="127.0.0.3")
    written.check(*collect(port, 160))


def places_after(*stretches):
    """The addresses of two receivers, after each group of boards has sent for two seconds."""
    boards, frames = Boards("the port", 2, may_grow=False), network.micro_espectre(10, 7).frames
    for step in range(20 * len(stretches)):
        datagrams = [(step / 10 + at / 100, frame) for at, frame in enumerate(frames)]
        for host in stretches[step // 20]:
            list(boards.sort(Packets(datagrams, step / 10, Sender(f"10.0.0.{host}"))))
        list(boards.sort(Packets(b"", step / 10)))
    return [int(board.address.rpartition(".")[2]) for board in boards.senders]


def test_a_new_address_gets_a_place_only_once_that_is_clear_and_gives_it_back():
    assert places_after([1, 2], [], [8, 9]) == [1, 2]
    assert places_after([1, 2], [], [9], [9, 1], [9, 1]) == [1, 9]
    assert places_after([1, 2], [2, 9], [1, 2, 9], [2, 9]) == [1, 2]


def test_a_few_stray_frames_are_no_board(port):
    written = network.ruview(30)
    send(port.port, [*network.ruview(3, node=9).frames, *written.frames])
    written.check(*collect(port, 30))


def test_a_late_board_that_is_passed_over_is_named(model_for, port):
    with ruview_boards(port.port, 2), closing(live.watch(model_for(links=1), port)) as items:
        statuses = (item for item in items if isinstance(item, live.Status))
        assert not next(status for status in statuses if status.rate_hz).problem
        with ruview_boards(port.port, 1):
            problem = next(status.problem for status in statuses if status.problem)
    assert "uses 2 at 127.0.0.1 and passes over 1 at 127.0.0.1" in problem


def test_a_pcap_of_two_boards_says_that_one_is_used(shared):
    assert "several boards" in first_problem(shared / "network/ruview_two_boards.pcap")


def test_monitor_takes_up_a_board_that_comes_later_and_names_it_when_it_stops(port):
    with ruview_boards(port.port, 1), closing(live.monitor(port)) as statuses:
        next(status for status in statuses if status.rate_hz)
        with ruview_boards(port.port, 2):
            started_s = next(statuses).time
            assert next(status for status in statuses if status.time > started_s + 2.5).rate_hz > 50
        assert "board 2 at 127.0.0.1" in next(status.problem for status in statuses if status.problem)
        assert [next(statuses) for _ in range(12)][-1].rate_hz > 50


def test_junk_on_the_port_takes_no_room_and_no_frame(monkeypatch):
    monkeypatch.setattr(udp, "Receiver", partial(udp.Receiver, backlog_bytes=50_000))
    written, rng = network.ruview(40), random.Random(0)
    marks = [b"", b"\x11\x11", b"SC", b"\x01\x00\x11\xc5", b"\x15\x03\x15\x20", b"CSI_DATA,"]
    with live.open_source("udp://127.0.0.1:0") as source:
        for frame in written.frames:
            junk = [mark + rng.randbytes(60_000 if len(mark) < 9 else 99) for mark in marks]
            send(source.port, [*junk, b"", frame], step_s=0.001)
        written.check(*collect(source, 40))
        assert not source.dropped


def test_junk_alone_is_named(port):
    send(port.port, [b"hello"])
    assert "no usable CSI yet" in first_problem(port)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_board_that_listens_on_tcp_is_connected_to_again():
    written = made.esp32(60)

    def serve():
        for data in (written.header + b"".join(written.frames[:30]), b"".join(written.frames[30:])):
            with server.accept()[0] as connection:
                connection.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        written.check(*collect(f"tcp://127.0.0.1:{server.getsockname()[1]}", 60))
        source = live.open_source(f"tcp://127.0.0.1:{server.getsockname()[1]}")
    assert first_problem(source, "nothing listens")


def test_a_board_that_connects_by_tcp_is_read_whoever_else_connects():
    written = made.esp32(60)
    with live.open_source(f"tcp://127.0.0.1:{free_port()}") as source:
        connect = partial(socket.create_connection, ("127.0.0.1", source.port))
        with connect() as board, connect() as stranger:
            board.sendall(written.data[:5000])
            time.sleep(0.2)
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
            time.sleep(0.2)
            board.sendall(written.data[5000:])
            written.check(*collect(source, 60))


def test_the_header_of_a_table_is_kept_until_its_rows_come():
    amplitudes = np.abs(made.channel([0], made.LEGACY, 60)[0]).T.round(2)
    header = "time_s," + ",".join(f"amp_db_{tone}" for tone in range(52)) + "\n"
    rows = "".join(f"{at / 100}," + ",".join(map(str, row)) + "\n" for at, row in enumerate(amplitudes))
    with (
        live.open_source("tcp://127.0.0.1:0") as source,
        socket.create_connection(("127.0.0.1", source.port)) as board,
    ):
        board.sendall(header.encode())
        threading.Timer(1, board.sendall, [rows.encode()]).start()
        (capture,) = collect(source, 60)
    assert np.allclose(capture.csi[0].T, 10 ** (amplitudes / 20), rtol=1e-3)


@pytest.mark.skipif(sys.platform == "win32", reason="sources are shared through a Unix socket")
def test_a_board_that_listens_on_tcp_is_shared_and_taken_over():
    written = made.esp32(60)
    with socket.create_server(("127.0.0.1", 0)) as server:
        name = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with live.open_source(name) as first, live.open_source(name) as second:
            with server.accept()[0] as connection:
                time.sleep(0.3)
                connection.sendall(b"".join(written.frames[:30]))
                written.check(*collect(first, 30), slice(30))
            with server.accept()[0] as connection:
                connection.sendall(b"".join(written.frames[30:]))
                written.check(*collect(second, 60))


def test_espectre_is_waited_for_while_busy_and_asked_again_after_a_cut():
    written = network.espectre(60)
    with EspectreBoard([409, written.frames[:30], 500, written.frames[30:]]) as board:
        written.check(*collect(board.source, 60))
        assert "another client" in first_problem(board.source, "409")
        assert set(board.requests) == {("/espectre/v1/csi", None)}


def test_a_build_of_espectre_for_local_clients_is_read():
    written = network.espectre(30)
    with EspectreBoard([written.frames], origins=["http://localhost"]) as board:
        written.check(*collect(board.source, 30))


def test_dorf_does_not_pose_as_a_website_of_espectre(cli):
    with EspectreBoard([network.espectre(30).frames], origins=["https://espectre.dev"]) as board:
        assert (
            "CONFIG_ESPECTRE_DIRECT_DEV_ORIGINS_ENABLED"
            in cli("monitor", "--source", board.source, status=1).stderr
        )
    assert [origin for _, origin in board.requests] == [None, "http://localhost"]


RECORD = ["--subject", "ana", "--labels", "a", "--trials", 1, "--seconds", 1, "--countdown", 0.2]


def test_record_saves_a_pcap_for_each_board_that_reads_as_one_trial(tmp_path):
    with Running("udp", "record", tmp_path, *RECORD) as recorder, ruview_boards(recorder.port, 2, 1):
        assert recorder.finish()[0] == 0
    assert sorted(path.name for path in tmp_path.glob("ana/a/*")) == ["001.rx1.pcap", "001.rx2.pcap"]
    for data in (dorf.load_dataset(tmp_path), dorf.load_dataset(tmp_path / "marks.csv")):
        for node, capture in enumerate(data[0].load(), 1):
            written = network.ruview(256, node)
            (first,) = np.flatnonzero((written.csi == capture.csi[..., :1]).all((0, 1)))
            written.check(capture, (first + np.arange(len(capture.times))) % 256)
            assert capture.times[-1] == pytest.approx(1, abs=0.2)


def test_record_waits_for_all_the_boards_of_the_earlier_recordings(tmp_path):
    (tmp_path / "ana/b").mkdir(parents=True)
    for name in ("001.rx1.pcap", "001.rx2.pcap"):
        (tmp_path / "ana/b" / name).write_bytes(b"earlier")
    with Running("udp", "record", tmp_path, *RECORD) as recorder, ruview_boards(recorder.port, 2):
        recorder.await_note("2 boards must send")
        with ruview_boards(recorder.port, 1):
            assert recorder.finish()[0] == 0
    assert len(list(tmp_path.glob("ana/a/*"))) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_keeps_the_background_so_far(tmp_path):
    options = ["--background", 600, "--countdown", 0]
    with Running("udp", "record", tmp_path, *options) as recorder, ruview_boards(recorder.port, 1):
        time.sleep(4)
        recorder.finish(signal.SIGINT)
    assert dorf.read(tmp_path / "home/background/001.pcap").times[-1] > 2


def test_record_saves_what_espectre_sent(cli, tmp_path):
    written = network.espectre(300)
    with EspectreBoard([written.frames]) as board:
        cli("record", tmp_path, *RECORD, "--source", board.source)
    written.check(dorf.read(tmp_path / "ana/a/001.espr"), slice(20, 120))
    written.check(dorf.load_dataset(tmp_path)[0].load()[0], slice(20, 120))

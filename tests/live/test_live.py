"""`dorf live` and its iterator, over every kind of source."""

import io
import json
import os
import random
import re
import signal
import socket
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf.simulate import Person, encode
from support import network
from support.streams import LABELS, Running, joined, packets
from support.terminal import Terminal

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal or signals")


@pytest.fixture(scope="module")
def model(model_for):
    return model_for()


def performance(**settings):
    return simulate.stream(LABELS, person=Person(), rest_s=1.5, **settings)


@pytest.fixture(scope="module")
def truth():
    return performance()


def assert_heard(events, truth, atol=0.4):
    assert [max(event["probabilities"], key=event["probabilities"].get) for event in events] == LABELS
    found = [(event["start"], event["end"]) for event in events]
    np.testing.assert_allclose(found, [span[1:] for span in truth.spans], atol=atol)


def heard(model, source, **options):
    return [event.to_dict() for event in live.recognize(model, source, **options)]


def test_python_takes_captures_files_streams_and_bytes(model, truth, tmp_path):
    data = encode.nexmon_pcap(truth.capture)
    (tmp_path / "a.pcap").write_bytes(data)
    np.savez(tmp_path / "a.npz", csi=truth.capture.csi, times=truth.capture.times)
    from_file = heard(model, tmp_path / "a.pcap")
    assert_heard(from_file, truth)
    assert [event["label"] for event in from_file] == LABELS
    assert heard(model, io.BytesIO(data)) == from_file
    assert heard(model, (data[at : at + 999] for at in range(0, len(data), 999))) == from_file
    assert_heard(heard(dorf.Recognizer.load(model), truth.capture), truth)
    assert_heard(heard(model, str(tmp_path / "a.npz")), truth)


@pytest.fixture(scope="module")
def any_radio(model):
    """A model that does not check its input, as those of dorf 0.1."""
    unchecked = dorf.Recognizer.load(model)
    unchecked.input_ = None
    return unchecked


def test_unknown_motion_is_reported_while_the_stream_goes_on(model):
    unseen = simulate.stream(["circle", "circle"], person=Person())
    pieces = (data for _, data in packets(unseen.capture, "pcap"))
    event = next(live.recognize(model, pieces))
    assert (event.label, event.confidence) == ("unknown", 0) and "unlike" in event.reason
    assert next(pieces, None)


def test_a_gesture_that_the_model_never_saw_is_unknown(model):
    unseen = simulate.stream(["circle", "circle"], person=Person())
    assert [event["label"] for event in heard(model, unseen.capture)] == ["unknown"] * 2


def test_endless_motion_is_unknown(model, truth):
    events = heard(model, truth.capture, longest_s=0.5)
    assert [(event["label"], event["reason"]) for event in events] == [
        ("unknown", "too long for a gesture")
    ] * 2


@posix
def test_udp_with_lost_reordered_and_foreign_packets(model, truth):
    rng = random.Random(0)
    neighbour = encode.nexmon_datagrams(
        simulate.still(8, rate_hz=10).capture, transmitter="02:00:00:00:00:99"
    )
    timed = [(at + rng.uniform(0, 0.002), data) for at, data in packets(truth.capture, "udp")]
    timed = [packet for packet in timed if rng.random() > 0.02]
    timed += [*neighbour, *((rng.uniform(0, 8), rng.randbytes(rng.randrange(5000))) for _ in range(100))]
    with Running("udp", "live", model, "--json") as dorf_live:
        dorf_live.send(sorted(timed), paced=True)
        dorf_live.await_lines(2)
        assert "no frames from udp://127.0.0.1" in dorf_live.note()
        assert dorf_live.finish(signal.SIGINT) == (130, "Stopped by Ctrl-C.\n")
    assert_heard(dorf_live.events, truth, atol=0.6)


@posix
def test_serial_with_garbage_a_restart_and_a_pulled_plug(model_for):
    model = model_for(links=1)
    truth, rng = performance(links=1), random.Random(0)
    lines = [
        (at, rng.randbytes(200) + line[: rng.randrange(400)] if rng.random() < 0.03 else line)
        for at, line in packets(truth.capture, "esp32")
    ]
    boot = [(0, b"\xff\x00ets Jul 29 2019 12:21:46\r\nrst:0x1 (POWERON_RESET)\r\n")]
    with Running("serial", "live", model, "--json", "--baud", 115200) as dorf_live:
        dorf_live.send(boot + lines + boot + lines)
        dorf_live.await_lines(4)
        dorf_live.unplug()
        assert "it is not plugged in; waiting" in dorf_live.note()
        assert dorf_live.finish(signal.SIGINT)[0] == 130
    starts = np.array([event["start"] for event in dorf_live.events])
    np.testing.assert_allclose(starts[:2], [span.start for span in truth.spans], atol=0.4)
    np.testing.assert_allclose(starts[2:] - starts[:2], truth.capture.times[-1] + 1, atol=0.1)


@pytest.mark.parametrize(("format", "subcarriers"), [("pcap", 52), ("intel5300", 30)])
def test_a_pipe_that_stalls_in_a_record_loses_nothing(model_for, format, subcarriers):
    model, truth = model_for(subcarriers=subcarriers), performance(subcarriers=subcarriers)
    data = joined(packets(truth.capture, format))
    with Running("pipe", "live", model, "--json") as dorf_live:
        dorf_live.send([(0, data[: len(data) // 4 + 7]), (0.8, data[len(data) // 4 + 7 :])], paced=True)
        assert dorf_live.finish() == (0, "")
    assert_heard(dorf_live.events, truth)
    assert [event["end"] for event in dorf_live.events] == [event["end"] for event in heard(model, data)]


def test_a_writer_that_restarts_with_a_new_header_is_followed(model, truth):
    assert [event["label"] for event in heard(model, encode.nexmon_pcap(truth.capture) * 2)] == LABELS * 2


def test_a_gesture_before_a_stall_is_not_kept_waiting(model, truth):
    until_s = truth.spans[0].end + 0.1
    with Running("pipe", "live", model, "--json") as dorf_live:
        dorf_live.send(packet for packet in packets(truth.capture, "pcap") if packet[0] < until_s)
        dorf_live.await_lines(1)
        assert len(dorf_live.lines) == 1 and "no frames from standard input" in dorf_live.note()


def test_a_closed_output_ends_it_with_the_reason(model, truth):
    with Running("pipe", "live", model, collect=False) as dorf_live:
        dorf_live.process.stdout.close()
        with pytest.raises(BrokenPipeError):
            dorf_live.send(packets(truth.capture, "pcap") * 20)
        assert dorf_live.finish() == (1, "Stopped: the output was closed.\n")


@posix
def test_garbage_alone_points_to_the_baud_rate(model):
    with Running("serial", "live", model) as dorf_live:
        dorf_live.send([(0, random.Random(0).randbytes(3000))])
        assert "--baud" in dorf_live.note()


@posix
def test_a_terminal_shows_a_meter_and_the_labels(model, truth, tmp_path):
    (tmp_path / "a.pcap").write_bytes(encode.nexmon_pcap(truth.capture))
    with Terminal("live", model, "--source", tmp_path / "a.pcap", "--speed", 3) as screen:
        for text in ("100 frames/s", "█████", "moving", "push-pull", "shake"):
            screen.expect(text)
        assert screen.wait() == 0


def test_a_replay_prints_json_lines(cli, model, truth, tmp_path):
    (tmp_path / "a.pcap").write_bytes(encode.nexmon_pcap(truth.capture))
    lines = cli("live", model, "--source", tmp_path / "a.pcap", "--json").stdout.splitlines()
    assert_heard(events := [json.loads(line) for line in lines], truth)
    assert all(event["confidence"] == event["probabilities"][event["label"]] for event in events)


def test_a_socket_binds_to_its_address_alone_and_is_freed():
    with live.open_source("udp://127.0.0.1:0") as source:
        with socket.socket(type=socket.SOCK_DGRAM) as other, pytest.raises(OSError):
            other.bind(("127.0.0.1", source.port))
        if sys.platform == "linux":
            # This would fail if the port were taken on every address.
            live.open_source(f"udp://127.0.0.2:{source.port}").close()
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", source.port))


def test_packets_are_timed_on_arrival_even_if_nobody_reads():
    with live.open_source("udp://127.0.0.1:0") as source, socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _, payload in packets(simulate.still(0.03, links=1).capture, "udp"):
            sender.sendto(payload, ("127.0.0.1", source.port))
            time.sleep(0.2)
        (capture,) = network.collect(source, 3)
    assert len(capture.times) == 3 and capture.times[-1] > 0.2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("udp://127.0.0.1", "a host and a port"),
        ("udp://:5500", "a host and a port"),
        ("udp://127.0.0.1:99999", "a host and a port"),
        ("udp://127.0.0.1:0?bord=1", "can only end with"),
        ("udp://127.0.0.1:0/board=2", "can only end with"),
        ("udp://127.0.0.1:0?board=two", "can only end with"),
        ("0.0.0.0:5001", "none of udp://"),
        ("tcp://127.0.0.1", "a host and a port"),
        ("ftp://127.0.0.1:1", "none of udp://"),
        ("serial:///dev/none?rts=1", "can only end with"),
        ("serial://", "none of udp://"),
        (f"serial://{os.devnull}/none", "cannot open the serial port"),
        (b"", "empty"),
        (b"Dear diary,\n" * 99, "the stream: "),
        (["text"], "must give bytes"),
        (io.StringIO("text"), "must give bytes"),
        (7, "got int"),
    ],
)
def test_a_bad_source_names_the_cause(any_radio, source, cause):
    with pytest.raises(DorfError, match=cause):
        heard(any_radio, source)


def test_a_clock_that_stands_still_is_refused(any_radio):
    capture = simulate.still(20, subcarriers=30).capture
    with pytest.raises(DorfError, match="clock stands still"):
        heard(any_radio, encode.intel5300_records(replace(capture, times=0 * capture.times)))


@posix
def test_a_named_pipe_is_read_like_a_file(any_radio, truth, tmp_path):
    data = encode.nexmon_pcap(truth.capture)
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=(tmp_path / "fifo").write_bytes, args=[data], daemon=True).start()
    assert heard(any_radio, tmp_path / "fifo") == heard(any_radio, data) != []


def test_another_transmitter_than_the_one_asked_for_is_named(any_radio, truth):
    with pytest.raises(DorfError, match=encode.TRANSMITTER):
        heard(any_radio, encode.nexmon_pcap(truth.capture), transmitter="02:00:00:00:00:99")


def test_real_captures_run_to_their_end_or_say_why_not(any_radio, shared):
    finished = 0
    for path in sorted((shared / "captures").glob("*/*")):
        try:
            events = heard(any_radio, path)
        except DorfError as error:
            assert re.search("cannot look for motion|no (usable )?CSI|--rate|by dorf 0.1.0", str(error)), path
        else:
            assert all(0 <= event["start"] < event["end"] for event in events)
            finished += 1
    assert finished >= 12

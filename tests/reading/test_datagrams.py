"""The datagrams of boards, from a pcap file and as a stream takes them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dorf
from dorf.reading import Stream
from support import captures as made
from support import network
from support.following import follow, series


def read(tmp_path, data, **options):
    (tmp_path / "a.pcap").write_bytes(data)
    return dorf.read(tmp_path / "a.pcap", **options)


def steadily(datagrams, host=2):
    return [(at / 100, host, payload) for at, payload in enumerate(datagrams)]


def streamed(timed):
    stream = Stream()
    captures = [*(stream.feed([datagram]) for datagram in timed), *iter(stream.flush, None)]
    return series(filter(None, captures))


@pytest.mark.parametrize("name", network.DATAGRAMS)
def test_a_pcap_of_each_format_holds_its_frames(name, tmp_path):
    written = network.DATAGRAMS[name](30)
    data = network.pcap_of(steadily(written.frames))
    written.check(capture := read(tmp_path, data))
    assert np.allclose(np.diff(capture.times), 0.01) and not capture.info.skipped
    assert capture.info.format == next(
        (each for each in ("nexmon", "picoscenes", "feitcsi") if each in name), "esp32"
    )
    written.check(*series(follow(data, (1, 777))[1]))


def test_the_body_of_espectre_is_a_file_and_survives_a_cut_record(tmp_path):
    written = network.espectre(30)
    cut = b"".join([*written.frames[:9], written.frames[9][:100], *written.frames[10:]])
    written.check(capture := read(tmp_path, cut), np.arange(30) != 9)
    assert np.allclose(capture.times, np.delete(np.arange(30), 9) / 100)
    assert (capture.info.dialect, capture.info.carrier_hz, capture.rssi_dbm[0]) == ("espectre", 2437e6, -50)


@pytest.mark.parametrize(("nodes", "hosts"), [((1, 2), (2, 2)), ((1, 1), (2, 3))])
def test_boards_in_one_pcap_are_never_mixed(nodes, hosts, tmp_path):
    first, second = network.ruview(40, nodes[0]), network.ruview(30, nodes[1], stored=made.ASCENDING)
    data = network.pcap_of(sorted(steadily(first.frames, hosts[0]) + steadily(second.frames, hosts[1])))
    first.check(read(tmp_path, data))
    second.check(read(tmp_path, data, group=1))


def test_the_other_messages_of_ruview_are_passed_over_in_silence(tmp_path):
    written = network.ruview(20)
    others = [mark.to_bytes(4, "little") + bytes(28) for mark in (0xC5110002, 0xC5118100, 0xC511A110)]
    capture = read(tmp_path, network.pcap_of(steadily([*others, *written.frames, *others])))
    written.check(capture)
    assert not capture.info.skipped and len(capture.info.groups) == 1


@pytest.mark.parametrize("burst_s", [0, 0.03, 0.1024])
def test_frames_without_a_clock_are_put_back_on_their_beat(burst_s):
    rng, sent = np.random.default_rng(0), np.arange(600) / 100
    arrived = np.maximum.accumulate(sent + rng.exponential(0.004, 600))
    arrived = np.ceil(arrived / burst_s) * burst_s + sent / 1e4 if burst_s else arrived
    is_kept, frames = rng.random(600) > 0.05, network.micro_espectre(600, 7).frames
    (capture,) = streamed([(arrived[at], frames[at]) for at in np.flatnonzero(is_kept)])
    assert len(capture.times) == is_kept.sum() and (np.diff(capture.times) > 0).all()
    step_errors, on_arrival = (
        np.diff(times - sent[is_kept]).std() for times in (capture.times, arrived[is_kept])
    )
    assert step_errors < on_arrival / 3


def test_a_pause_of_the_sender_stays_a_gap():
    times = np.r_[0:200, 300:500] / 100
    (capture,) = streamed(zip(times, network.ruview(400).frames, strict=True))
    assert np.allclose(capture.times, times, atol=1e-6)


@given(
    st.sampled_from(sorted(network.DATAGRAMS)), st.integers(0, 80), st.binary(max_size=6), st.integers(0, 400)
)
def test_a_damaged_datagram_never_stops_those_after_it(name, at, junk, length):
    written = network.DATAGRAMS[name](20)
    stream, first = Stream(), written.frames[0]
    damaged = first[:at] + junk + first[at + len(junk) :]
    datagrams = [(at / 100, each) for at, each in enumerate([damaged[:length], damaged, *written.frames])]
    captures = [stream.feed(datagrams), *iter(stream.flush, None)]
    assert np.array_equal(captures[-1].csi[..., -1], streamed(datagrams[2:])[0].csi[..., -1])


def test_real_packets_of_two_ruview_boards(shared):
    path = shared / "network/ruview_two_boards.pcap"
    capture = dorf.read(path)
    frames = [sum(each.frames for each in capture.info.groups if each.receiver == board) for board in (0, 1)]
    assert frames == [454, 452] and not capture.info.skipped
    assert capture.csi.shape == (1, 52, 452) and capture.times[-1] == pytest.approx(20, abs=0.1)

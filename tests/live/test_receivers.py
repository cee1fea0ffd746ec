"""Several sources as several receivers, and the choice of a transmitter."""

import signal
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf._util import pcap
from dorf.datasets import Dataset
from dorf.live.receivers import _Alignment
from dorf.simulate import Person, encode
from support.streams import LABELS, Board, Running, joined, packets

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


def pair(capture):
    """Two antennas as two receivers."""
    info = replace(capture.info, links=((0, 0),))
    return tuple(replace(capture, csi=capture.csi[[link]], info=info) for link in (0, 2))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    data, path = simulate.dataset(4, LABELS, 4, frames=400), tmp_path_factory.mktemp("two") / "m.dorf"
    trials = Dataset.from_captures([pair(trial.load()[0]) for trial in data], data.labels, data.subjects)
    dorf.Recognizer().fit(trials).save(path)
    return path


@pytest.fixture(scope="module")
def logs():
    capture = simulate.stream(LABELS, person=Person(), rest_s=1.5).capture
    return [packets(each, "esp32") for each in pair(capture)]


def test_a_model_takes_as_many_sources_as_it_had_receivers(model, logs, model_for):
    sources = tuple([joined(log)] for log in logs)
    assert [event.label for event in live.recognize(model, sources)] == LABELS
    with pytest.raises(DorfError, match="trained on 2 receivers"):
        next(live.recognize(model, sources[0]))
    with pytest.raises(DorfError, match="trained on 1 receiver,"):
        next(live.recognize(model_for(links=1), sources))
    with pytest.raises(DorfError, match="given twice"):
        next(live.recognize(model, ("a.csv", "a.csv")))


@posix
def test_boards_that_start_apart_are_lined_up(model, logs, tmp_path):
    first, second = Board(tmp_path / "a").plug(), Board(tmp_path / "b").plug()
    with first, second, Running(second, "live", model, "--json", "--source", first.source) as running:
        started = time.monotonic()
        for (at, line), (_, other) in zip(*logs, strict=True):
            time.sleep(max(0, started + at - time.monotonic()))
            first.write(line)
            second.write(other * (at > 0.8))
        running.await_lines(2)
        running.finish(signal.SIGINT)
    assert [event["label"] for event in running.events] == LABELS
    assert running.events[0]["end"] - running.events[0]["start"] < 2


def test_a_clock_that_drifts_or_restarts_keeps_to_the_computers():
    receiver, piece = _Alignment(), simulate.still(0.5, links=1).capture
    for step in range(4000):
        own_s = step * 0.5 * 1.0002 + (step > 3000)
        arrived_s = step * 0.5 + 0.49 + 60 * (step > 3000)
        times = receiver.aligned(replace(piece, times=piece.times + own_s), arrived_s).times
        assert times[0] > receiver.latest_s and abs(times[-1] - arrived_s) < 0.02
        receiver.latest_s = times[-1]


def test_record_saves_a_file_from_each_and_they_load_as_one_trial(cli, logs, tmp_path):
    sources = []
    for number, log in enumerate(logs):
        (tmp_path / f"{number}.csv").write_bytes(joined(log))
        sources += ["--source", tmp_path / f"{number}.csv"]
    options = ["--subject", "ana", "--labels", "a", "--seconds", 1, "--countdown", 0.2, *sources]
    assert len(cli("record", tmp_path / "data", *options, "--trials", 2).stdout.splitlines()) == 4
    assert cli("record", tmp_path / "data", *options, "--trials", 3).stdout.count("003.rx") == 2
    data = dorf.load_dataset(tmp_path / "data")
    first, second = data[0].load()
    assert len(data) == 3 and np.array_equal(first.times, second.times)
    assert not np.array_equal(first.csi, second.csi)


def test_a_model_follows_its_transmitter_among_several_and_else_the_commonest(model_for):
    model, other = dorf.Recognizer.load(model_for()), "02:00:00:00:00:99"
    model.input_ = replace(model.input_, transmitters=(other,))
    capture = simulate.stream(LABELS, person=Person(), rest_s=1.5).capture
    own = list(encode.nexmon_datagrams(capture, transmitter=other))
    busier = encode.nexmon_datagrams(simulate.still(capture.times[-1], rate_hz=130).capture)
    both = pcap.FILE_HEADER + pcap.records(sorted([*own, *busier], key=lambda packet: packet[0]))
    for data in (both, encode.nexmon_pcap(capture)):
        pieces = (data[at : at + 9999] for at in range(0, len(data), 9999))
        assert [event.label for event in live.recognize(model, pieces)] == LABELS

"""Native logs that are unusual or damaged, the verdict on them, and recordings in JSON among other files."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf.reading import Stream, capture_files, diagnose
from dorf.reading.diagnosis import check_values
from support import captures as made


def value(capture, tone, frame):
    return capture.csi[0, capture.info.subcarriers.tolist().index(tone), frame]


def streamed(data, chunk):
    stream = Stream()
    parts = [stream.feed(data[at : at + chunk]) for at in range(0, len(data), chunk)]
    return np.concatenate([part.csi for part in [*parts, *iter(stream.flush, None)] if part], axis=-1)


def with_little_endian_lengths(data):
    result, at = bytearray(data), 0
    while at < len(data):
        result[at : at + 2] = data[at : at + 2][::-1]
        at += 2 + int.from_bytes(data[at : at + 2])
    return bytes(result)


def test_a_real_intel_log_with_little_endian_lengths(shared):
    path = shared / "misread" / "intel_little_endian_prefix.dat"
    capture = dorf.read(path)
    assert capture.csi.shape == (3, 30, 300) and value(capture, -28, 0) == -18 + 17j
    assert capture.times[-1] == pytest.approx(0.32, abs=0.005)
    assert (capture.info.dialect, capture.info.skipped) == ("little-endian lengths", {})
    np.testing.assert_array_equal(streamed(path.read_bytes(), 100), capture.csi)


@pytest.mark.parametrize("variant", [name for name in made.VARIANTS if name.startswith("intel5300")])
def test_the_byte_order_of_an_intel_log_s_lengths_changes_nothing(read, variant):
    written = made.written(variant)
    data = with_little_endian_lengths(written.data)
    capture, usual = read(data), read(written.data).info
    written.check(capture)
    assert (capture.info.skipped, capture.info.transmitters) == (usual.skipped, usual.transmitters)
    for chunk in (1, 97):
        np.testing.assert_array_equal(streamed(data, chunk), written.csi)


def test_a_real_esp32_log_that_changes_mode_is_one_series(shared):
    path = shared / "misread" / "esp32_rate_control_changes_mode.csv"
    capture = dorf.read(path)
    assert capture.csi.shape == (1, 52, 200) and capture.info.left_out == {}
    assert (value(capture, -26, 0), value(capture, -26, 30)) == (6 - 22j, 16 + 1j)
    diagnosis = diagnose(capture)
    assert (diagnosis.gaps, diagnosis.duration_s, diagnosis.reason) == (0, pytest.approx(3.98), None)
    assert any("LLTF" in note and "--group" in note for note in diagnosis.notes)
    assert [(group.frames, group.tones) for group in capture.info.groups] == [(110, 56), (90, 52)]
    assert [dorf.read(path, group=place).csi.shape for place in (0, 1)] == [(1, 56, 110), (1, 52, 90)]


@pytest.mark.parametrize("variant", ["esp32-ht20", "esp32-ht20-stbc", "esp32-ht40"])
@pytest.mark.parametrize(
    "is_legacy",
    [np.arange(200) // 30 % 2 == 1, np.arange(200) >= 160, np.random.default_rng(0).random(200) < 0.6],
    ids=["in turns", "at the end", "at random"],
)
def test_every_mode_gives_its_lltf(saved, variant, is_legacy):
    modes = zip(made.esp32(200).frames, made.written(variant, 200).frames, is_legacy, strict=True)
    path = saved(b"".join(legacy if chosen else ht for legacy, ht, chosen in modes))
    capture = dorf.read(path)
    lltfs = [frame.csi[0, 0, np.isin(frame.subcarriers, made.LEGACY)] for frame in dorf.read_frames(path)]
    np.testing.assert_array_equal(capture.csi[0], np.transpose(lltfs))
    assert capture.info.carrier_hz == 2.437e9


def test_steady_ht_frames_keep_their_own_tones(read):
    ht, legacy = made.written("esp32-ht20", 200), made.esp32(200, start=3000)
    beacons = [legacy.frames[index] if index % 4 == 0 else b"" for index in range(200)]
    ht.check(read(b"".join(own + beacon for own, beacon in zip(ht.frames, beacons, strict=True))))
    ht.check(read(b"".join([*ht.frames[:190], *legacy.frames[190:]])), slice(190))


def test_another_transmitter_fills_no_holes(read):
    ht, other = made.written("esp32-ht20", 200), made.esp32(200, mac=made.OTHER_MAC)
    own = made.esp32(1).frames
    capture = read(b"".join([*own, *ht.frames[1:120], *other.frames[120:]]))
    ht.check(capture, slice(1, 120))


@pytest.mark.parametrize(
    "variant", ["nexmon-pcapng", "nexmon-cooked", "intel5300-20", "atheros-20", "esp32-tool", "feitcsi-20"]
)
def test_a_log_of_mostly_zero_bytes_is_not_fit(read, variant):
    written = made.written(variant, 200)
    whole = read(written.data)
    assert whole.info.unreadable_share == 0 and diagnose(whole).fit_for_sensing
    start, end = written.header + b"".join(written.frames[:100]), b"".join(written.frames[100:])
    zeros = bytes(19 * len(written.data))
    for data in (start + end + zeros, start + zeros + end):
        assert diagnose(read(data)).faults[0].startswith("95% of the file cannot be read")
    padded = diagnose(read(written.data + bytes(len(written.data) // 4)))
    assert padded.fit_for_sensing and any(note.startswith("20% of the file") for note in padded.notes)


def test_csi_of_mostly_zeros_is_not_fit(read):
    whole = dorf.simulate.gesture("push-pull").capture
    amplitudes = dorf.Capture.from_array(np.abs(whole.csi), times=whole.times)
    chance = np.random.default_rng(0).random(whole.csi.shape)
    for capture in (whole, amplitudes):
        assert diagnose(capture).fit_for_sensing
        assert (
            "70% of the CSI's values" in diagnose(replace(capture, csi=capture.csi * (chance > 0.7))).reason
        )
        with pytest.raises(dorf.DorfError, match="95% of its values are zero"):
            check_values(replace(capture, csi=capture.csi * (chance > 0.95)))
    # A narrow frame in a wide FFT, beside a dead antenna, has lost nothing.
    wide = np.pad(np.abs(whole.csi[:1]), [(0, 1), (256 - whole.csi.shape[1], 0), (0, 0)])
    assert diagnose(dorf.Capture.from_array(wide, times=whole.times)).fit_for_sensing


def test_a_log_of_mostly_blank_frames_is_not_fit(read):
    frames = made.intel5300(2000).frames
    data = b"".join([*frames[:100], *(frame[:23].ljust(len(frame), b"\0") for frame in frames[100:])])
    assert diagnose(read(data)).reason == "1,900 of 2,000 frames hold only zeros, and are left out"


def test_info_says_what_each_rate_counts(cli, tmp_path):
    times = np.cumsum(np.tile([0.02, 0.005, 0.005], 100))
    csi = made.channel([(0, 0)], made.LEGACY, 300)
    np.savez(tmp_path / "uneven.npz", csi=csi, times=times)
    text = " ".join(cli("info", tmp_path / "uneven.npz").stdout.split())
    assert "rate 100.3 frames/s on average: all frames over the whole duration" in text
    assert "50 frames/s by the typical time between frames, 20 ms" in text
    capture = dorf.read(tmp_path / "uneven.npz")
    assert dorf.fast.extract_dorf(capture).rate_hz == diagnose(capture).rate_hz == 50


def test_recordings_in_json_are_listed_and_other_json_is_not(cli, shared, tmp_path):
    numbers = made.pairs(made.channel([(0, 0)], made.LEGACY, 40)[0].T, True).reshape(40, -1).tolist()
    frames = [{"timestamp": index / 100, "csi": row} for index, row in enumerate(numbers)]
    recordings = {
        "lines.json": "\n".join(map(json.dumps, frames)),
        "list.JSON": json.dumps(frames),
        "wrapped.json": json.dumps({"device": {"name": "esp32"}, "frames": frames}, indent=2),
        "rows.json": json.dumps({"csi": numbers}),
        "numbered.json": json.dumps({f"frame_{index}": row for index, row in enumerate(numbers)}),
        "text.json": json.dumps([{"csi": str(row)} for row in numbers]),
    }
    shutil.copy(shared / "misread" / "json_base64_field.jsonl", tmp_path / "base64.json")
    shutil.copy(shared / "misread" / "json_lines_after_a_session_line.ndjson", tmp_path / "session.json")
    others = {
        "settings.json": json.dumps({"rate": 100, "subcarriers": made.LEGACY.tolist()}),
        "history.json": json.dumps(dict(zip(["loss", "val_loss", "accuracy"], numbers, strict=False))),
        "by_file.json": json.dumps({f"{index}.pcap": {"mean": row} for index, row in enumerate(numbers)}),
        "trials.json": json.dumps([{"file": f"{n}.csv", "date": "2024-01-02 03:04:05"} for n in range(99)]),
        "info.json": cli("info", "--json", *[shared / "misread" / "intel_long_gaps.dat"] * 4).stdout,
        "report.json": json.dumps({"format": "dorf evaluation", "confusion": numbers}, indent=1),
        "metadata.json": recordings["lines.json"],
        "deep.json": "[" * 100_000,
        "empty.json": "",
    }
    for name, text in (recordings | others).items():
        (tmp_path / name).write_text(text)
    assert {path.name for path in capture_files([tmp_path])} == {*recordings, "base64.json", "session.json"}
    assert dorf.read(tmp_path / "lines.json").csi.shape == (1, 52, 40)

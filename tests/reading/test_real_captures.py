"""The readers on real recordings of every format, against values that other readers confirmed."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import dorf


@pytest.fixture(scope="module")
def expected(captures):
    return json.loads((captures / "expected.json").read_text())["files"]


def described(frames):
    """What the list of expected values says of a file."""
    stored = list(frames)
    widest = Counter(((f.ht or f).bandwidth_hz / 1e6, (f.ht or f).carrier_hz) for f in stored)
    (bandwidth_mhz, carrier_hz), _ = widest.most_common(1)[0]
    antennas = sorted({rx for frame in stored for rx in frame.rx})
    return {
        "format": frames.format,
        "container": frames.container,
        "dialect": frames.dialect,
        "chip": stored[0].chip,
        "bandwidth_mhz": bandwidth_mhz,
        "carrier_hz": carrier_hz,
        "frames": len(frames),
        "rx": len(antennas),
        "rx_ids": antennas,
        "tx": max(len(frame.tx) for frame in stored),
        "duration_s": pytest.approx(frames.times[-1], abs=1e-6),
        "frame_shapes": Counter("x".join(map(str, frame.csi.shape)) for frame in stored),
        "skipped_records": sum(frames.skipped.values()),
        "trailing_bytes": frames.trailing_bytes,
        "frames_per_transmitter": list(frames.transmitters.values()),
    }


def test_every_file_matches_its_expected_values(captures, expected):
    assert len(expected) >= 32
    for name, wanted in expected.items():
        frames = dorf.read_frames(captures / name)
        found = described(frames)
        assert {key: wanted[key] for key in found if key in wanted} == {
            key: found[key] for key in found if key in wanted
        }, name
        for spot in wanted["spots"]:
            frame = frames[spot["frame"]]
            field = frame.ht if spot.get("field") == "HT-LTF" else frame
            value = complex(spot["re"], spot["im"]) * 2.0 ** spot.get("exp", 0)
            assert field.value(spot["rx"], spot["tx"], spot["tone"]) == value, (name, spot)


def test_every_file_gives_motion_or_the_reason_that_info_gives(captures, expected):
    widths = set()
    for name in expected:
        capture = dorf.read(captures / name)
        assert np.isfinite(capture.csi).all() and np.all(np.diff(capture.info.subcarriers) > 0), name
        try:
            dorf.fast.check_clock(capture)
        except dorf.DorfError as verdict:
            with pytest.raises(dorf.DorfError, match=r"too sparse|too short|no usable clock") as refusal:
                dorf.fast.extract_dorf(capture)
            assert str(refusal.value) == str(verdict), name
        else:
            assert np.isfinite(dorf.fast.extract_dorf(capture).velocity).all(), name
            widths.add(capture.info.occupied_hz)
    assert widths == {20e6, 40e6, 80e6, 160e6}


def noise_frames(capture, rng):
    csi, frames = capture.csi.copy(), np.r_[0, rng.choice(len(capture.times), len(capture.times) // 25), -1]
    csi[..., frames] = np.abs(csi).mean() * rng.normal(size=(*csi[..., frames].shape, 2)) @ [10, 10j]
    return replace(capture, csi=csi)


def repeated_frames(capture, rng):
    frames = np.repeat(np.arange(len(capture.times)), rng.choice([1, 1, 2], len(capture.times)))
    return capture.take(frames)


def bursts(capture, rng):
    return replace(capture, times=capture.times // 0.04 * 0.04 + 1e-6 * np.arange(len(capture.times)))


def gain_steps(capture, rng):
    return replace(capture, csi=capture.csi * rng.choice(np.float32([0.5, 1, 2]), len(capture.times)))


@pytest.mark.parametrize("glitch", [noise_frames, repeated_frames, bursts, gain_steps])
@pytest.mark.parametrize(
    "name",
    [
        "nexmon/nexus5_80mhz_1x3.pcap",
        "esp32/espcsi_ht40.csv",
        "nexmon/ac86u_ubilocate_80mhz_mixed.pcap",
        "feitcsi/he160.csi",
    ],
)
def test_glitches_in_a_still_room_are_no_motion(captures, name, glitch):
    motion = dorf.fast.extract_dorf(glitch(dorf.read(captures / name), np.random.default_rng(0)))
    assert not motion.velocity.any() and not motion.radial_velocity.any()


@pytest.mark.parametrize(
    ("name", "first", "last", "count"),
    [
        ("ac86u_80mhz_1x1.pcap", -122, -70, 52),
        ("nexus5_80mhz_1x3.pcap", -122, -70, 52),
        ("pi_40mhz_old.pcap", -60, -4, 56),
        ("pi_80mhz.pcap", -122, -6, 104),
        ("pi_80mhz_header44.pcap", -122, 122, 242),
        ("ac86u_ubilocate_80mhz_4x4.pcap", -122, 122, 234),
    ],
)
def test_only_occupied_tones_are_given(captures, name, first, last, count):
    tones = dorf.read(captures / "nexmon" / name).info.subcarriers
    assert (tones[0], tones[-1], len(tones)) == (first, last, count)


def test_a_clock_that_steps_back_is_not_taken_for_a_wrap(captures):
    times = dorf.read(captures / "intel5300/clock_steps_back.dat").times
    assert times[127] - times[126] == pytest.approx(-3.993121)

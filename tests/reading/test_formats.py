"""What every format, dialect and container must do alike."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from support import captures as made
from support.captures import MAC, OTHER_MAC, VARIANTS, written

every_variant = pytest.mark.parametrize("variant", VARIANTS)
ROUTER = {"chip": "bcm4366c0"}


@every_variant
def test_values_tones_links_and_times_are_the_written_ones(read, variant):
    capture = read(written(variant).data)
    written(variant).check(capture)
    assert capture.info.format == variant.split("-")[0]
    assert capture.csi.dtype == np.complex64 and capture.csi.flags.c_contiguous
    np.testing.assert_allclose(capture.times, np.arange(20) / made.RATE_HZ, atol=1e-9)
    assert not capture.info.left_out and not capture.info.trailing_bytes
    assert set(capture.info.skipped) <= {"802.11 frames logged beside the CSI"}


@every_variant
def test_a_path_that_shortens_has_positive_velocity(read, variant):
    motion = dorf.fast.extract_dorf(read(written(variant, 80).data, carrier_hz=5e9))
    assert np.median(motion.radial_velocity) == pytest.approx(made.DOPPLER_HZ * 3e8 / 5e9, rel=0.1)


@every_variant
def test_the_clock_may_wrap_or_change_sign(read, variant):
    for start in (2**31 - 50_000, 2**32 - 50_000)[: 1 if variant.startswith("nexmon") else 2]:
        np.testing.assert_allclose(np.diff(read(written(variant, start=start).data).times), 0.01, atol=1e-9)


@pytest.mark.parametrize(
    "variant", [name for name in VARIANTS if name not in ("intel5300-20", "intel5300-40")]
)
def test_transmitters_are_never_mixed(read, variant):
    own, other = written(variant), written(variant, 7, mac=OTHER_MAC, start=5000)
    data = made.interleaved(own, other).data
    capture = read(data)
    own.check(capture)
    assert capture.info.transmitters == {MAC: 20, OTHER_MAC: 7}
    assert capture.info.left_out == {"from other transmitters": 7}
    other.check(read(data, transmitter=OTHER_MAC.upper().replace(":", "-")))
    with pytest.raises(dorf.DorfError, match=f"no frames from 00:00:00:00:00:01; it has 20 .* from {MAC}"):
        read(data, transmitter="00:00:00:00:00:01")


@every_variant
def test_files_may_be_joined_end_to_end(read, variant):
    data = written(variant).data + written(variant, start=200_000).data
    written(variant).check(read(data), np.r_[0:20, 0:20])


@pytest.mark.parametrize("variant", ["nexmon-pi-20", "intel5300-20", "atheros-20", "feitcsi-20"])
def test_a_long_file_is_read_whole_on_any_number_of_threads(read, variant):
    file, repeats = written(variant), 1200
    file.check(read(file.header + b"".join(file.frames) * repeats), np.tile(np.arange(20), repeats))


@pytest.mark.parametrize(
    ("variant", "carrier_mhz", "width_mhz", "rssi_dbm"),
    [
        ("nexmon-pi-20", 2437, 20, -50),
        ("nexmon-pi-80-header44", 5775, 80, -50),
        ("nexmon-ubilocate", 5190, 40, -43.98),
        ("intel5300-40", None, 40, -45.23),
        ("atheros-20", 2437, 20, -50),
        ("esp32-tool-secondary", 2437, 20, -50),
        ("esp32-ht40", 2427, 40, -50),
        ("esp32-ht40-stbc", 2447, 40, -50),
        ("feitcsi-he160-filler", 5250, 160, -50),
        ("picoscenes-9300", 2437, 20, -50),
        ("picoscenes-ax200", 2437, 20, -50),
    ],
)
def test_band_and_rssi(read, variant, carrier_mhz, width_mhz, rssi_dbm):
    capture = read(written(variant).data)
    assert capture.info.carrier_hz == (carrier_mhz and carrier_mhz * 1e6)
    assert capture.info.bandwidth_hz == width_mhz * 1e6
    assert capture.info.spacing_hz == (78_125 if "-he1" in variant else 312_500)
    np.testing.assert_allclose(capture.rssi_dbm, rssi_dbm, atol=0.01)


@pytest.mark.parametrize("chip", ["bcm43455c0", "bcm4366c0"])
@pytest.mark.parametrize(
    ("width", "tones"),
    [(80, made.LEGACY + centre) for centre in (-96, -32, 32, 96)]
    + [(80, made.USED[40] + 64), (80, made.USED[20] + 96), (40, made.USED[20] - 32), (20, made.LEGACY)]
    + [(40, made.side_by_side(made.LEGACY, 32)), (160, made.USED[80] - 128)],
)
def test_a_narrow_frame_gives_only_its_occupied_tones(read, chip, width, tones):
    file = made.nexmon(20, width, tones=tones, chip=chip, dialect="magic4")
    capture = read(file.data)
    file.check(capture)
    assert len(capture.info.subcarriers) == len(tones) and capture.info.bandwidth_hz == width * 1e6


def test_frames_of_two_widths_are_two_groups(read):
    wide, narrow = made.nexmon(20, 80), made.nexmon(8, 80, tones=made.LEGACY - 96, start=5000)
    data = made.interleaved(wide, narrow).data
    assert [(group.frames, group.occupied_hz) for group in read(data).info.groups] == [(20, 80e6), (8, 20e6)]
    wide.check(read(data))
    narrow.check(read(data, group=1))


@pytest.mark.parametrize("step", [0, 16])
@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_lost_packet_costs_only_its_frame(read, step, lost):
    file = made.nexmon(20, 20, made.grid(range(3), 1), step=step, **ROUTER)
    size, frames = len(file.frames[0]) // 3, list(file.frames)
    frames[5] = frames[5][: lost * size] + frames[5][(lost + 1) * size :]
    capture = read(replace(file, frames=frames).data)
    file.check(capture, np.delete(np.arange(20), 5))
    assert capture.info.left_out == {"of another shape or channel": 1}


def test_packets_of_a_frame_may_come_in_any_order(read):
    file = made.nexmon(20, 20, made.grid(range(2), 2), **ROUTER)
    packets = np.frombuffer(b"".join(file.frames), np.uint8).reshape(20, 4, -1)
    rng = np.random.default_rng(0)
    file.check(read(file.header + b"".join(rng.permutation(frame).tobytes() for frame in packets)))


def test_frames_buffered_long_before_are_left_out(read):
    stale, fresh = made.intel5300(3), made.intel5300(100, start=600_000_000)
    capture = read(stale.data + fresh.data + made.intel5300(1, start=900_000_000).data)
    fresh.check(capture)
    assert capture.info.left_out == {"with a stray timestamp": 4}
    assert capture.times[[0, -1]] == pytest.approx([0, 0.99])


@pytest.mark.parametrize("flipped", [0x80, 0x40, 0x01])
def test_a_garbled_timestamp_costs_only_its_frame(read, flipped):
    file = written("intel5300-20")
    data = bytearray(file.data)
    data[9 * len(file.frames[0]) + 6] ^= flipped
    capture, kept = read(data), np.delete(np.arange(20), 9)
    file.check(capture, kept)
    np.testing.assert_allclose(capture.times, kept / made.RATE_HZ)


def test_frames_as_stored_keep_every_tone_and_both_esp32_fields(saved):
    frames = dorf.read_frames(saved(written("esp32-ht40").data))
    legacy, wide = frames[-1], frames[-1].ht
    assert len(frames) == 20 and [frame.time for frame in frames[1:3]] == [0.01, 0.02]
    assert (legacy.csi.shape, legacy.carrier_hz, legacy.value(0, 0, 5)) == ((1, 1, 64), 2437e6, 7 + 7j)
    np.testing.assert_array_equal(wide.csi[0, 0, wide.valid], written("esp32-ht40").csi[0, :, -1])
    with pytest.raises(IndexError):
        frames[20]


def test_rate_hz_replaces_a_stuck_clock(read):
    data = written("intel5300-20").frames[0] * 5
    assert not read(data).times.any()
    np.testing.assert_allclose(read(data, rate_hz=50).times, np.arange(5) / 50)

"""Faults that users of other CSI readers have reported. Each test names its report on GitHub."""

import json
import struct
from dataclasses import replace

import numpy as np
import pytest

import dorf
from support import captures as made
from support.captures import written

ROUTER = {"chip": "bcm4366c0"}


def one_packet(values, **packet):
    return made.PCAP.header + made.PCAP.packet(0, made.nexmon_payload(values, **packet))


def test_float_values_are_on_one_scale(saved):
    """seemoo-lab/nexmon_csi#183"""
    packets = [
        made.PCAP.packet(0, made.nexmon_payload(np.full(64, value), exponent=exponent, **ROUTER))
        for value, exponent in [(2000, -3), (1000, -2), (250, 0), (250, -32), (250, 31)]
    ]
    frames = dorf.read_frames(saved(made.PCAP.header + b"".join(packets)))
    assert [frame.value(0, 0, 9) for frame in frames] == [250, 250, 250, 250 * 2.0**-32, 250 * 2.0**31]


def test_a_still_router_capture_has_no_steps_of_6_db(captures):
    """seemoo-lab/nexmon_csi#183"""
    level_db = 20 * np.log10(
        np.abs(dorf.read(captures / "nexmon/ac86u_ubilocate_40mhz_4x4.pcap").csi).mean(1)
    )
    assert np.abs(np.diff(level_db - level_db.mean(0))).max() < 4


@pytest.mark.parametrize(
    ("chip", "word", "value"),
    [
        ("bcm4366c0", 0b11_1_11111111111_0_00000000011_111111, -1023.5 + 1.5j),
        ("bcm4358", 0b111111111_0_11111111_1_00000011_00010, 1020 - 12j),
    ],
)
def test_float_signs_count_among_the_bits_and_top_bits_are_ignored(read, chip, word, value):
    """seemoo-lab/nexmon_csi#134"""
    data = one_packet(np.ones(64), chip=chip)[:-256] + struct.pack("<I", word) * 64
    assert (read(data).csi == value).all()


def test_the_order_of_parts_follows_the_header_and_can_be_overridden(read):
    """seemoo-lab/nexmon_csi#44"""
    old, new = (read(one_packet(np.full(64, 3 + 4j), dialect=name)) for name in ("magic4", "magic2"))
    assert (old.info.iq_order, new.info.iq_order) == ("imaginary-first", "real-first")
    assert (old.csi == 3 + 4j).all() and (new.csi == 3 + 4j).all()
    forced = read(one_packet(np.full(64, 3 + 4j), dialect="magic4"), iq_order="real-first")
    assert (forced.csi == 4 + 3j).all() and forced.info.iq_order == "real-first"


def test_phase_falls_with_the_tone_in_an_old_pi_capture(captures):
    """seemoo-lab/nexmon_csi#44"""
    csi = dorf.read(captures / "nexmon/pi_40mhz_old.pcap").csi
    assert np.angle(np.sum(csi[:, 1:] * csi[:, :-1].conj())) < -0.1


@pytest.mark.parametrize(("size", "first", "masked"), [(256, 0, 2), (128, 0, 2), (64, 28, 28)])
def test_status_words_are_masked_under_the_two_byte_magic(read, size, first, masked):
    """seemoo-lab/nexmon_csi#268"""
    values = np.full(size, 50)
    values[first : first + 3] = 30_000
    assert (read(one_packet(values)).csi == 50).all()
    assert masked in read(one_packet(values, dialect="magic4")).info.subcarriers


def test_packets_are_grouped_into_frames_with_antenna_and_stream_axes(saved):
    """seemoo-lab/nexmon_csi#226"""
    frames = dorf.read_frames(saved(written("nexmon-router-4x4").data))
    assert [frame.csi.shape for frame in frames] == [(4, 4, 256)] * 20
    assert frames[7].value(2, 3, -122) == written("nexmon-router-4x4").csi[11, 0, 7]


@pytest.mark.parametrize("chip", made.CHIP_IDS)
def test_the_link_byte_is_picked_by_chip(saved, chip):
    """seemoo-lab/nexmon_csi#112"""
    assert dorf.read_frames(saved(one_packet(np.ones(64), link=(1, 2), chip=chip)))[0].links == ((1, 2),)


def test_real_link_numbers_and_copied_streams(captures):
    """seemoo-lab/nexmon_csi#112"""
    assert dorf.read(captures / "nexmon/ac86u_20mhz_3x1.pcap").info.links == ((0, 0), (1, 0), (3, 0))
    assert dorf.read_frames(captures / "nexmon/nexus5_80mhz_1x3.pcap")[0].tx == (0, 1, 2)
    assert dorf.read(captures / "nexmon/nexus5_80mhz_1x3.pcap").info.links == ((0, 0),)


def test_pcapng_is_read_whatever_the_extension(tmp_path):
    """seemoo-lab/nexmon_csi#129"""
    file = written("nexmon-pcapng")
    statistics = made.Container(pcapng=True).block(5, bytes(12))
    (tmp_path / "split.pcap").write_bytes(file.data + statistics)
    capture = dorf.read(tmp_path / "split.pcap")
    file.check(capture)
    assert (capture.info.container, capture.info.skipped, capture.info.trailing_bytes) == ("pcapng", {}, 0)


def test_tones_are_signed_ascending_and_without_nulls(read):
    """seemoo-lab/nexmon_csi#387"""
    capture = read(one_packet(100 + made.FFT_ORDER, dialect="magic4"))
    assert capture.info.subcarriers.tolist() == [*range(-28, 0), *range(1, 29)]
    np.testing.assert_array_equal(capture.csi[0, :, 0], 100 + capture.info.subcarriers)


def test_rssi_is_given_where_it_exists_and_never_made_up(read):
    """seemoo-lab/nexmon_csi#93"""
    capture = read(one_packet(np.full(64, 500)))
    assert capture.rssi_dbm.tolist() == [made.RSSI_DBM] and (capture.csi == 500).all()
    assert read(one_packet(np.full(64, 500), dialect="magic4")).rssi_dbm is None


def test_chip_and_width_come_from_the_file_and_an_unknown_chip_is_refused(read):
    """citysu/csiread#30"""
    file = written("nexmon-pi-40-old")
    assert (read(file.data).info.chip, read(file.data).info.bandwidth_hz) == ("bcm43455c0", 40e6)
    for spelling in ("43455c0", "BCM43455C0"):
        file.check(read(file.data, chip=spelling))
    with pytest.raises(dorf.DorfError, match=r"chip must be one of .*bcm43455c0.*got 'pi'"):
        read(file.data, chip="pi")


@pytest.mark.parametrize("chip", made.CHIP_IDS)
@pytest.mark.parametrize("dialect", ["magic4", "magic2"])
def test_both_headers_are_read_without_being_named(read, chip, dialect):
    """citysu/csiread#33"""
    file = made.nexmon(5, 40, chip=chip, dialect=dialect)
    file.check(capture := read(file.data))
    assert (capture.info.dialect, capture.info.chip) == (dialect, chip)


@pytest.mark.parametrize("chip", ["bcm43455c0", "bcm4358", "bcm4366c0"])
def test_a_long_header_is_known_by_length_and_no_chip_is_guessed(read, chip):
    """Gi-z/CSIKit#11"""
    file = made.nexmon(5, 80, dialect="header44", chip=chip, chip_id=0xE834)
    file.check(capture := read(file.data))
    assert (capture.info.dialect, capture.info.chip) == ("header44", None)


def test_rows_stay_with_their_antenna_when_the_antennas_change(saved):
    """dhalperi/linux-80211n-csitool-supplementary#319"""
    parts = [made.intel5300(count, antennas=some) for count, some in [(6, (1, 2)), (4, (0, 2)), (2, (2,))]]
    path = saved(b"".join(part.data for part in parts))
    assert [frame.rx for frame in dorf.read_frames(path)] == [(1, 2)] * 6 + [(0, 2)] * 4 + [(2,)] * 2
    for group, part in enumerate(parts):
        part.check(dorf.read(path, group=group))


def test_an_intel_carrier_is_unknown_until_it_is_given(read):
    """dhalperi/linux-80211n-csitool-supplementary#355"""
    data = written("intel5300-20", 80).data
    assert read(data).info.carrier_hz is None
    assert dorf.fast.extract_dorf(read(data)).units == "wavelengths/s"
    assert dorf.fast.extract_dorf(read(data, carrier_hz=5.32e9)).units == "m/s"


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize(("order", "name", "byte"), [("<", "little", b"\0"), (">", "big", b"\xff")])
def test_the_atheros_byte_order_is_inferred(read, order, name, byte, flag):
    """xieyaxiongfly/Atheros-CSI-Tool-UserSpace-APP#41"""
    file = made.atheros(5, order=order, flag=byte * flag)
    file.check(capture := read(file.data))
    assert capture.info.dialect.startswith(f"{name}-endian") and not capture.info.skipped


@pytest.mark.parametrize("clock", [0xBB, 0xC1, 0xBBBBBBBB])
@pytest.mark.parametrize("order", "<>")
def test_atheros_is_not_taken_for_intel(read, order, clock):
    """Gi-z/CSIKit#7. The clock lies where an Intel record has its code."""
    assert read(made.atheros(5, order=order, start=clock).data).info.format == "atheros"


def test_atheros_records_without_csi_are_skipped_and_counted(read):
    """xieyaxiongfly/Atheros-CSI-Tool-UserSpace-APP#22"""
    file, empty = written("atheros-20"), made.atheros_record(0, b"", 3, 2, 56)
    file.check(capture := read(b"".join(3 * empty + frame for frame in file.frames)))
    assert capture.info.skipped == {"records without CSI": 60}


@pytest.mark.parametrize(("rx", "tx", "tones"), [(2, 5, 56), (3, 3, 56), (0, 0, 56), (3, 2, 114), (3, 2, 9)])
def test_atheros_records_whose_counts_disagree_are_dropped(read, rx, tx, tones):
    """citysu/csiread#21"""
    file = written("atheros-20")
    bad = replace(file, frames=[made.atheros_record(0, b"\x55" * 840, rx, tx, tones)] * 3)
    file.check(capture := read(made.interleaved(file, bad).data))
    assert capture.info.skipped == {"records whose antenna counts and length disagree": 3}


def test_the_esp32_tone_order_is_chosen_row_by_row(read):
    """espressif/esp-csi#153"""
    orders = written("esp32-tool"), written("esp32-tool-secondary")
    capture = read(b"".join(orders[index % 2].frames[index] for index in range(20)))
    orders[0].check(capture)
    assert 1 not in capture.info.subcarriers


def test_an_esp32_row_may_hold_only_the_lltf_of_its_stated_length(read):
    """StevenMHernandez/ESP32-CSI-Tool#12"""
    file = written("esp32-tool-secondary")
    assert b",384,[" in file.frames[0]
    capture = read(file.data.replace(b",1,7,0,1,1,", b",1,7,1,1,1,"))
    file.check(capture)
    assert (capture.info.bandwidth_hz, capture.info.carrier_hz) == (20e6, 2437e6)


def test_an_esp32_row_that_lost_a_number_is_dropped_and_counted(read):
    """StevenMHernandez/ESP32-CSI-Tool#114"""
    file = written("esp32-tool")
    frames = [*file.frames[:4], file.frames[4].replace(b" 0 ", b" ", 1), *file.frames[5:]]
    file.check(capture := read(replace(file, frames=frames).data), np.delete(np.arange(20), 4))
    assert capture.info.skipped == {"lines whose count of numbers fits no layout": 1}


def test_feitcsi_is_timed_by_the_card_and_absolute_time_is_unknown(saved, cli):
    """KuskoSoft/FeitCSI#20"""
    path = saved(written("feitcsi-20").data)
    assert json.loads(cli("info", path, "--json").stdout)["duration_s"] == pytest.approx(0.19)
    assert "absolute time unknown" in cli("info", path).stdout

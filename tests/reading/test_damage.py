"""Cut, damaged and foreign input."""

import contextlib
import gzip
import io
import struct
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dorf
from dorf.reading.limits import MAX_FILE_BYTES
from support import captures as made
from support.captures import VARIANTS, Container, written

every_variant = pytest.mark.parametrize("variant", VARIANTS)
fractions = st.floats(0, 1, exclude_max=True)


def with_frame(file, index, frame):
    return replace(file, frames=[*file.frames[:index], frame, *file.frames[index + 1 :]]).data


def losses(capture):
    return sum(capture.info.skipped.values()) + sum(capture.info.left_out.values())


@every_variant
@settings(max_examples=12)
@given(whole=st.integers(3, 19), share=fractions)
def test_a_cut_last_record_keeps_all_before_it(read, variant, whole, share):
    file = written(variant)
    cut = file.frames[whole][: int(share * (len(file.frames[whole]) - 3))]
    file.check(read(file.header + b"".join(file.frames[:whole]) + cut), slice(whole))


@every_variant
def test_the_bytes_of_a_cut_record_are_counted(read, variant):
    assert read(written(variant).data + written(variant).frames[0][:19]).info.trailing_bytes == 19


@every_variant
@settings(max_examples=12)
@given(index=st.integers(0, 17), share=fractions)
def test_a_record_cut_in_the_middle_is_skipped_and_counted(read, variant, index, share):
    file = written(variant)
    frame = file.frames[index]
    kept = 1 + int(share * (len(frame) - 12))
    # The next 802.11 frame would fill a shorter cut, which nothing can show.
    assume(variant != "intel5300-monitor" or len(frame) - kept > 3 + len(made.mpdu(made.MAC)))
    capture = read(with_frame(file, index, frame[:kept]))
    file.check(capture, np.delete(np.arange(20), index))
    assert losses(capture) > 0


@every_variant
@pytest.mark.parametrize("filler", [b"\0", b"\xff", None])
def test_an_overwritten_record_is_skipped_and_counted(read, variant, filler):
    file = written(variant)
    for index in (0, 9):
        size = len(file.frames[index])
        junk = filler * size if filler else np.random.default_rng(index).bytes(size)
        capture = read(with_frame(file, index, junk))
        file.check(capture, np.delete(np.arange(20), index))
        assert losses(capture) > 0


@every_variant
@settings(max_examples=12)
@given(index=st.integers(1, 18), junk=st.binary(min_size=1, max_size=300))
def test_junk_between_records_costs_no_frame(read, variant, index, junk):
    file = written(variant)
    file.check(read(with_frame(file, index, junk + file.frames[index])))


@every_variant
def test_no_header_byte_can_cost_more_than_its_frame(saved, variant):
    file = written(variant, 8)
    for place in range(min(96, len(file.frames[3]))):
        frame = bytearray(file.frames[3])
        frame[place] ^= 0xFF if place % 2 else 0x04
        times = dorf.read_frames(saved(with_frame(file, 3, bytes(frame)))).times
        assert np.isin([0, 1, 2, 4, 5, 6, 7], np.round(times * made.RATE_HZ)).all(), place


edits = st.tuples(
    fractions,
    st.integers(0, 40),
    st.binary(max_size=8) | st.sampled_from([b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4), b",", b"\n", b"]"]),
)


@every_variant
@given(changes=st.lists(edits, min_size=1, max_size=6), overwrite=st.booleans())
def test_mutated_input_gives_a_sound_capture_or_a_dorf_error(saved, variant, changes, overwrite):
    data = bytearray(written(variant, 3).data)
    for share, removed, inserted in changes:
        start = int(share**3 * len(data))
        data[start : start + (len(inserted) if overwrite else removed)] = inserted
    with contextlib.suppress(dorf.DorfError):
        capture = dorf.read(path := saved(data))
        frames = replace(capture).csi.shape[-1]  # A new capture checks itself.
        assert len(list(dorf.read_frames(path))) == frames + sum(capture.info.left_out.values())


def nexmon_of(payload):
    return made.PCAP.header + made.PCAP.packet(0, payload) * 3


REFUSALS = {
    "it is empty": b"",
    'known format .* starts with "path,label': b"path,label,subject\n" * 9,
    "known format": np.random.default_rng(0).bytes(100_000),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "24 bytes of pcap data: it has no records": made.PCAP.header,
    "4 packets that hold no CSI": made.nexmon(4, container=Container(port=53)).data,
    "4 packets cut by the snapshot length": made.nexmon(4, container=Container(snapshot=96)).data,
    "4 packets of a link type that": made.nexmon(4, container=Container(link_type=127)).data,
    "3 Nexmon packets of a length that fits no firmware": nexmon_of(b"\x11" * 301),
    "3 Nexmon packets whose length and bandwidth": nexmon_of(made.nexmon_payload(np.ones(128))[:274]),
    "none of its frames can be used: 3 all zero": nexmon_of(made.nexmon_payload(np.zeros(64))),
    "intel5300 data: a record cut off after 100 bytes": written("intel5300-20").data[:100],
    "intel5300 data: 9 802.11 frames": made.intel_record(b"\xc1" + made.mpdu(made.MAC)) * 9,
    "atheros data: 5 records without CSI": made.atheros_record(0, b"", 0, 0, 0) * 5,
    "atheros data: 6 records whose antenna counts": made.atheros_record(0, bytes(100), 3, 3, 56) * 6,
    "feitcsi data: 6 records with an unknown number": (made.ax_header(0, 40, 1, 1, 10, 0) + bytes(40)) * 6,
    "picoscenes data: 2 from a device other than": made.picoscenes(2, 0x1234).data,
    "esp32 data: 2 lines whose count of numbers": made.esp32(2, stored=np.r_[-30:30]).data,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_says_what_was_seen_and_why(read, message):
    with pytest.raises(dorf.DorfError, match=f"capture.bin: .*{message}"):
        read(REFUSALS[message])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"carrier_hz": 5.32}, "for 5.32 GHz, give 5.32e9"),
        ({"transmitter": "router"}, "must be a MAC address"),
        ({"shape": 3}, "shape must be"),
        ({"shape": (2, 2)}, "no frames of shape 2x2; it has 20 of shape 3x1"),
        ({"group": 1}, "no frames in group 1"),
        ({"iq_order": "iq"}, "iq_order must be"),
        ({"chip": "bcm4339"}, "its format is intel5300"),
        ({"rate_hz": 0}, "rate_hz"),
    ],
)
def test_a_wrong_option_is_named(read, options, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(written("intel5300-20").data, **options)


def under_memory_cap(path, megabytes):
    """What `dorf info` prints when it may take only that much more memory than it starts with."""
    script = (
        "import dorf.cli, dorf.cli.info, resource\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        f"resource.setrlimit(resource.RLIMIT_AS, (used + ({megabytes} << 20),) * 2)\n"
        "dorf.cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "info", path], capture_output=True, text=True)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="needs an address space limit and sparse files"
)


@linux_only
@pytest.mark.parametrize(
    ("start", "size", "message"),
    [
        (written("intel5300-20").data, MAX_FILE_BYTES + 1, "larger than the limit of 4 GiB"),
        (b"", MAX_FILE_BYTES, "not a CSI capture"),
        (made.PCAP.header + struct.pack("<4I", 0, 0, 2**32 - 1, 2**32 - 1), 10**6, "1 damaged"),
    ],
    ids=["too-large", "zeros", "huge-length"],
)
def test_refusals_need_little_memory(saved, start, size, message):
    with (path := saved(start)).open("ab") as file:
        file.truncate(size)
    assert message in under_memory_cap(path, 64)


def zip_bomb(rows):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("log.csv", rows)
    return file.getvalue()


ROW = written("esp32-tool").frames[0]
BOMBS = {
    "gzip": (lambda: gzip.compress(ROW * 20_000) * 1000, "limit of 100 times"),
    "zip": (lambda: zip_bomb(bytes(70 << 20)), "limit of 100 times"),
    "a million columns": (lambda: (b"7," * 10**6 + b"\n") * 20, "limit of 1 MiB"),
    "a million names": (lambda: b"csi_7," * 10**6 + b"\n" + b"7," * 10**6, "limit of 1 MiB"),
}


@linux_only
@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_is_refused_with_little_memory(saved, bomb):
    make, message = BOMBS[bomb]
    assert message in under_memory_cap(saved(make()), 256)


@linux_only
@pytest.mark.parametrize("megabytes", [10, 50])
def test_running_out_of_memory_is_a_plain_error(saved, megabytes):
    assert "not enough memory" in under_memory_cap(saved(written("intel5300-20").data * 5000), megabytes)

"""Reading a source while it arrives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dorf
from dorf.reading import Stream
from support import captures as made
from support.captures import MAC, OTHER_MAC, VARIANTS, written
from support.following import follow, series

chunk_sizes = st.lists(st.integers(1, 3000), min_size=1, max_size=5).map(lambda sizes: [*sizes, 200])


@pytest.mark.parametrize("variant", VARIANTS)
@settings(max_examples=4)
@given(sizes=chunk_sizes)
def test_a_stream_gives_what_the_file_does(read, variant, sizes):
    file = written(variant, 40)
    stream, captures, _ = follow(file.data, sizes)
    (live,), whole = series(captures), read(file.data)
    np.testing.assert_array_equal(live.csi, whole.csi)
    np.testing.assert_allclose(live.times, whole.times, atol=1e-9)
    assert (stream.format, stream.skipped, stream.left_out) == (whole.info.format, whole.info.skipped, {})


@pytest.mark.parametrize("variant", ["nexmon-pcapng", "intel5300-monitor", "atheros-flag", "esp32-base64"])
def test_one_byte_at_a_time(variant):
    written(variant).check(*series(follow(written(variant).data, [1])[1]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_header_and_an_offset_make_a_file(read, variant):
    file = written(variant)
    stream, _, offsets = follow(file.data)
    file.check(read(stream.header + file.data[offsets[5] :]), slice(5, None))


def takeover():
    """One second from one transmitter at 20 MHz, then six from it at 40 MHz."""
    return made.atheros(100, 20, 1, 1).data + made.atheros(600, 40, 1, 1, start=1_000_000).data


@given(sizes=chunk_sizes, places=st.lists(st.floats(0, 1), max_size=8), junk=st.binary(max_size=30))
@settings(max_examples=10)
def test_chunk_sizes_change_nothing_even_with_damage_and_a_new_shape(sizes, places, junk):
    data = bytearray(takeover())
    for place in places:
        data[int(place * len(data)) : int(place * len(data)) + 9] = junk
    (one, whole, offsets), (many, parts, same_offsets) = follow(data, [len(data)]), follow(data, sizes)
    assert (one.skipped, one.left_out, offsets) == (many.skipped, many.left_out, same_offsets)
    for first, second in zip(series(whole), series(parts), strict=True):
        np.testing.assert_array_equal(first.csi, second.csi)
        np.testing.assert_array_equal(first.times, second.times)


def test_the_stream_turns_to_a_shape_that_has_taken_over():
    before, after = series(follow(takeover())[1])
    assert (before.csi.shape[1:], after.csi.shape[1]) == ((56, 100), 114)
    assert after.times[0] < 4.1 and after.times[-1] == pytest.approx(6.99)


def test_beacons_do_not_take_over_while_the_source_stalls():
    beacons = made.atheros(600, mac=OTHER_MAC, start=500_000).frames[::10]
    data = made.atheros(50).data + b"".join(beacons) + made.atheros(50, start=6_500_000).data
    stream, captures, _ = follow(data)
    (live,) = series(captures)
    assert (live.info.transmitter, len(live.times)) == (MAC, 100)
    assert stream.left_out == {"from other transmitters": 60}


def test_time_goes_on_after_a_restart_and_a_late_frame_is_left_out():
    first = made.intel5300(30, start=50_000_000).frames
    stream, captures, _ = follow(b"".join([*first, first[-3]]) + made.intel5300(30).data)
    np.testing.assert_allclose(series(captures)[0].times, np.r_[0:30, 129:159] / made.RATE_HZ, atol=1e-9)
    assert stream.left_out == {"with a stray timestamp": 1}


def test_packets_of_neighbouring_frames_may_be_mixed():
    file = made.nexmon(30, 20, made.grid(range(2), 1), chip="bcm4366c0")
    packets = np.frombuffer(b"".join(file.frames), np.uint8).reshape(60, -1).copy()
    packets[[21, 22]] = packets[[22, 21]]
    file.check(*series(follow(file.header + packets.tobytes())[1]))


@pytest.mark.parametrize("variant", ["nexmon-pi-20", "intel5300-20", "esp32-tool", "feitcsi-20"])
def test_a_flush_inside_a_record_loses_nothing(variant):
    file, stream = written(variant), Stream()
    middle = len(file.data) // 2 + 30
    parts = stream.feed(file.data[:middle]), stream.flush(), stream.feed(file.data[middle:]), stream.flush()
    file.check(*series(part for part in parts if part))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "it is empty"),
        (b"login: " * 20, {}, 'starts with "login: '),
        (written("atheros-20").data, {"transmitter": OTHER_MAC}, f"no frames from {OTHER_MAC}.* from {MAC}"),
    ],
    ids=["empty", "text", "other-transmitter"],
)
def test_a_stream_without_frames_says_why(data, options, message):
    stream, captures, _ = follow(data, **options)
    assert not captures
    with pytest.raises(dorf.DorfError, match=message):
        stream.check()


def test_endless_garbage_is_refused():
    stream = Stream()
    with pytest.raises(dorf.DorfError, match="not a CSI capture"):
        for _ in range(100):
            stream.feed(b"garbage " * 8192)

"""Every layout of an ESP32's list."""

import numpy as np
import pytest

import dorf
from support import captures as made
from support.captures import ASCENDING, FFT_ORDER, LEGACY, MAC, USED, USED_HE
from support.following import follow, series
from support.tables import Recording

RADAR_40 = USED[40][np.abs(USED[40]) != 30]
ALTERNATE = LEGACY[LEGACY % 2 == 0]


def log(rows, dialect, *, wide=False, stbc=False, secondary=0, stated=None):
    radio = {"wide": wide, "stbc": stbc, "secondary": secondary, "mac": MAC}
    lines = (
        made.esp32_line(dialect, 10_000 * index, row, **radio, stated=stated or len(row))
        for index, row in enumerate(rows)
    )
    return "".join(f"CSI_DATA,{line}\n" for line in lines).encode()


def after_legacy(rows, stored):
    return np.c_[Recording.of().bytes(stored), rows]


def around(edge):
    return np.r_[-edge : edge + 1]


NEW_CHIPS = [
    *[(streams, USED[20], around(28)) for streams in (1, 2)],
    *[(streams, USED[40], around(58)) for streams in (1, 2)],
    *[(streams, USED[40], np.r_[-64:64]) for streams in (1, 2)],
    (2, USED[20], ASCENDING),
    (1, LEGACY, ASCENDING),
    (1, LEGACY, around(26)),
    (1, USED_HE[20], around(122)),
    (1, USED_HE[20], np.r_[-128:128]),
    *[(streams, tones, tones) for tones in (USED[20], USED[40]) for streams in (1, 2)],
    *[(1, tones, tones) for tones in (ALTERNATE, LEGACY, USED_HE[20])],
]


@pytest.mark.parametrize(("streams", "tones", "stored"), NEW_CHIPS, ids=lambda item: np.size(item))
@pytest.mark.parametrize("order", [np.asarray, np.fft.ifftshift], ids=["ascending", "fft"])
@pytest.mark.parametrize("dialect", ["c6", "radar"])
def test_the_values_decide_the_layout_on_the_c5_and_c6(read, dialect, order, streams, tones, stored):
    if dialect == "radar" and len(stored) == 64 and streams == 2:
        pytest.skip("with the older chips' columns, that is an LLTF and an HT-LTF")
    rec = Recording.of(streams, tones)
    rec.check(read(log(rec.bytes(order(stored)), dialect)))


@pytest.mark.parametrize(
    ("streams", "tones", "wide"),
    [(1, USED[20], False), (2, USED[20], False), (1, RADAR_40, True), (2, RADAR_40, True)],
)
def test_esp_radar_prints_the_used_tones_of_each_field(saved, streams, tones, wide):
    rec = Recording.of(streams, tones)
    path = saved(log(after_legacy(rec.bytes(tones), LEGACY), "radar", wide=wide, secondary=int(wide)))
    rec.check(dorf.read(path))
    assert dorf.read_frames(path)[3].value(0, 0, -26) == Recording.of().csi[0, 0, 3]


@pytest.mark.parametrize(("streams", "stored"), [(1, np.r_[-30:34]), (2, np.r_[-30:32]), (1, FFT_ORDER)])
def test_the_nulls_overrule_the_columns(read, streams, stored):
    rec = Recording.of(streams, USED[20])
    rows = after_legacy(rec.bytes(stored), ASCENDING)
    rec.check(capture := read(log(np.pad(rows, ((0, 0), (0, 4 * (streams - 1)))), "esp-csi", secondary=2)))
    assert "wrong places" in capture.info.corrected


def test_12_bit_words_are_unpacked(read):
    rec = Recording(15 * Recording.of(tones=ALTERNATE).csi, ALTERNATE)
    packed = (rec.bytes(ALTERNATE) & 0xFFF).astype("<u2").view("i1")
    rec.check(capture := read(log(np.pad(packed, ((0, 0), (0, 2))), "c6")))
    assert "12-bit" in capture.info.corrected


@pytest.mark.parametrize(("stored", "secondary"), [(FFT_ORDER, 0), (ASCENDING, 1)])
@pytest.mark.parametrize("has_ht", [False, True])
def test_amplitude_builds_are_read_in_files_and_streams(read, stored, secondary, has_ht):
    tones = USED[20] if has_ht else LEGACY
    rec = Recording(np.abs(Recording.of(tones=tones).csi).round(), tones)
    rows = np.c_[np.abs(Recording.of().rows(stored))[:, : 64 * has_ht], rec.rows(stored).real].astype(int)
    data = log(rows, "esp-csi", secondary=secondary, stated=256)
    for capture in (read(data), read(data, iq_order="imaginary-first"), *series(follow(data)[1])):
        rec.check(capture, has_phase=False)


@pytest.mark.parametrize(("stored", "secondary"), [(FFT_ORDER, 0), (ASCENDING, 1)])
def test_pairs_that_happen_to_be_positive_are_no_amplitudes(read, stored, secondary):
    rec = Recording(np.abs(Recording.of().csi).round() * (1 + 1j), LEGACY)
    rec.check(read(log(rec.bytes(stored), "esp-csi", secondary=secondary, stated=256)))


@pytest.mark.parametrize("dialect", ["c6", "esp-csi"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.random.default_rng(0).integers(-99, 99, (40, 104)), "like noise"),
        (np.roll(Recording.of().bytes(), 30, axis=1), "nulls are out of place"),
    ],
)
def test_a_layout_that_leaves_zeros_or_noise_is_never_accepted(read, dialect, rows, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(log(rows, dialect))


def test_tones_that_are_always_zero_are_dropped(read):
    rec = Recording.of()
    rec.check(capture := read(log(after_legacy(rec.bytes(), FFT_ORDER), "esp-csi")))
    assert capture.info.corrected


@pytest.mark.parametrize("text", [b"\x1b[0m", b",[walk]", b" I (50) wifi: [1 2]"])
@pytest.mark.parametrize("dialect", ["tool", "esp-csi"])
def test_text_after_a_row_changes_nothing(read, dialect, text):
    rec = Recording.of()
    rec.check(read(log(rec.bytes(ASCENDING), dialect, secondary=1).replace(b"\n", text + b"\n")))


def test_columns_in_another_order_are_read_by_their_names(read):
    def exchanged(line):
        cells = line.split(b",")
        cells[18], cells[20] = cells[20], cells[18]
        return b",".join(cells)

    rec = Recording.of(tones=USED[20])
    lines = [
        made.written("esp32-ht20").header,
        *log(after_legacy(rec.bytes(), FFT_ORDER), "esp-csi").splitlines(True),
    ]
    rec.check(read(b"".join(map(exchanged, lines))))

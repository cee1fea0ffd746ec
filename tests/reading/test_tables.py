"""Text tables, as people's scripts and spreadsheets save them."""

import csv
import io
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dorf
from dorf.reading import Stream
from support import captures as made
from support.captures import ASCENDING, FFT_ORDER, MAC, OTHER_MAC
from support.following import follow, series
from support.tables import AMPLITUDES, WITH_PHASE, Recording, joined, numbered, table

ONE = Recording.of()
FORMS = {name: write(ONE) for name, write in (WITH_PHASE | AMPLITUDES).items()}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_capture(read, form):
    ONE.check(capture := read(FORMS[form]), has_phase=form in WITH_PHASE)
    assert capture.info.format == "table"


@pytest.mark.parametrize("form", FORMS)
def test_a_stream_gives_what_the_file_does(form):
    ONE.check(*series(follow(FORMS[form], [1, 300, 7])[1]), has_phase=form in WITH_PHASE)


def resaved(data, cell=str, before=(), **dialect):
    rows = ([*before, *map(cell, row)] for row in csv.reader(io.StringIO(data.decode())))
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def with_decimal_comma(cell):
    return cell.replace(".", ",") if re.fullmatch(r"[-+(\d.ej)]+", cell) else cell


SAME = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "no last line end": bytes.rstrip,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "empty rows": lambda data: data.replace(b"\n", b"\n\n,,,\n  \n"),
    "title": lambda data: b"Kitchen, day 2\nsep=,\n\n" + data,
    "typographic minus": lambda data: re.sub(rb"(?<=[,(])-", "\u2212".encode(), data),
    "upper case": bytes.upper,
    "semicolons": lambda data: resaved(data, delimiter=";"),
    "tabs": lambda data: resaved(data, delimiter="\t"),
    "bars": lambda data: resaved(data, delimiter="|"),
    "decimal comma": lambda data: resaved(data, with_decimal_comma, delimiter=";"),
    "quoted decimal comma": lambda data: resaved(data, with_decimal_comma),
    "all quoted": lambda data: resaved(data, quoting=csv.QUOTE_ALL),
    "spaces": lambda data: data.replace(b",", b", "),
    "empty first column": lambda data: resaved(data, before=[""]),
    "last separator": lambda data: data.replace(b"\n", b",\n"),
    "each line one cell": lambda data: b"".join(
        b'"%s"\n' % row for row in data.replace(b'"', b'""').splitlines()
    ),
}


@pytest.mark.parametrize("change", SAME)
@pytest.mark.parametrize(
    "form",
    [
        "bracketed list",
        "bare list",
        "column per number",
        "no header",
        "Python's complex",
        "amplitude and phase",
        "named",
        "with nulls",
    ],
)
def test_the_way_of_saving_changes_nothing(read, form, change):
    ONE.check(read(SAME[change](FORMS[form])), has_phase=form in WITH_PHASE)


def test_a_header_that_comes_again_is_no_loss(read):
    header, *rows = FORMS["column per number"].splitlines(keepends=True)
    ONE.check(read(b"".join([header, *rows[:9], header, *rows[9:]])))


@pytest.mark.parametrize(
    ("links", "tones"), [(3, made.GROUPED[20]), (9, made.GROUPED[20]), (3, made.USED[40]), (2, made.USED[20])]
)
@pytest.mark.parametrize("interleaved", [False, True])
def test_several_links_are_told_apart(read, links, tones, interleaved):
    rec = Recording.of(links, tones)
    rows = rec.csi.transpose(2, 1, 0).reshape(40, -1) if interleaved else rec.rows()
    rec.check(read(table("", lambda i, t, row: joined(row), rows)), has_clock=False)
    rec.check(read(table("", lambda i, t, row: joined(row), np.abs(rows))), has_clock=False, has_phase=False)


def test_tones_of_no_known_plan_are_numbered_one_after_another(read):
    rec = Recording.of(tones=np.arange(-22, 21), count=50)
    rec.check(
        capture := read(table("", lambda i, t, row: joined(row), np.abs(rec.rows()))),
        has_phase=False,
        has_clock=False,
    )
    assert "no known plan" in capture.info.layout[1]


def test_guards_show_the_order_when_the_first_values_were_cut_off(read):
    rec = Recording.of(count=70)
    capture = read(table("", lambda i, t, row: joined(row[4:]), rec.bytes()))
    np.testing.assert_array_equal(capture.csi, rec.csi[:, rec.tones != 1])


@pytest.mark.parametrize("block", range(4))
def test_a_narrow_frame_in_a_wide_fft_gives_only_its_tones(read, block):
    rows = np.random.default_rng(0).normal(size=(40, 256, 2)) @ [1, 1j]
    rows[:, 64 * block :][:, :64] = ONE.rows(ASCENDING)
    ONE.check(read(table("", lambda i, t, row: joined(row), rows)), has_clock=False)


def test_junk_in_the_nulls_and_over_a_tone_is_dropped(read):
    rows = Recording.of(tones=made.USED[20]).rows(FFT_ORDER)
    rows[:, [0, *range(28, 36)]] = 7000 + 900j
    assert (
        read(table("", lambda i, t, row: joined(row), rows)).info.subcarriers.tolist()
        == made.USED[20][:-1].tolist()
    )


def test_the_order_of_the_tones_is_chosen_row_by_row(read):
    rows = np.where(np.arange(40)[:, None] % 3, ONE.bytes(FFT_ORDER), ONE.bytes(ASCENDING))
    ONE.check(read(table("", lambda i, t, row: joined(row), rows)), has_clock=False)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda row: row[:-9], "another count of numbers"),
        (lambda row: np.roll(row, 12), "nulls are out of place"),
        (lambda row: np.r_[row[:9], np.nan, row[10:]], "NaN or infinity"),
        (lambda row: np.r_[row[:9], ["1?"], row[10:]], "cut or damaged"),
    ],
)
@pytest.mark.parametrize("index", [0, 35])
def test_a_damaged_row_is_skipped_and_counted(read, damage, reason, index):
    capture = read(table("", lambda i, t, row: joined(damage(row) if i == index else row), ONE.bytes()))
    np.testing.assert_array_equal(capture.csi, np.delete(ONE.csi, index, -1))
    [(said, count)] = capture.info.skipped.items()
    assert reason in said and count == 1


@pytest.mark.parametrize("index", [3, 35])
@pytest.mark.parametrize("end", [b"", b"\n"])
def test_a_cut_list_among_indented_rows_costs_only_its_row(read, index, end):
    def line(i, seconds, row):
        return f"{seconds:8.3f},{row.tolist()}"[: 100 if i == index else None]

    data = table("", line, ONE.bytes()).rstrip() + end
    for capture in (whole := read(data), series(follow(data, [1, 300, 7])[1])[0]):
        np.testing.assert_array_equal(capture.csi, np.delete(ONE.csi, index, -1))
    assert sum(whole.info.skipped.values()) == 1


def test_transmitters_and_receivers_are_never_mixed(read):
    def line(index, seconds, row):
        return f"{seconds},{'ab'[index % 2]},{OTHER_MAC if index % 10 == 1 else MAC},11,{joined(row)}"

    data = table(f"time,node_id,src_mac,channel,{numbered('v{}', 128)}", line, ONE.bytes())
    capture = read(data)
    np.testing.assert_array_equal(capture.csi, ONE.csi[..., ::2])
    assert capture.info.left_out == {"from other receivers": 16, "from other transmitters": 4}
    assert (capture.info.carrier_hz, read(data, group=1).csi.shape[-1]) == (2462e6, 16)


def test_without_a_clock_the_rate_gives_one(read):
    data = table(f"id,{numbered('c{}', 128)}", lambda i, t, row: f"{i},{joined(row)}", ONE.bytes())
    ONE.check(read(data), has_clock=False)
    ONE.check(read(data, rate_hz=100))
    ONE.check(*series(follow(data, rate_hz=100)[1]))
    assert all(part.times is None for part in follow(data)[1])


def test_a_clock_of_two_possible_units_is_not_guessed(read):
    def with_name(name):
        return table(f"{name},csi", lambda i, t, row: f'{1000 * i},"{row.tolist()}"', ONE.bytes())

    with pytest.raises(dorf.AmbiguousError, match=r'time_unit="us" .--time-unit us. or time_unit="ms"'):
        read(with_name("timestamp"))
    assert read(with_name("timestamp"), time_unit="ms").times[1] == 1
    assert read(with_name("timestamp"), rate_hz=500).times[1] == 0.002
    assert read(with_name("timestamp_us")).times[1] == 0.001


def test_the_order_of_parts_and_tones_can_be_given(read):
    flat = Recording(
        np.exp(2j * np.pi * np.random.default_rng(0).random(40))
        * (500 + made.LEGACY[None, :, None] ** 2 / 9),
        made.LEGACY,
    )
    data = table("", lambda i, t, row: joined(row.view(float)), np.ascontiguousarray(flat.rows()))
    with pytest.raises(dorf.AmbiguousError, match=r"tone_order=.*; and iq_order="):
        read(data)
    flat.check(read(data, tone_order="ascending", iq_order="real-first"), has_clock=False)
    other = read(data, tone_order="fft", iq_order="imaginary-first")
    np.testing.assert_allclose(other.csi, 1j * np.fft.fftshift(flat.csi, 1).conj(), atol=0.01)


RNG = np.random.default_rng(0)
REFUSALS = {
    "no nulls, and do not change smoothly": RNG.integers(-99, 99, (40, 128)),
    "no nulls, and do not change": RNG.random((40, 20)) * 10.0 ** RNG.integers(0, 4, 20),
    "as phases or standardised values are": np.unwrap(np.angle(ONE.rows() / ONE.rows()[:, 26:27])),
    "a row must be a frame, not a subcarrier": np.abs(Recording.of(count=3000).rows().T),
    "limit of 16,384 numbers": np.ones((3, 20_000), int) * 7,
    "limit of 1 MiB": np.ones((2, 10**6), int) * 7,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_other_tables_are_refused_with_the_cause(read, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(table("", lambda i, t, row: joined(row), REFUSALS[message]))


OBJECTS = [{"time": index / 100, "csi": row.tolist()} for index, row in enumerate(ONE.bytes())]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("repeats", [1, 30])
def test_a_json_array_is_refused_with_the_cause(read, indent, repeats):
    with pytest.raises(dorf.DorfError, match="one JSON array"):
        read(json.dumps(OBJECTS * repeats, indent=indent).encode())


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_json_array_with_an_object_on_each_line_is_read(read, indent):
    ONE.check(read(("[\n" + ",\n".join(indent + json.dumps(each) for each in OBJECTS) + "\n]\n").encode()))


@pytest.mark.parametrize("form", [rb"(\1)", rb"\1-"])
def test_negative_numbers_as_accountants_write_them_are_refused(read, form):
    with pytest.raises(dorf.DorfError, match="spreadsheet's number format"):
        read(re.sub(rb"-(\d+)", form, FORMS["column per number"]))


@pytest.mark.parametrize("count", [64, 300, 1000])
def test_a_row_for_each_subcarrier_is_never_taken_for_a_frame(read, count):
    rec = Recording.of(count=count)
    with pytest.raises(dorf.DorfError, match="a row must be a frame"):
        read(table("", lambda i, t, row: joined(row), np.abs(rec.rows().T)))


def test_a_stream_that_stalls_early_waits_for_more_rows():
    stream, lines = Stream(), FORMS["column per number"].splitlines(keepends=True)
    parts = stream.feed(b"".join(lines[:3])), stream.flush(), stream.feed(b"".join(lines[3:])), stream.flush()
    ONE.check(*series(part for part in parts if part))
    assert stream.header == lines[0]


@settings(max_examples=200)
@given(
    form=st.sampled_from(list(FORMS)),
    place=st.floats(0, 1),
    junk=st.text('0123456789,;.-e"[]j \n', max_size=6),
)
def test_a_mutated_table_gives_a_sound_capture_or_a_dorf_error(read, form, place, junk):
    data = bytearray(FORMS[form])
    start = int(place**3 * len(data))
    data[start : start + 3] = junk.encode()
    try:
        capture = read(data)
    except dorf.DorfError:
        return
    assert np.isfinite(capture.csi).all() and capture.csi.shape[-1] >= 36


def test_info_shows_how_a_table_was_read(cli, saved):
    path = saved(FORMS["column per number"])
    text = " ".join(cli("info", path).stdout.split())
    assert "read as values: columns 'csi_0' to 'csi_127', as imaginary and real parts" in text
    assert "tones: 64 tones with nulls, in FFT order clock: column 'time', in seconds" in text
    assert json.loads(cli("info", path, "--json", "--rate", 20).stdout)["rate_hz"] == 20

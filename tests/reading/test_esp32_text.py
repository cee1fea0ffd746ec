"""ESP32 logs as terminals, editors and spreadsheets save them."""

import csv
import io
import re

import pytest

import dorf
from support.captures import written

DIALECTS = ["esp32-tool", "esp32-ht40", "esp32-radar", "esp32-c5"]
BOOT = b"ets Jun  8 2016 00:22:57\r\n\xff\xfe\x00rst:0x1\r\n\x1b[0;32mI (31) boot: ESP-IDF\x1b[0m\r\n"


def resaved(data, cell=str, before=(), after=(), **dialect):
    rows = ([*before, *map(cell, row), *after] for row in csv.reader(data.decode().splitlines()))
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def numbers_as(form):
    return lambda cell: form.format(int(cell)) if re.fullmatch(r"-?\d+", cell) else cell


SAME = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "no last line end": bytes.rstrip,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "empty rows": lambda data: data.replace(b"\n", b"\n\n,,,\n  \n"),
    "upper case": bytes.upper,
    "lower case": bytes.lower,
    "semicolons": lambda data: resaved(data, delimiter=";"),
    "tabs": lambda data: resaved(data, delimiter="\t"),
    "all quoted": lambda data: resaved(data, quoting=csv.QUOTE_ALL),
    "spaces": lambda data: data.replace(b",", b", "),
    "index column": lambda data: resaved(data, before=["7"]),
    "host time after": lambda data: resaved(data, after=["1700000000.25"]),
    "terminal time before": lambda data: data.replace(b"CSI_DATA,", b"12:00:01.250 -> CSI_DATA,"),
    "floats": lambda data: resaved(data, numbers_as("{:.1f}")),
    "each line one cell": lambda data: b"".join(
        b'"%s"\n' % row for row in data.replace(b'"', b'""').splitlines()
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("change", SAME)
def test_the_way_of_saving_changes_nothing(read, dialect, change):
    clean, capture = read(written(dialect).data), read(SAME[change](written(dialect).data))
    written(dialect).check(capture)
    assert (capture.times == clean.times).all() and (capture.rssi_dbm == clean.rssi_dbm).all()
    assert (capture.info.dialect, capture.info.transmitters) == (clean.info.dialect, clean.info.transmitters)
    assert not capture.info.skipped and not capture.info.trailing_bytes


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("start", [b"Kitchen, day 2\n", "Küche\n".encode("latin-1"), BOOT])
def test_a_title_or_boot_messages_cost_no_frame(read, dialect, start):
    written(dialect).check(read(start + written(dialect).data))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_lost_line_ends_cost_no_frame(read, dialect):
    written(dialect).check(read(b"".join(frame.rstrip() for frame in written(dialect).frames)))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("form", ["{:,}", "{:.2E}"])
def test_reformatted_numbers_are_refused_with_the_cause(read, dialect, form):
    with pytest.raises(dorf.DorfError, match=r"20 lines with a column that is no plain integer"):
        read(resaved(written(dialect, start=35_000_000).data, numbers_as(form)))


def test_a_log_without_its_first_column_is_read_as_a_table(read):
    clean, capture = (
        read(written("esp32-ht40").data),
        read(written("esp32-ht40").data.replace(b"CSI_DATA,", b"")),
    )
    written("esp32-ht40").check(capture)
    assert capture.info.format == "table" and (capture.times == clean.times).all()

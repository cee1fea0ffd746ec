"""One channel, saved in the forms that people's scripts give it."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from support import captures as made
from support.captures import ASCENDING, FFT_ORDER, LEGACY, MAC

START_S = 1_700_000_000


def radio_channel(links, tones, count, seed=0):
    """Whole numbers whose phase jumps from frame to frame, as a receiver's does."""
    rng, place = np.random.default_rng(seed), tones[:, None] / np.abs(tones).max()
    level = rng.uniform(25, 60, (links, 1, 1))
    static = level * (1 + 0.25 * np.exp(2j * np.pi * (rng.random((links, 1, 1)) - 0.6 * place)))
    moving = 4 * np.exp(2j * np.pi * (np.arange(count) / 10 - 1.3 * place))
    jumps = np.exp(2j * np.pi * (rng.random(count) - rng.uniform(0.2, 0.5, count) * place))
    return np.round((static + moving) * jumps + rng.normal(size=(links, len(tones), count, 2)) @ [0.5, 0.5j])


@dataclass(frozen=True)
class Recording:
    """(link, tone, time) values at 100 frames a second."""

    csi: np.ndarray
    tones: np.ndarray

    @classmethod
    def of(cls, links=1, tones=LEGACY, count=40):
        return cls(radio_channel(links, tones, count), tones)

    @property
    def seconds(self):
        return np.arange(self.csi.shape[-1]) / 100

    def rows(self, stored=None):
        """A row of complex values for each frame, link after link. `stored` is the tone at each place."""
        stored = self.tones if stored is None else stored
        full = np.zeros((len(self.csi), len(stored), self.csi.shape[-1]), complex)
        full[:, [stored.tolist().index(tone) for tone in self.tones]] = self.csi
        return full.reshape(-1, full.shape[-1]).T

    def bytes(self, stored=FFT_ORDER):
        """An ESP32's numbers."""
        return made.pairs(self.rows(stored), True).reshape(self.csi.shape[-1], -1)

    def check(self, capture, *, has_phase=True, has_clock=True):
        assert capture.info.has_phase == has_phase
        np.testing.assert_array_equal(capture.info.subcarriers, self.tones)
        np.testing.assert_allclose(capture.csi, self.csi if has_phase else np.abs(self.csi), atol=0.02)
        if has_clock:
            np.testing.assert_allclose(capture.times, self.seconds, atol=1e-6)
        else:
            assert capture.times is None
        assert not (capture.info.skipped or capture.info.left_out or capture.info.trailing_bytes)


def joined(values, separator=",", form="{}"):
    return separator.join(map(form.format, np.asarray(values).tolist()))


def numbered(stem, count, start=0):
    return ",".join(stem.format(index) for index in range(start, start + count))


def date(seconds, form="%Y-%m-%d %H:%M:%S.%f"):
    """It passes midnight."""
    return (datetime(2024, 1, 2, 23, 59, 59, 900_000) + timedelta(seconds=seconds)).strftime(form)


def table(header, line, *columns):
    """`line` makes the text of a row from its index, its time and its item of each of `columns`."""
    rows = (line(index, index / 100, *items) for index, items in enumerate(zip(*columns, strict=True)))
    return "".join(f"{text}\n" for text in [*[header] * bool(header), *rows]).encode()


def _ms(seconds):
    return round(5000 + 1000 * seconds)


def _us(seconds):
    """It wraps."""
    return round(2**32 - 50_000 + 1e6 * seconds) % 2**32


def _rssi(index):
    return -50 - index % 3


def _polar(row):
    return np.abs(row), np.angle(row)


def _reordered(data, order):
    return b"".join(b",".join(np.array(line.split(b","))[order]) + b"\n" for line in data.splitlines())


def _column_per_number(rec):
    header = f"time,rssi,{numbered('csi_{}', 128)},label"
    return table(header, lambda i, t, row: f"{t:.2f},{_rssi(i)},{joined(row)},wave", rec.bytes())


WITH_PHASE = {
    "bracketed list": lambda rec: table(
        "timestamp,rssi,mac,csi",
        lambda i, t, row: f'{START_S + t:.6f},{_rssi(i)},{MAC},"{row.tolist()}"',
        rec.bytes(),
    ),
    "list first": lambda rec: table(
        "data,label,time_us", lambda i, t, row: f"[{joined(row, ' ')} ],walk,{_us(t)}", rec.bytes(ASCENDING)
    ),
    "unquoted list": lambda rec: table("", lambda i, t, row: f"CSI,{_ms(t)},[{joined(row)}],3", rec.bytes()),
    "bare list": lambda rec: table("Time,CSI", lambda i, t, row: f'{date(t)},"{joined(row)}"', rec.bytes()),
    "list of spaces": lambda rec: table(
        "", lambda i, t, row: f"{_ms(t)},{_rssi(i)},{joined(row, ' ')}", rec.bytes()
    ),
    "list of semicolons": lambda rec: table(
        "", lambda i, t, row: f"{_ms(t)},{_rssi(i)},{joined(row, ';')}", rec.bytes()
    ),
    "list of pairs": lambda rec: table(
        "t,iq", lambda i, t, row: f'{t},"{row.reshape(-1, 2).tolist()}"', rec.bytes()
    ),
    "list as NumPy prints it": lambda rec: table("time,csi", lambda i, t, row: f'{t},"{row}"', rec.bytes()),
    "list of NumPy scalars": lambda rec: table(
        "time,csi", lambda i, t, row: f'{t},"{list(row)}"', rec.bytes()
    ),
    "column per number": _column_per_number,
    "columns shuffled": lambda rec: _reordered(
        _column_per_number(rec), np.random.default_rng(0).permutation(131)
    ),
    "one name for all": lambda rec: table(
        "seq,millis,csi_data,label", lambda i, t, row: f"{i},{_ms(t)},{joined(row)},1", rec.bytes()
    ),
    "no header": lambda rec: table(
        "", lambda i, t, row: f"{i},{_us(t)},{_rssi(i)},6,128,{joined(row)},{i // 20}", rec.bytes(ASCENDING)
    ),
    "numbers for names": lambda rec: table(
        f",{numbered('{}', 130)}", lambda i, t, row: f"{i},{_ms(t)},{joined(row)},0", rec.bytes()
    ),
    "own firmware": lambda rec: table(
        "", lambda i, t, row: f"CSI_DATA,{i},{MAC},{_rssi(i)},{_us(t)},128,{joined(row)}", rec.bytes()
    ),
    "serial monitor": lambda rec: table(
        "", lambda i, t, row: f"{date(t, '%H:%M:%S.%f')[:-3]} -> CSI: {joined(row, ' ')}", rec.bytes()
    ),
    "log lines": lambda rec: table(
        "",
        lambda i, t, row: f"\x1b[0;32mI (7) csi: ts={_ms(t)}, rssi={_rssi(i)}, data=[{joined(row)}]\x1b[0m",
        rec.bytes(),
    ),
    "JSON lines": lambda rec: table(
        "",
        lambda i, t, row: json.dumps({"ts": START_S * 1000 + _ms(t), "mac": MAC, "csi": row.tolist()}),
        rec.bytes(),
    ),
    "unsigned bytes": lambda rec: table("", lambda i, t, row: f"{_ms(t)},{joined(row % 256)}", rec.bytes()),
    "used tones": lambda rec: table(
        "", lambda i, t, row: f"{_ms(t)},{_rssi(i)},{joined(row)},0", rec.bytes(rec.tones)
    ),
    "used tones in FFT order": lambda rec: table(
        "", lambda i, t, row: f"{_ms(t)},{joined(row)}", rec.bytes(np.fft.ifftshift(rec.tones))
    ),
    "Python's complex": lambda rec: table(
        f"time,{numbered('_{}', 64)}", lambda i, t, row: f"{t},{joined(row)}", rec.rows(ASCENDING)
    ),
    "MATLAB's complex": lambda rec: table(
        "", lambda i, t, row: f"{_ms(t)},{joined(row, form='{0.real:g}{0.imag:+g}i')}", rec.rows(FFT_ORDER)
    ),
    "complex list": lambda rec: table("time,csi", lambda i, t, row: f'{t},"{row}"', rec.rows()),
    "named parts": lambda rec: table(
        f"time,{numbered('im{0},re{0}', 64)}", lambda i, t, row: f"{t},{joined(row)}", rec.bytes()
    ),
    "lists of parts": lambda rec: table(
        "imag,time,real", lambda i, t, row: f'"{row.imag.tolist()}",{t},"{row.real.tolist()}"', rec.rows()
    ),
    "amplitude and phase": lambda rec: table(
        f"time,{numbered('amplitude{}', 64, 1)},{numbered('phase{}', 64, 1)}",
        lambda i, t, row: f"{t},{joined(np.concatenate(_polar(row)))}",
        rec.rows(FFT_ORDER),
    ),
    "amplitude and phase, unnamed": lambda rec: table(
        "", lambda i, t, row: f"{START_S + t:.2f},{joined(np.concatenate(_polar(row)))}", rec.rows()
    ),
    "phase in degrees": lambda rec: table(
        f"time,{numbered('mag_{0},phase_{0}', 52)}",
        lambda i, t, row: f"{t},{joined(np.c_[np.abs(row), np.angle(row, deg=True)].ravel(), form='{:.3f}')}",
        rec.rows(),
    ),
}

AMPLITUDES = {
    "named": lambda rec: table(
        f"index,timestamp,{numbered('subcarrier_{}', 52)},activity",
        lambda i, t, row: f"{i},{date(t, '%d/%m/%Y %I:%M:%S.%f %p')},{joined(row, form='{:.2f}')},sit",
        np.abs(rec.rows()),
    ),
    "named by tone": lambda rec: table(
        f"time_s,{joined(np.fft.ifftshift(rec.tones), form='sc{}')}",
        lambda i, t, row: f"{t},{joined(row)}",
        np.abs(rec.rows(np.fft.ifftshift(rec.tones))),
    ),
    "with nulls": lambda rec: table(
        "",
        lambda i, t, row: f"CSI,{_ms(t)},{MAC},{_rssi(i)},6,64,{joined(row, form='{:.2f}')}",
        np.abs(rec.rows(FFT_ORDER)),
    ),
    "savetxt": lambda rec: table(
        "# my recording", lambda i, t, row: joined([t, *row, 2], " ", "{:.18e}"), np.abs(rec.rows())
    ),
    "list": lambda rec: table(
        "timestamp,amplitude", lambda i, t, row: f'{_ms(t)},"{row.tolist()}"', np.abs(rec.rows())
    ),
    "decibels": lambda rec: table(
        f"time,{numbered('amp_db_{}', 52)}",
        lambda i, t, row: f"{t},{joined(20 * np.log10(row))}",
        np.abs(rec.rows()),
    ),
}

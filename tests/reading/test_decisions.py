"""A table or an array is read rightly, or refused with the option that settles it."""

import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dorf
from dorf import simulate
from dorf.tones import USED_TONES
from support import captures as made
from support import forms
from support.following import follow, series
from support.tables import Recording, joined, numbered, radio_channel, table

ONE = Recording.of(count=100)
INTEL = Recording.of(3, made.GROUPED[20], 100)
REAL = [
    "captures/atheros/le_20mhz_3x2.dat",
    "captures/esp32/espcsi_ht40.csv",
    "captures/esp32/tool_legacy.csv",
    "captures/intel5300/monitor_1khz.dat",
    "captures/nexmon/pi_80mhz_header44.pcap",
    "data/gestures/kq_1_4.dat",
    "data/lamp/me/circle/000.npz",
    "data/pi/user1/falling/01.npz",
]
LENGTHS = st.sampled_from([1, 3, 10, 30, 52, 64, 100, 250])


def check_any_form(csi, tones, seed, path):
    saved = forms.saved(csi, tones, np.random.default_rng(seed))
    assert forms.outcome(saved, path) in ("equal", "settled"), (saved.form, saved.options)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("forms") / "capture"


@pytest.fixture(scope="module")
def real(shared):
    return cache(lambda name: dorf.read(shared / name))


@settings(max_examples=200)
@given(
    links=st.integers(1, 16),
    tones=st.sampled_from([made.GROUPED[20], made.LEGACY, made.USED[20], made.USED[40]]),
    frames=LENGTHS,
    seed=st.integers(0, 10**6),
)
def test_a_simulated_capture_in_any_form_is_never_wrong(path, links, tones, frames, seed):
    check_any_form(radio_channel(links, tones, min(frames, 100), seed), tones, seed, path)


@settings(max_examples=300)
@given(name=st.sampled_from(REAL), links=st.integers(1, 6), frames=LENGTHS, seed=st.integers(0, 10**6))
def test_a_real_capture_in_any_form_is_never_wrong(real, path, name, links, frames, seed):
    capture = real(name)
    # A table holds no tone numbers, so the right ones are those that follow from their count.
    tones = USED_TONES.get(capture.csi.shape[1], capture.info.subcarriers)
    check_any_form(capture.csi[:links, :, :frames], tones, seed, path)


def plain(rows, header=""):
    return table(header, lambda i, t, row: joined(row), rows)


def standardised(rows):
    return (rows - rows.mean(0)) / rows.std(0)


RNG = np.random.default_rng(0)
NOT_CSI = {
    "z-scores": standardised(np.abs(ONE.rows())),
    "wrapped phases": np.angle(INTEL.rows()),
    "phases from 0": np.angle(ONE.rows()) % (2 * np.pi),
    "unwrapped phases": np.unwrap(np.angle(ONE.rows())),
    "real parts": ONE.rows().real,
    "prices": RNG.uniform(20, 400, 30) * np.exp(RNG.normal(0, 0.01, (250, 30)).cumsum(0)),
    "temperatures": RNG.normal(20, 2, 52) + RNG.normal(0, 0.2, (250, 52)).cumsum(0),
}


@pytest.mark.parametrize("kind", NOT_CSI)
def test_what_is_not_csi_is_refused(read, kind):
    with pytest.raises(dorf.DorfError, match=r"no CSI|neither amplitudes"):
        read(plain(NOT_CSI[kind]))


@pytest.mark.parametrize("links", [5, 7, 10, 18, 24])
def test_any_count_of_links_is_found(read, links):
    rec = Recording.of(links, made.GROUPED[20])
    rec.check(read(plain(np.abs(rec.rows()))), has_phase=False, has_clock=False)


def test_links_that_lack_a_column_are_not_taken_for_one(read):
    with pytest.raises(dorf.DorfError, match="several links"):
        read(plain(np.abs(INTEL.rows())[:, :89]))


@pytest.mark.parametrize(
    ("name", "scale"), [("amp_dB_{}", "db"), ("amp{} (dB)", "db"), ("csi_dB{}", "db"), ("power_{}", "power")]
)
def test_the_scale_follows_from_a_name_or_the_option(read, name, scale):
    sizes = np.abs(ONE.rows())
    stored = 20 * np.log10(sizes) if scale == "db" else sizes**2
    for capture in (read(plain(stored, numbered(name, 52))), read(plain(stored), scale=scale)):
        ONE.check(capture, has_phase=False, has_clock=False)


def test_a_rising_column_with_another_name_is_no_clock(read):
    data = table(f"x_m,{numbered('csi_{}', 128)}", lambda i, t, row: f"{t},{joined(row)}", ONE.bytes())
    ONE.check(read(data), has_clock=False)
    ONE.check(read(data, clock="X_M", time_unit="s"))


def test_seconds_and_microseconds_make_one_clock(read):
    def line(index, seconds, row):
        return f"{1_700_000_000 + (index + 70) // 100},{(index + 70) % 100 * 10**4},{joined(row)}"

    ONE.check(read(table(f"ts_sec,ts_usec,{numbered('csi_{}', 128)}", line, ONE.bytes())))


def test_odd_first_rows_make_no_tone_a_clock(read):
    sizes = np.abs(ONE.rows())
    sizes[:33, 0] = np.linspace(1, 40, 33)
    capture = read(plain(sizes))
    assert capture.times is None and capture.csi.shape == (1, 52, 100)


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_row_for_each_antenna_gives_all_links(read, has_clock):
    def line(index, seconds, row):
        return f"{index // 3 / 100 if has_clock else ''},{index % 3 + 1},{joined(row)}"

    data = table(f"time,antenna,{numbered('csi_{}', 30)}", line, INTEL.rows().reshape(300, 30))
    INTEL.check(read(data), has_clock=has_clock)
    lines = data.splitlines(keepends=True)
    capture = read(b"".join(lines[:200] + lines[201:]), rate_hz=100)
    np.testing.assert_allclose(capture.csi, np.delete(INTEL.csi, 66, -1))
    np.testing.assert_allclose(capture.times, np.delete(INTEL.seconds, 66))


def test_each_of_many_links_may_have_its_own_row(read):
    rec = Recording.of(16, made.GROUPED[20], 60)

    def line(index, seconds, row):
        return f"{index // 16 / 100},{index % 16},{joined(row)}"

    rec.check(read(table(f"time,link,{numbered('csi_{}', 30)}", line, rec.rows().reshape(-1, 30))))


def test_a_link_that_is_zero_at_first_is_not_lost(read):
    sizes = np.tile(np.abs(INTEL.rows()), (15, 1))
    sizes[:600, 30:60] = 0
    capture = read(plain(sizes))
    assert capture.csi.shape == (3, 30, 900) and sum(capture.info.left_out.values()) == 600


def test_named_phases_may_be_unwrapped_over_time(read):
    phases = np.angle(INTEL.rows()) + 2 * np.pi * (np.arange(100)[:, None] // 3)
    header = f"{numbered('amp{}', 90)},{numbered('phase{}', 90)}"
    INTEL.check(read(plain(np.c_[np.abs(INTEL.rows()), phases], header)), has_clock=False)


def test_named_amplitudes_come_before_other_numbered_columns(read):
    header = f"{numbered('kp_{}', 34)},{numbered('amp_{}', 90)}"
    numbers = np.c_[np.tile(np.linspace(100, 300, 34), (100, 1)), np.abs(INTEL.rows())]
    INTEL.check(read(plain(numbers, header)), has_phase=False, has_clock=False)


@pytest.mark.parametrize("names", [["A", "B", "C"], ["amp_left_", "amp_mid_", "amp_right_"]])
def test_antennas_with_names_of_their_own_are_not_dropped(read, names):
    data = plain(np.abs(INTEL.rows()), ",".join(numbered(name + "{}", 30) for name in names))
    with pytest.raises(dorf.AmbiguousError, match=r"--columns 1\.\.90"):
        read(data)
    INTEL.check(read(data, columns="1..90"), has_phase=False, has_clock=False)


@pytest.mark.parametrize(
    "header",
    [
        f"{joined(np.arange(90) // 30)}\n{joined(np.arange(90) % 30)}",
        joined(5300 + 0.625 * (np.arange(90) % 30)),
    ],
    ids=["two levels", "frequencies"],
)
def test_a_header_of_numbers_is_no_frame(read, header):
    INTEL.check(read(plain(np.abs(INTEL.rows()), header)), has_phase=False, has_clock=False)


def test_a_row_of_nan_took_its_turn(read):
    sizes = np.abs(ONE.rows())
    sizes[50:60] = np.nan
    np.testing.assert_allclose(read(plain(sizes), rate_hz=100).times, np.delete(ONE.seconds, range(50, 60)))


def test_a_clock_may_count_milliseconds_with_a_fraction(read):
    data = table(
        f"time,{numbered('csi_{}', 128)}", lambda i, t, row: f"{10 * i + 0.5},{joined(row)}", ONE.bytes()
    )
    ONE.check(read(data))


@pytest.mark.parametrize(
    "arrays",
    [
        {"csi_real": INTEL.csi.real, "csi_imag": INTEL.csi.imag, "times": INTEL.seconds},
        {"amp_db": 20 * np.log10(np.abs(INTEL.csi)), "times": INTEL.seconds},
        {"csi": INTEL.csi, "times": 1.7e12 + 1000 * INTEL.seconds},
    ],
    ids=["parts", "decibels", "milliseconds"],
)
def test_listed_tones_hold_beside_other_names_and_units(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", subcarriers=made.GROUPED[40], **arrays)
    Recording(INTEL.csi, made.GROUPED[40]).check(
        dorf.read(tmp_path / "a.npz"), has_phase="amp_db" not in arrays
    )


def test_slow_times_in_the_own_layout_stay_seconds(tmp_path):
    np.savez(tmp_path / "a.npz", csi=INTEL.csi, times=2.0 * np.arange(100))
    assert dorf.read(tmp_path / "a.npz").times[-1] == 198


def test_a_transposed_table_is_read_with_the_option(read):
    data = plain(np.abs(INTEL.rows().T))
    with pytest.raises(dorf.DorfError, match='axes="subcarrier,time"'):
        read(data)
    INTEL.check(read(data, axes="subcarrier,time"), has_phase=False, has_clock=False)


def test_options_describe_a_table_that_shows_nothing(read):
    tones, noise = np.r_[7:15, -20:-8], np.random.default_rng(1).uniform(1, 9, (40, 44))
    options = {"links": 2, "axes": "time,subcarrier,link", "parts": "amplitude", "scale": "power"}
    capture = read(plain(noise), columns="3..42", tone_order="7..14,-20..-9", clock="none", **options)
    assert capture.info.subcarriers.tolist() == sorted(tones)
    wanted = np.sqrt(noise[:, 2:42]).reshape(40, 20, 2).T[:, np.argsort(tones)]
    np.testing.assert_allclose(capture.csi, wanted, rtol=1e-6)


def test_numbers_can_be_picked_from_a_list(read):
    data = table("csi", lambda i, t, row: f'"{[7, 8, *row.tolist(), 9]}"', ONE.bytes())
    ONE.check(read(data, columns="csi[3..130]"), has_clock=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": 7}, "cannot be read with links=7"),
        ({"columns": "nothing"}, "cannot be read with columns"),
        ({"columns": "1..999"}, "cannot be read with columns"),
        ({"clock": "when"}, "cannot be read with clock"),
        ({"scale": "bel"}, "scale must be"),
        ({"axes": "time,antenna"}, "axes must name"),
    ],
)
def test_an_option_that_does_not_fit_is_named(read, options, message):
    with pytest.raises(dorf.DorfError, match=message):
        read(plain(ONE.bytes()), **options)


def test_an_option_is_never_ignored(read):
    with pytest.raises(dorf.DorfError, match="scale does not apply"):
        read(b"".join(made.intel5300(20).frames), scale="db")


def test_a_skipped_row_took_its_turn_in_a_file_and_in_a_stream(read):
    data = table("", lambda i, t, row: joined(row[:50] if 40 <= i < 60 else row * (i != 80)), ONE.bytes())
    wanted = np.delete(ONE.seconds, [*range(40, 60), 80])
    for capture in (read(data, rate_hz=100), series(follow(data, [500], rate_hz=100)[1])[0]):
        np.testing.assert_allclose(capture.times, wanted)


def test_a_file_is_read_like_another_of_its_form(read):
    powers = plain(np.abs(ONE.rows()) ** 2 / 7)
    like = read(powers, scale="power", rate_hz=100).info.reading
    capture = read(powers, like=like)
    np.testing.assert_allclose(capture.csi, np.abs(ONE.csi) / 7**0.5, rtol=1e-5)
    np.testing.assert_allclose(capture.times, ONE.seconds)
    INTEL.check(read(plain(np.abs(INTEL.rows())), like=like), has_phase=False, has_clock=False)
    with pytest.raises(dorf.DorfError, match="neither amplitudes"):
        read(plain(NOT_CSI["z-scores"]), like=like)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Tables of unnamed (imaginary, real) pairs. Their delay shows that order, except in `odd.csv`."""
    folder = tmp_path_factory.mktemp("pairs")

    def save(path, csi, delay):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = csi[0].T * np.exp(-1j * delay * made.LEGACY)
        np.savetxt(path, np.stack([rows.imag, rows.real], -1).reshape(len(rows), -1), "%.5g", ",")

    for person in range(3):
        for number, label in enumerate(("circle", "push-pull")):
            for trial in range(4):
                capture = simulate.gesture(label, person=person, frames=200, seed=2 * trial + number).capture
                csi = capture.csi[:, np.isin(capture.info.subcarriers, made.LEGACY)]
                save(folder / "set" / f"p{person}" / label / f"{trial}.csv", csi, 0.5)
    save(folder / "set" / "p0" / "circle" / "odd.csv", csi, -0.5)
    save(folder / "new.csv", csi, 0)
    return folder


def test_one_odd_file_is_read_as_the_others_are(pairs):
    assert dorf.read(pairs / "set" / "p0" / "circle" / "odd.csv").info.iq_order == "real-first"
    data = dorf.load_dataset(pairs / "set", rate_hz=100)
    assert {trial.load()[0].info.iq_order for trial in data} == {"imaginary-first"}
    assert any("p0/circle/odd.csv, read with --iq-order real-first" in note for note in data.notes)


def test_a_set_of_two_kinds_of_file_is_refused(tmp_path):
    for trial in range(12):
        sizes = np.abs(radio_channel(1, made.LEGACY, 100, trial)[0].T)
        path = tmp_path / f"p{trial // 4}" / ("circle", "wave")[trial % 2] / f"{trial}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(plain(sizes if trial < 8 else 20 * np.log10(sizes) - 80))
    with pytest.raises(dorf.AmbiguousError, match=r"4 of 12 files.*--scale db"):
        dorf.load_dataset(tmp_path, rate_hz=100)


def test_a_model_reads_files_as_its_own_were_read(pairs, cli):
    assert "--iq-order" in cli("info", pairs / "new.csv", status=1).stderr
    trained = cli("train", pairs / "set", "--rate", 100, "-o", pairs / "m.dorf")
    assert trained.stderr.count("as imaginary and real parts") == 1
    done = cli("predict", pairs / "m.dorf", pairs / "new.csv", pairs / "set" / "p1" / "circle")
    assert done.stderr.count("Read as") == 1 and "imaginary and real parts" in done.stderr
    assert "100 frames a second" in done.stderr and len(done.stdout.splitlines()) == 5
    assert "imaginary and real parts" in cli("live", pairs / "m.dorf", "--source", pairs / "new.csv").stderr


def test_a_report_records_how_tables_were_read(pairs, cli, tmp_path):
    cli("evaluate", pairs / "set", "--rate", 100, "--report", tmp_path / "report.json")
    notes = json.loads((tmp_path / "report.json").read_text())["notes"]
    assert sum("as imaginary and real parts" in note for note in notes) == 1

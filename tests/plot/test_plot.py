"""The pictures show what was planted, in the units that their axes name."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import dorf
from dorf import DorfError, fast, plot, simulate
from dorf.simulate import Radio, Scene

SHIFT_HZ = 2 * 0.5 * 5.5e9 / 299_792_458


@pytest.fixture(scope="module")
def approach():
    """A reflector that shortens its path by 1 m/s."""
    scene = Scene(transmitters=[(0, 0, 0)], receivers=[(1, 0, 0)])
    radio = Radio(rate_hz=200, carrier_hz=5.5e9, subcarriers=242)

    def hand(times):
        return np.c_[7 - 0.5 * times, 0 * times, 0 * times]

    return simulate.observe(scene, hand, duration_s=2, radio=radio, area_m2=50).capture


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_spectrogram_and_its_peak_lie_at_the_doppler_shift(approach, ax):
    assert plot.spectrogram(approach, ax=ax) is ax and ax.get_ylabel() == "Doppler shift (Hz)"
    power = ax.images[0].get_array().mean(axis=1)
    assert np.linspace(*ax.get_ylim(), len(power))[power.argmax()] == pytest.approx(SHIFT_HZ, abs=2)
    assert np.median(ax.lines[0].get_ydata()) == pytest.approx(SHIFT_HZ, abs=1)
    assert ax.get_xlim() == pytest.approx((0, 2), abs=0.02)


def test_a_long_spectrogram_is_pooled_and_keeps_its_clock(ax):
    truth = simulate.stream(["push-pull"], rest_s=200, links=2)
    levels = plot.spectrogram(truth.capture, ax=ax).images[0].get_array().max(axis=0)
    assert len(levels) <= 2000
    assert (
        truth.spans[0].start < np.linspace(*ax.get_xlim(), len(levels))[levels.argmax()] < truth.spans[0].end
    )


def test_the_frequency_axis_fits_the_motion(approach, ax):
    assert SHIFT_HZ < plot.spectrogram(approach, ax=ax).get_ylim()[1] < 2.5 * SHIFT_HZ
    assert plot.spectrogram(approach, top_hz=80, ax=ax).get_ylim() == pytest.approx((-80, 80), abs=1)


def test_a_real_hand_fills_the_picture(shared, ax):
    capture = dorf.read(sorted((shared / "data/gestures").iterdir())[30])
    decibels = plot.spectrogram(capture, ax=ax).images[0].get_array().max(axis=1)
    assert np.mean(decibels > decibels.max() - 25) > 0.5


@pytest.mark.parametrize(
    ("radio", "has_phase", "title"),
    [
        ({"subcarriers": 242}, True, "3D velocity"),
        ({}, True, "Radial velocity"),
        ({"links": 1}, True, "Amplitude by part of the band"),
        ({"subcarriers": 242}, False, "Amplitude by part of the band"),
    ],
)
def test_the_overview_draws_what_the_radio_can_show(radio, has_phase, title):
    capture = simulate.gesture("push-pull", frames=300, **radio).capture
    if not has_phase:
        capture = dorf.Capture.from_array(np.abs(capture.csi), times=capture.times)
    titles = {panel.get_title() for panel in plot.overview(capture).axes}
    assert titles & {"3D velocity", "Radial velocity", "Amplitude by part of the band"} == {title}


def test_the_overview_of_a_link_has_that_links_spectrogram(ax):
    capture = simulate.gesture("push-pull", frames=300).capture
    (panel,) = (each for each in plot.overview(capture, link=2).axes if "Doppler" in each.get_title())
    alone = plot.spectrogram(capture, link=2, ax=ax)
    np.testing.assert_array_equal(panel.images[0].get_array(), alone.images[0].get_array())


def test_the_level_the_rate_and_the_still_channel_are_true():
    made, (level, rate, still) = simulate.stream(["push-pull"], links=1), plot.new_figure().subplots(3)
    capture = made.capture.take(np.abs(made.capture.times - 0.6) > 0.2)
    times, decibels = plot.motion_level(capture, ax=level).lines[0].get_data()
    assert made.spans[0].start < times[np.nanargmax(decibels)] < made.spans[0].end
    assert np.nanmedian(decibels[times > made.spans[0].end + 0.5]) == pytest.approx(0, abs=2)
    assert np.median(plot.frame_rate(capture, ax=rate).patches[0].get_data().values) == pytest.approx(100)
    assert len(rate.collections[0].get_paths()) == 1
    expected = 20 * np.log10(np.abs(capture.csi[0]).mean(axis=1))
    drawn = plot.subcarriers(capture, ax=still).lines[0].get_ydata()
    np.testing.assert_allclose(drawn, expected - expected.max(), atol=0.5)
    assert level.figure._repr_png_().startswith(b"\x89PNG")


def test_amplitude_is_in_decibels_and_leaves_gaps_blank(ax):
    capture = simulate.still(3, links=1, faults=simulate.PERFECT).capture
    kept = np.abs(capture.times - 1.5) > 0.5
    plot.amplitude(replace(capture, csi=capture.csi[..., kept], times=capture.times[kept]), ax=ax)
    levels, expected = ax.images[0].get_array(), 20 * np.log10(np.abs(capture.csi[0, :, 0]))
    np.testing.assert_allclose(levels[:, 0], expected - np.median(expected), atol=0.01)
    assert levels.mask[:, 102:198].all() and not levels.mask[:, :98].any()
    assert ax.get_ylim() == pytest.approx((-8.28, 8.28), abs=0.01)


def test_the_trajectory_is_as_long_as_the_path_changed(approach, ax):
    plot.trajectory(fast.extract_dorf(approach), ax=ax)
    steps = np.array(ax.collections[0].get_segments())
    assert ax.get_xlabel() == "x (m)"
    assert np.linalg.norm(steps[-1, 1] - steps[0, 0]) == pytest.approx(2, rel=0.2)


def test_lines_and_the_map_are_the_motion_itself(approach):
    motion, (first, second, third) = fast.extract_dorf(approach), Figure().subplots(3)
    lines = [line.get_ydata() for line in plot.velocity(motion, ax=first).lines]
    np.testing.assert_array_equal(lines, motion.velocity[0].T)
    assert len(plot.projections(motion, ax=second).lines) > 0
    for line in second.lines:
        np.testing.assert_array_equal(line.get_ydata(), motion.projections[0, :, int(line.get_label()[4:])])
    cells = plot.sphere(motion, time=1, ax=third).collections[0].get_array()
    np.testing.assert_array_equal(np.ravel(cells), motion.field[0, 200].ravel())


def test_each_cell_of_the_globe_faces_its_direction(approach):
    from mpl_toolkits.mplot3d import proj3d

    globe = plot.sphere(fast.extract_dorf(approach), ax=Figure().add_subplot(projection="3d"))
    globe.figure.draw_without_rendering()
    drawn = np.array([path.vertices[:4].mean(axis=0) for path in globe.collections[0].get_paths()])
    wanted = np.array(proj3d.proj_transform(*fast.sphere_directions().reshape(-1, 3).T, globe.M))[:2].T
    assert np.linalg.norm(drawn[:, None] - wanted, axis=-1).min(axis=0).max() < 0.03 * np.ptp(wanted)


def test_nothing_physical_is_guessed_and_a_still_room_draws():
    figure = plot.overview(dorf.Capture.from_array(simulate.still(2).capture.csi))
    figure.draw_without_rendering()
    labels = {label for panel in figure.axes for label in (panel.get_xlabel(), panel.get_ylabel())}
    assert {"Time (samples)", "Doppler shift (cycles/sample)", "Velocity (wavelengths/sample)"} <= labels
    assert not any("(s)" in label or "(Hz)" in label or "m/s" in label for label in labels)


def test_bad_input_is_named(approach, ax):
    motion = fast.extract_dorf(approach)
    for draw, cause in [
        (lambda: plot.amplitude(approach.csi, ax=ax), "takes a Capture"),
        (lambda: plot.spectrogram(approach, link=1, ax=ax), "link must be"),
        (lambda: plot.spectrogram(approach, top_hz=0, ax=ax), "top_hz must be"),
        (lambda: plot.velocity(approach, ax=ax), "extract_dorf"),
        (lambda: plot.velocity(fast.extract_dorf(approach.csi[None]), ax=ax), "one trial"),
        (lambda: plot.sphere(motion, time=9, ax=ax), "time must be"),
    ]:
        with pytest.raises(DorfError, match=cause):
            draw()


def test_show_writes_a_picture_and_a_film(cli, tmp_path):
    path = tmp_path / "$a^{b$.pcap"
    path.write_bytes(simulate.encode.nexmon_pcap(simulate.gesture("push-pull", frames=300).capture))
    cli("show", path, "-o", tmp_path / "out.PNG")
    assert Image.open(tmp_path / "out.PNG").size == (1500, 700)
    cli("show", path, "-o", tmp_path / "out.gif", "--start", 0.5, "--end", 2.5, "--link", 1)
    film = Image.open(tmp_path / "out.gif")
    assert (film.n_frames, film.info["duration"]) == (40, 50)


def test_show_takes_amplitudes_with_a_rate_and_replaces_only_its_own_picture(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.abs(simulate.gesture("push-pull", links=1).capture.csi[0]).T)
    Image.new("RGB", (9, 9)).save(tmp_path / "theirs.png")
    theirs = (tmp_path / "theirs.png").read_bytes()
    plot.save_figure(plot.new_figure(), tmp_path / "ours.svg")
    cli("show", "a.npy", "--rate", 50, "--start", 1, "-o", "ours.svg", cwd=tmp_path)
    assert "Time (s)" in (tmp_path / "ours.svg").read_text()
    assert "not be replaced" in cli("show", "a.npy", "-o", "theirs.png", status=1, cwd=tmp_path).stderr
    assert (tmp_path / "theirs.png").read_bytes() == theirs


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["-o", "a.pcap"], "must end in"), (["-o", "a.png", "--start", 9], "lasts 1.99 s")],
)
def test_show_refuses_and_writes_nothing(cli, tmp_path, options, cause):
    data = simulate.encode.nexmon_pcap(simulate.still(2).capture)
    (tmp_path / "a.pcap").write_bytes(data)
    assert cause in cli("show", "a.pcap", *options, status=1, cwd=tmp_path).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [data]

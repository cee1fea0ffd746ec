"""The simulator against textbook physics."""

from dataclasses import replace

import numpy as np
import pytest

from dorf import DorfError, simulate
from dorf.simulate import PERFECT, Faults, Person, Radio, Scene

C = 299_792_458.0


def frequencies(capture):
    return capture.info.carrier_hz + capture.info.subcarriers * capture.info.spacing_hz


def distance(a, b):
    return np.linalg.norm(np.subtract(a, b), axis=-1)


@pytest.mark.parametrize("speed", [0.8, -0.5])
def test_doppler_is_the_rate_at_which_the_path_shortens_over_the_wavelength(speed):
    scene = Scene(transmitters=[(0, 0, 0)], receivers=[(1, 0, 0)])
    radio = Radio(rate_hz=200, carrier_hz=5.5e9, faults=PERFECT)
    seen = simulate.observe(scene, lambda t: np.c_[9 - speed * t, 0 * t, 0 * t], duration_s=4, radio=radio)

    moving = seen.capture.csi[0, 26] - seen.capture.csi[0, 26].mean()
    peak_hz = np.fft.fftfreq(8000, 1 / 200)[np.abs(np.fft.fft(moving, 8000)).argmax()]
    assert peak_hz == pytest.approx(2 * speed * 5.5e9 / C, abs=0.05)
    np.testing.assert_allclose(seen.radial_velocity, 2 * speed, rtol=1e-5)
    np.testing.assert_allclose(seen.velocity, np.tile([-speed, 0, 0], (800, 1)), atol=1e-6)


@pytest.mark.parametrize("subcarriers", [30, 242, 512])
def test_the_channel_is_the_plain_sum_over_paths(subcarriers):
    tx, rx, chair, room = (1, 1, 1), (4, 2, 1.5), (5, 4, 0.5), (6, 5, 3)
    scene = Scene(transmitters=[tx], receivers=[rx], room=room, reflection=0.5, scatterers=[chair])
    radio = Radio(subcarriers=subcarriers, carrier_hz=5.25e9, faults=PERFECT)
    seen = simulate.observe(
        scene, lambda t: np.c_[1 + 4 * t, 3 + t, 1 + 0 * t], duration_s=1, radio=radio, area_m2=4 * np.pi
    )

    def ways(antenna, point):
        yield 1 / distance(antenna, point), distance(antenna, point)
        for axis, wall in [(0, 0), (1, 0), (2, 0), *enumerate(room)]:
            image = np.where(np.arange(3) == axis, 2 * wall - np.array(antenna), antenna)
            yield -0.5 / distance(image, point), distance(image, point)
        first, second = distance(antenna, chair), distance(chair, point)
        yield np.sqrt(0.5 / (4 * np.pi)) / (first * second), first + second

    paths = list(ways(tx, rx))
    paths += [(g * h, a + b) for g, a in ways(tx, seen.position) for h, b in ways(rx, seen.position)]
    tones = frequencies(seen.capture)[:, None]
    expected = sum(gain * np.exp(-2j * np.pi * tones * length / C) * np.ones(100) for gain, length in paths)
    assert np.abs(seen.capture.csi[0] - expected).max() < 1e-3 * np.abs(expected).max()


def test_a_planted_path_lies_in_its_bin_with_its_doppler():
    truth = simulate.planted(
        np.tile([0.3, -0.2, 0.5], (200, 1)), bins=[5, 20], subcarriers=256, faults=PERFECT
    )
    profile = np.fft.ifft(np.fft.ifftshift(truth.capture.csi[0], axes=0), axis=0)
    assert set(np.flatnonzero(np.abs(profile[:, 0]) > 0.01)) == {0, 5, 20}
    doppler_hz = np.angle(profile[[5, 20], 1:] / profile[[5, 20], :-1]).T * 100 / (2 * np.pi)
    np.testing.assert_allclose(doppler_hz * C / 5.775e9, truth.projections[0, 1:], atol=1e-3)


def test_noise_has_the_stated_power():
    clean = simulate.still(faults=PERFECT).capture.csi
    noisy = simulate.still(faults=replace(PERFECT, snr_db=12)).capture.csi
    assert 20 * np.log10(np.linalg.norm(clean) / np.linalg.norm(noisy - clean)) == pytest.approx(12, abs=0.5)


def test_phase_timing_and_gain_faults_are_shared_by_the_antennas():
    clean = simulate.still(faults=PERFECT).capture
    error = simulate.still(faults=Faults(snr_db=np.inf, gain_steps_hz=3)).capture.csi / clean.csi
    np.testing.assert_allclose(error, np.broadcast_to(error[0], error.shape), atol=1e-4)
    late_ns = np.angle(error[0, 1] / error[0, 0]) / (2 * np.pi * clean.info.spacing_hz) * 1e9
    assert late_ns.std() == pytest.approx(20, rel=0.15)
    assert abs(np.mean(error[0, 26] / abs(error[0, 26]))) < 0.15
    assert 5 < np.count_nonzero(abs(np.diff(abs(error[0, 0]))) > 1e-3) < 30


def test_loss_jitter_glitches_and_drift():
    times = simulate.still(20, faults=Faults(loss=0.3, jitter=0.5)).capture.times
    assert len(times) == pytest.approx(1400, rel=0.06)
    assert np.all(np.diff(times) > 0) and np.std(times * 100 % 1) == pytest.approx(0.5 / 12**0.5, rel=0.1)

    clean = simulate.still(20, faults=PERFECT).capture.csi
    junk = simulate.still(20, faults=replace(PERFECT, glitches=0.05)).capture.csi
    assert np.any(abs(junk - clean) > 1e-4, axis=(0, 1)).mean() == pytest.approx(0.05, abs=0.015)

    drifting = simulate.still(20, faults=replace(PERFECT, drift=0.1)).capture.csi
    assert abs(drifting[..., -1] - drifting[..., 0]).max() > 500 * abs(np.diff(drifting)).max() > 0


@pytest.mark.parametrize("name", simulate.GESTURES)
def test_the_hand_moves_within_its_span_only_and_comes_back(name):
    trial = simulate.gesture(name, person=3, seed=1)
    ((label, start, end),) = trial.spans
    speed = np.linalg.norm(trial.velocity, axis=1)
    during = (trial.capture.times > start - 1e-3) & (trial.capture.times < end + 1e-3)
    assert label == name and 0 < start < end < 5
    assert not speed[~during].any() and 0.5 < speed.max() < 3
    np.testing.assert_allclose(trial.position[0], trial.position[-1])


def test_seeds_repeat_and_people_differ():
    first, again, other = (simulate.gesture("circle", seed=seed).capture.csi for seed in (4, 4, 5))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert Person.draw(1) == Person.draw(1) != Person.draw(2)
    assert Person.draw(1, variety=0) == Person()


def test_any_shape_and_a_stream():
    trial = simulate.gesture(
        "circle", links=(4, 2), subcarriers=114, frames=77, rate_hz=30, carrier_hz=5.19e9
    )
    assert trial.capture.csi.shape == (8, 114, 77) and trial.capture.info.bandwidth_hz == 40e6
    spans = simulate.stream(["circle", "shake", "circle"], rest_s=1).spans
    assert [span.label for span in spans] == ["circle", "shake", "circle"]
    assert 0.75 <= spans[1].start - spans[0].end <= 1.25


def test_a_data_set_is_lazy_seeded_and_marked_as_simulated():
    data = simulate.dataset(people=50, gestures=["circle", "shake"], trials=500)
    assert len(data) == 50_000 and data.simulated and set(data.labels) == {"circle", "shake"}
    assert data[-1].name == "person50/shake/500" and data[-1].load()[0].csi.shape == (3, 52, 500)
    small = simulate.dataset(people=["ana"], gestures=1, trials=2)
    assert small[0].digest == data[0].digest != small[1].digest
    assert simulate.dataset(1, 1, 1, seed=1)[0].digest != small[0].digest


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate.gesture("moonwalk"), "no gesture 'moonwalk'"),
        (lambda: simulate.gesture("circle", rate_hz=0), "rate_hz"),
        (lambda: simulate.gesture("circle", links=0), "links"),
        (lambda: simulate.still(1e9), "frames"),
        (lambda: Faults(loss=1), "loss"),
        (lambda: simulate.planted(np.zeros((9, 2))), r"\(time, 3\)"),
        (lambda: simulate.encode.esp32_lines(simulate.still().capture), "one link"),
        (lambda: simulate.encode.nexmon_pcap(simulate.still(carrier_hz=3e9).capture), "Wi-Fi channel"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(DorfError, match=message):
        call()

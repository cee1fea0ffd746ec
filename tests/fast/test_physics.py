"""The default preset against planted truths, and against walks of known geometry."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import fast, simulate
from dorf.simulate import Faults
from dorf.tones import LIGHT_M_S, USED_TONES
from support.reference import error_up_to_rotation

ROUGH = Faults(snr_db=15, jitter=0.5, loss=0.1, glitches=0.02, drift=0.1, gain_per_chain=True)


def error_of(planted, capture=None):
    motion = fast.extract_dorf(capture or planted.capture)
    truth = np.stack([np.interp(motion.times, planted.capture.times, axis) for axis in planted.velocity.T], 1)
    return max(error_up_to_rotation(velocity, truth) for velocity in motion.velocity)


def shortening_path(speed, tones, frames=300, links=1):
    """A static path, and one 200 ns later that shortens at `speed` m/s; 100 Hz at 5 GHz."""
    delays = 200e-9 - speed * np.arange(frames) / 100 / LIGHT_M_S
    return np.tile(1 + 0.2 * np.exp(-2j * np.pi * np.outer(5e9 + 312_500 * tones, delays)), (links, 1, 1))


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_recovers_a_planted_motion(seed):
    planted = simulate.planted(seed=seed, subcarriers=52, bins=range(12))
    noise = 0.005 * np.random.default_rng(seed).standard_normal(planted.projections[0].shape)
    fit = fast.fit_motion(planted.projections[0] + noise)
    assert error_up_to_rotation(fit.velocity, planted.velocity) < 0.03


@pytest.mark.parametrize("bins", [3, 4, 5])
def test_a_few_bins_give_no_velocity_far_above_their_own(bins):
    rng = np.random.default_rng(0)
    projections = rng.normal(size=(300, 100, 3)) @ rng.normal(size=(300, 3, bins))
    projections /= projections.std(axis=1, keepdims=True)
    velocity = fast.fit_motion(projections, weights=0.2 ** np.arange(bins)).velocity
    assert np.sqrt(np.mean(velocity**2, axis=1).sum(-1)).max() < 5


@pytest.mark.parametrize("bins", [1, 2, 3, 5, 8, 30])
def test_bins_that_see_one_motion_give_its_speed(bins):
    rng, speed = np.random.default_rng(0), np.sin(np.arange(500) / 33)
    projections = speed[:, None] * rng.choice([-1, 1], bins) + 0.01 * rng.standard_normal((500, bins))
    assert np.linalg.norm(fast.fit_motion(projections).velocity) == pytest.approx(np.linalg.norm(speed), 0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "setting",
    [{}, {"faults": ROUGH}, {"rate_hz": 50}, {"rate_hz": 400}, {"carrier_hz": 2.437e9}, {"links": 3}],
    ids=str,
)
def test_extraction_recovers_a_planted_motion(setting, seed):
    assert error_of(simulate.planted(seed=seed, **setting)) < 0.1


@pytest.mark.parametrize("hardware", ["quarter turns", "one jump", "separate oscillators"])
def test_faults_between_antennas_are_no_motion(hardware):
    planted, rng = simulate.planted(links=3, faults=Faults(glitches=0.02)), np.random.default_rng(0)
    turns = {
        "quarter turns": rng.integers(4, size=(3, 1, 500)) / 4,
        "one jump": np.array([0, 0.25, 0.5])[:, None, None] * (np.arange(500) > 222),
        "separate oscillators": rng.random((3, 1, 500))
        + USED_TONES[242][:, None] * rng.normal(0, 0.01, (3, 1, 500)),
    }[hardware]
    capture = replace(planted.capture, csi=planted.capture.csi * np.exp(2j * np.pi * turns))
    assert error_of(planted, capture) < 0.1
    static = fast.delay_profile(fast.clean(capture), bins=[0])[:, 0]
    assert abs(static / static.mean(-1, keepdims=True) - 1).max() < 0.2


def test_alignment_keeps_a_slow_turn_between_antennas_through_quarter_jumps():
    rng = np.random.default_rng(0)
    turn = np.exp(2j * np.pi * np.linspace(0, 0.9, 300))
    csi = np.exp(2j * np.pi * rng.random((2, 30, 1))) * np.array([np.ones(300), 0.3 * turn])[:, None]
    aligned = fast.sanitize_phase(csi * 1j ** rng.integers(4, size=(2, 1, 300)))
    between = aligned[1] / aligned[0]
    np.testing.assert_allclose(between / between[:, :1], np.tile(turn, (30, 1)), atol=1e-3)


def test_alignment_is_not_misled_by_tones_with_power_on_one_side():
    tones, rng = USED_TONES[30], np.random.default_rng(0)
    faults = np.exp(1j * np.outer(tones, rng.uniform(-0.3, 0.3, 200)))
    aligned = fast.sanitize_phase(np.where(tones < -1, 1, 0.15)[None, :, None] * faults)
    np.testing.assert_allclose(aligned, np.tile(aligned[..., :1], 200), atol=0.01)


@pytest.mark.parametrize("count", [30, 52, 114, 242])
@pytest.mark.parametrize("speed", [-1.1, 0.4])
def test_a_path_that_shortens_has_positive_velocity_in_a_late_bin(speed, count):
    motion = fast.extract_dorf(shortening_path(speed, USED_TONES[count]), rate_hz=100, carrier_hz=5e9)
    assert motion.units == "m/s"
    assert np.median(motion.radial_velocity) == pytest.approx(speed, rel=0.02)
    assert motion.weights[0].argmax() == {30: 4, 52: 4, 114: 8, 242: 16}[count]


def test_radial_velocity_follows_simulated_hands():
    hands = [simulate.gesture(name, person=person) for person, name in enumerate(simulate.GESTURES)]
    pairs = [(fast.extract_dorf(hand.capture).radial_velocity, hand.radial_velocity) for hand in hands]
    assert np.median([np.corrcoef(found.ravel(), truth.ravel())[0, 1] for found, truth in pairs]) > 0.85


@pytest.mark.parametrize("steps_hz", [0.3, 5, 100])
def test_each_chains_own_gain_steps_are_levelled(steps_hz):
    capture = simulate.still(10, faults=Faults(gain_per_chain=True, gain_steps_hz=steps_hz)).capture
    levels = np.linalg.norm(fast.clean(capture).csi, axis=1)
    np.testing.assert_allclose(levels / levels[:, :1], 1, atol=1e-4)


def test_units_follow_what_is_known():
    csi, wavelength = shortening_path(0.6, USED_TONES[52]), LIGHT_M_S / 5e9
    for known, units, speed in [
        ({"rate_hz": 100}, "wavelengths/s", 0.6 / wavelength),
        ({"times": np.arange(300) / 100}, "wavelengths/s", 0.6 / wavelength),
        ({"carrier_hz": 5e9}, "wavelengths/sample", 0.006 / wavelength),
    ]:
        motion = fast.extract_dorf(csi, **known)
        assert motion.units == units
        assert np.median(motion.radial_velocity) == pytest.approx(speed, rel=0.02)


@pytest.mark.parametrize("rate_hz", [20, 100, 1000])
@pytest.mark.parametrize("faults", [Faults(), ROUGH, Faults(snr_db=60, drift=0.2), simulate.PERFECT])
def test_a_still_room_gives_zero(faults, rate_hz):
    motion = fast.extract_dorf(simulate.still(faults=faults, rate_hz=rate_hz).capture)
    assert not motion.velocity.any() and not motion.radial_velocity.any() and not motion.weights.any()


@pytest.mark.parametrize("clock", ["bursts", "duplicates", "gaps"])
def test_an_uneven_clock_is_no_motion(clock):
    capture, frames = simulate.still(20).capture, np.arange(2000)
    times = {
        "bursts": frames // 8 * 0.04 + frames % 8 * 1e-4,
        "duplicates": frames // 2 * 0.01,
        "gaps": frames * 0.001 + frames // 300 * 0.12 + frames // 1000 * 3,
    }[clock]
    assert not fast.extract_dorf(replace(capture, times=times)).velocity.any()


def test_a_kick_of_two_packets_at_a_low_rate_is_no_glitch():
    capture = simulate.still(rate_hz=30, links=1).capture
    capture.csi[:, :26, 70:72] *= 1.5
    levels = abs(fast.clean(capture).csi[0])
    assert np.all(levels[:26, 70:72].mean(0) > 1.1 * levels[:26].mean())


def test_hum_is_no_motion():
    capture = simulate.still(rate_hz=400).capture
    ripple = 0.02 * np.cos(2 * np.pi * 100 * capture.times) * np.linspace(-1, 1, 52)[:, None]
    assert not fast.extract_dorf(replace(capture, csi=capture.csi * (1 + ripple))).velocity.any()


def test_a_long_gap_is_not_bridged():
    times = np.arange(300) / 100 + 2 * (np.arange(300) >= 150)
    motion = fast.extract_dorf(shortening_path(1, USED_TONES[52]), times=times, carrier_hz=5e9)
    assert not motion.radial_velocity[0, 150:350].any()
    np.testing.assert_allclose(motion.radial_velocity[0, [75, 425]], 1, rtol=0.02)


def test_a_long_capture_has_no_seams():
    motion = fast.extract_dorf(shortening_path(0.3, USED_TONES[52], 9000), rate_hz=100, carrier_hz=5e9)
    np.testing.assert_allclose(motion.radial_velocity[0, 50:-50], 0.3, rtol=0.03)


def test_real_walks_swing_by_their_geometry_and_return(shared):
    distances = {1: [], 2: []}
    for path in (shared / "data" / "walks").iterdir():
        motion = fast.extract_dorf(dorf.read(path), carrier_hz=5.24e9)
        distances[int(path.name[-1])].extend(motion.radial_velocity.cumsum(1) / motion.rate_hz)
    walks = distances[1] + distances[2]
    assert len(walks) == 18
    assert np.median([np.ptp(walk) for walk in walks]) == pytest.approx(4.52, rel=0.15)
    assert np.median([abs(walk[-1]) for walk in walks]) < 0.7
    assert np.median([walk.min() for walk in distances[2]]) < -3.5

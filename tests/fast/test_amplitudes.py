"""Captures without phase go through every stage that can take them, and the others say why not."""

import numpy as np
import pytest

from dorf import Capture, DorfError, fast, simulate


@pytest.fixture(scope="module")
def made():
    return simulate.stream(["push-pull"], links=2)


@pytest.fixture(scope="module")
def amplitudes(made):
    return Capture.from_array(np.abs(made.capture.csi), times=made.capture.times)


def test_cleaning_leaves_them_real_and_returns_the_gain(amplitudes):
    cleaned = fast.clean(amplitudes)
    assert not cleaned.info.has_phase and not cleaned.csi.imag.any()
    np.testing.assert_allclose(cleaned.csi * cleaned.gain[:, None], amplitudes.csi, rtol=1e-4)
    assert np.ptp(np.linalg.norm(cleaned.csi, axis=(0, 1))) < 1e-4 * np.linalg.norm(cleaned.csi[..., 0])
    assert np.array_equal(fast.sanitize_phase(amplitudes), amplitudes.csi)


def test_their_change_shows_the_motion_but_no_sign(made, amplitudes):
    motion = fast.extract_dorf(amplitudes, projections="change")
    fastest = motion.times[np.linalg.norm(motion.velocity, axis=(0, 2)).argmax()]
    assert made.spans[0].start < fastest < made.spans[0].end
    assert np.isnan(motion.radial_velocity).all()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_signed_velocity_says_that_it_needs_phase(amplitudes, preset):
    for given in (amplitudes, amplitudes.csi.real):
        with pytest.raises(DorfError, match="needs phase"):
            fast.extract_dorf(given, preset=preset)


@pytest.mark.parametrize("stage", [fast.sanitize_phase, fast.delay_profile])
def test_a_capture_keeps_its_own_subcarriers(made, stage):
    with pytest.raises(DorfError, match="a capture has its own"):
        stage(made.capture, subcarriers=np.arange(52))

"""Each stage against the plain NumPy version of its equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from dorf import fast, simulate
from dorf.tones import USED_TONES
from support import reference

LAYOUTS = {
    "plain": lambda array: array,
    "transposed": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[..., ::-1].copy()[..., ::-1],
    "double": lambda array: array.astype(np.result_type(array, np.float64)),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
}
layouts = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)
rngs = st.integers(0, 2**32).map(np.random.default_rng)
leading_axes = st.sampled_from([(), (1,), (3,), (2, 2)])
tone_sets = st.sampled_from([*USED_TONES.values(), np.arange(-3, 4), np.arange(-58, 59, 4)])


def real(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def noise(rng, *shape):
    return real(rng, *shape) + 1j * real(rng, *shape)


def assert_close(found, expected, tolerance=1e-4):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


@given(rngs, tone_sets, st.integers(1, 70), layouts)
def test_the_line_fit_subtracts_each_packets_line(rng, tones, frames, layout):
    phase = np.outer(tones, rng.uniform(-0.3, 0.3, frames)) + rng.uniform(-3, 3, frames)
    csi = ((1 + 0.15 * noise(rng, 2, len(tones), frames)) * np.exp(1j * phase)).astype(np.complex64)
    found = fast.sanitize_phase(layout(csi), method="line", subcarriers=tones)
    assert_close(found, np.array([reference.remove_line(link, tones) for link in csi]))


@given(rngs, tone_sets, st.integers(1, 4), st.integers(1, 200), layouts)
def test_alignment_makes_a_still_channel_constant_and_keeps_magnitudes(rng, tones, links, frames, layout):
    phase = np.outer(tones, rng.uniform(-0.3, 0.3, frames)) + rng.uniform(-3, 3, frames)
    csi = (noise(rng, links, len(tones), 1) * np.exp(1j * phase)).astype(np.complex64)
    found = fast.sanitize_phase(layout(csi), subcarriers=tones)
    assert_close(abs(found), abs(csi))
    assert_close(found, np.broadcast_to(found[..., :1], csi.shape), 2e-3)


@given(rngs, leading_axes, st.integers(1, 130), st.integers(1, 70), layouts)
def test_the_delay_profile_is_the_idft(rng, leading, count, frames, layout):
    csi, steps = noise(rng, *leading, count, frames), np.arange(count)
    assert_close(fast.delay_profile(layout(csi)), reference.delay_profile(csi, steps, steps, count))


@given(rngs, st.sampled_from([(30, 64), (52, 64), (114, 128), (242, 256)]), layouts)
def test_the_delay_profile_on_true_tone_numbers(rng, sizes, layout):
    csi, bins = noise(rng, 2, sizes[0], 9), range(-3, 8)
    expected = reference.delay_profile(csi, USED_TONES[sizes[0]], bins, sizes[1])
    assert_close(fast.delay_profile(layout(csi), bins=bins), expected)


@given(rngs, st.integers(1, 3), st.integers(4, 40), st.integers(0, 30), layouts)
def test_the_spectrum_is_the_transform_of_the_autocorrelation(rng, bins, window, extra, layout):
    profile = noise(rng, bins, window + extra)
    frequencies, psd = fast.doppler_spectrum(layout(profile), rate_hz=50, window_s=window / 50)
    expected = [reference.psd(series.astype(complex), window, frequencies / 50) for series in profile]
    assert_close(psd, np.stack(expected, 1))


@given(rngs, st.integers(1, 19), st.integers(4, 40), st.integers(0, 20), st.sampled_from([0, 1, 30]), layouts)
def test_the_peak_is_the_highest_point_of_the_psd(rng, bins, window, extra, static, layout):
    profile = noise(rng, bins, window + extra) + np.float32(static)
    peaks = fast.doppler_peaks(layout(profile), rate_hz=100, window_s=window / 100)
    assert peaks.shape == profile.T.shape
    for series, found in zip(profile.astype(complex), peaks.T, strict=True):
        highest = reference.psd(series, window, np.linspace(-0.5, 0.5, 600)).max(1)
        # Of three peaks within a few percent of each other, any may win.
        reached = reference.psd(series, window, found / 100).diagonal() / highest
        assert reached.min() > 0.9 and np.median(reached) > 0.9999


@pytest.mark.parametrize("shift_hz", [-41.3, -0.037, 0.5, 7.77])
def test_a_peak_is_refined_to_a_hundredth_of_a_hertz(shift_hz):
    profile = np.exp(2j * np.pi * shift_hz * np.arange(1200) / 100)[None]
    np.testing.assert_allclose(fast.doppler_peaks(profile, rate_hz=100)[16:-16], shift_hz, atol=0.01)


@given(rngs, leading_axes, st.integers(1, 70), st.integers(1, 70), st.integers(0, 12), layouts)
def test_dtw(rng, leading, first, second, band, layout):
    a, b = real(rng, *leading, first), real(rng, *leading, second)
    expected = [reference.dtw(a[index], b[index], band) for index in np.ndindex(leading)]
    assert_close(fast.dtw(layout(a), layout(b), band=band), np.reshape(expected, leading))


@given(rngs, st.integers(8, 70), st.integers(4, 19), st.integers(1, 4), st.sampled_from([0, 0.3]), layouts)
def test_the_papers_fit_is_algorithm_1(rng, frames, bins, rounds, epsilon, layout):
    projections = 40 * (real(rng, frames, 3) @ real(rng, 3, bins) + 0.2 * real(rng, frames, bins))
    start = real(rng, bins, 3)
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    fit = fast.fit_motion(layout(projections), preset="paper", start=start, rounds=rounds, epsilon=epsilon)
    velocity, directions, loss, count = reference.algorithm_1(
        projections.astype(float), start, rounds, epsilon
    )
    assert fit.rounds == count
    assert fit.loss == pytest.approx(loss, rel=1e-3)
    assert_close(fit.velocity, velocity, 2e-3)
    assert_close(fit.directions, directions, 2e-3)


@given(rngs, st.integers(0, 2), st.integers(1, 50), st.integers(1, 20), st.sampled_from(["default", "paper"]))
def test_rank_deficient_projections_give_a_finite_fit_that_explains_them(rng, rank, frames, bins, preset):
    directions = real(rng, bins, rank)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    projections = real(rng, frames, rank) @ directions.T
    fit = fast.fit_motion(projections, preset=preset)
    assert np.isfinite(fit.loss)
    np.testing.assert_allclose(np.linalg.norm(fit.directions, axis=1), 1, atol=1e-5)
    allowed = 0.05 if preset == "default" else 0.3
    assert np.linalg.norm(fit.velocity @ fit.directions.T - projections) <= allowed * np.linalg.norm(
        projections
    )


@given(rngs, leading_axes, st.integers(1, 40), st.integers(1, 11), layouts)
def test_the_field_is_the_velocity_along_each_direction(rng, leading, frames, grid, layout):
    velocity = real(rng, *leading, frames, 3)
    assert_close(fast.project_sphere(layout(velocity), grid=grid), reference.field(velocity, grid))


@given(rngs, st.integers(1, 3), st.integers(1, 150), st.integers(1, 9), st.integers(0, 3), layouts)
def test_field_features_equal_rocket_on_the_built_field(rng, links, frames, grid, rank, layout):
    velocity = real(rng, links, frames, rank) @ real(rng, rank, 3)
    kernels = fast.Kernels.draw(12, 100, seed=frames)
    projections = np.moveaxis(reference.field(velocity, grid), 1, -1).reshape(-1, frames)
    found = fast.field_features(layout(velocity), kernels=kernels, grid=grid)
    assert_close(found, reference.rocket(projections, kernels).max(0).ravel())


@given(rngs, st.integers(1, 150), layouts)
def test_series_features_equal_rocket(rng, frames, layout):
    series, kernels = real(rng, 3, frames), fast.Kernels.draw(20, 100, seed=frames)
    assert_close(
        fast.series_features(layout(series), kernels), reference.rocket(series, kernels).reshape(3, -1)
    )


@given(rngs, leading_axes, st.integers(2, 90), st.sampled_from([90, 100, 333.3]), layouts)
def test_resampling_interpolates(rng, leading, frames, rate_hz, layout):
    csi, times = noise(rng, *leading, frames), 7 + np.cumsum(rng.uniform(0.008, 0.02, frames))
    even = np.arange(times[0], times[-1], 1 / rate_hz)
    expected = np.apply_along_axis(lambda series: np.interp(even, times, series), -1, csi)
    assert_close(fast.resample(layout(csi), times, rate_hz=rate_hz), expected, 1e-3)


def test_a_slower_clock_averages_what_would_alias():
    times = np.arange(1000) / 1000
    thinned = fast.resample(np.exp(2j * np.pi * 200 * times) + 1, times, rate_hz=100)
    np.testing.assert_allclose(thinned[1:-1], 1, atol=0.01)


@given(rngs, st.integers(1, 300), st.sampled_from([0.8, 3, 11.5, 25, 50]), st.integers(0, 1), layouts)
def test_smoothing_equals_scipys(rng, frames, sigma, order, layout):
    series = noise(rng, 2, frames)
    expected = gaussian_filter1d(series, sigma, order=order)
    np.testing.assert_allclose(fast.smooth(layout(series), sigma, order=order), expected, atol=1e-3)


def test_the_papers_preset_is_its_stages_in_a_row():
    rng = np.random.default_rng(0)
    csi = 3 + 0.3 * noise(rng, 2, 52, 120)
    motion = fast.extract_dorf(csi, preset="paper", rate_hz=100)
    peaks = fast.doppler_peaks(fast.delay_profile(fast.sanitize_phase(csi, method="line")), rate_hz=100)
    assert np.mean(abs(motion.projections - peaks) < 0.01) > 0.995
    assert_close(motion.velocity, fast.fit_motion(motion.projections, preset="paper").velocity)
    assert_close(np.asarray(motion), reference.field(motion.velocity, 8))


@pytest.mark.parametrize("rate_hz", [200, 500])
def test_the_paper_preset_fills_in_between_its_searches_of_a_fast_clock(rate_hz):
    capture = simulate.gesture("push-pull", links=1, rate_hz=rate_hz, frames=3 * rate_hz + 1).capture
    found, exact = (
        fast.extract_dorf(capture, preset="paper", **options).projections[0]
        * capture.info.carrier_hz
        / 299_792_458
        for options in ({}, {"search_hz": None})
    )
    every = fast.doppler_peaks(
        fast.delay_profile(fast.sanitize_phase(capture.csi, method="line")), rate_hz=rate_hz
    )[0]
    assert np.mean(np.abs(exact - every)[np.abs(every) < 190] < 0.01) > 0.99
    # Most bins hold noise, whose peak jumps from frame to frame. The strongest holds the motion.
    assert np.mean(np.abs(found - exact) < 0.2) > 0.8
    np.testing.assert_allclose(found[:, 0], exact[:, 0], atol=0.02)

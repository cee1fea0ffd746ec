import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dorf import DorfError
from dorf._core import baselines
from dorf.methods.baselines.minirocket import FEATURES, MiniRocket, dilations_for
from support import baselines as reference

seeds = st.integers(0, 2**32 - 1)


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def fitted(trials):
    return MiniRocket.fit(trials, length=trials.shape[-1], units=[np.arange(trials.shape[1])])


def test_minirocket_has_the_published_dilations():
    dilations, counts = dilations_for(500)
    assert dilations.tolist() == [*range(1, 10), 11, 12, 14, 16, 18, 21, 24, 28, 32, 36, 41, 47, 54, 62]
    assert counts.tolist() == [23, 12, 8, 8] + [4] * 11 + [3] * 8


@settings(max_examples=8)
@given(seeds, st.integers(1, 12), st.integers(5, 120), st.integers(1, 150))
def test_minirocket_agrees_with_numpy_at_any_length(seed, channels, trained_length, length):
    rocket = fitted(noise(seed, 3, channels, trained_length))
    series = noise(seed + 1, length, channels).T
    features = rocket.transform(series)
    assert features.shape == (FEATURES,)
    # Rounding can move an output across a bias, though hardly ever.
    assert np.mean(np.abs(features - reference.minirocket_features(series, rocket)) > 1e-6) < 1e-3


@pytest.mark.parametrize("channels", [1, 12])
def test_minirocket_agrees_with_aeon(channels):
    aeon = pytest.importorskip("aeon.transformations.collection.convolution_based._minirocket")
    trials = noise(0, 3, channels, 150)
    rocket, series = fitted(trials), noise(1, 1, channels, 150)
    np.testing.assert_array_equal(aeon._fit_dilations(150, 10_000, 32), dilations_for(150))
    # Uncompiled, aeon's transform takes a fraction of the time that compiling it would.
    expected = aeon._static_transform_multi.py_func(
        series, reference.aeon_parameters(rocket), aeon.MiniRocket._indices
    )
    assert np.mean(np.abs(rocket.transform(series[0]) - expected[0]) > 1e-6) < 1e-3


def test_minirocket_biases_are_quantiles_at_golden_ratio_levels():
    trials = noise(0, 1, 4, 40)
    rocket = fitted(trials)
    levels = iter(np.arange(1, FEATURES + 1) * (1 + 5**0.5) / 2 % 1)
    outputs = reference.minirocket_outputs(trials[0], rocket.filters)
    expected = [np.quantile(output, [next(levels) for _ in range(count)]) for output, _, count in outputs]
    np.testing.assert_allclose(rocket.biases, np.concatenate(expected), atol=1e-4)


def test_a_minirocket_unit_sees_only_its_own_channels():
    trials = noise(0, 4, 5, 60)
    rocket = MiniRocket.fit(trials, length=60, units=[np.arange(2), np.arange(2, 5)])
    changed = np.concatenate([trials[0, :2], trials[1, 2:]])
    differs = (rocket.transform(trials[0]) != rocket.transform(changed)).reshape(2, FEATURES)
    assert not differs[0].any() and differs[1].mean() > 0.5


@pytest.mark.parametrize("name", ["dilations", "counts", "trimmed", "channels", "biases"])
def test_damaged_minirocket_parameters_are_refused(name):
    trials = noise(0, 2, 3, 30)
    state = fitted(trials).state()
    with pytest.raises(DorfError, match="do not fit"):
        MiniRocket.restore({**state, name: state[name][1:]}).transform(trials[0])


def test_minirocket_refuses_a_series_with_too_few_channels():
    trials = noise(0, 2, 3, 30)
    with pytest.raises(DorfError, match=r"shaped \(2, 30\)"):
        fitted(trials).transform(trials[0, :2])


@given(seeds, st.integers(1, 5), st.integers(5, 90))
def test_hampel_agrees_with_numpy(seed, rows, length):
    series = noise(seed, length, rows).T ** 3
    np.testing.assert_array_equal(baselines.hampel(series), reference.hampel(series))


@settings(max_examples=6)
@given(seeds, st.integers(8, 9), st.integers(32, 50), st.floats(-0.45, 0.45))
def test_music_agrees_with_the_textbook(seed, tones, length, frequency):
    phase = 2 * np.pi * frequency * np.arange(length) + 3 * noise(seed, tones, 1)
    phase = (phase + 0.7 * noise(seed + 1, tones, length)).astype(np.float32)
    found = baselines.music(phase)
    np.testing.assert_allclose(found, reference.music(phase), atol=2e-4)
    np.testing.assert_allclose(found, frequency, atol=0.005)


def test_music_refuses_less_than_one_window():
    with pytest.raises(DorfError, match="8 tones and 32 samples, got 7 and 40"):
        baselines.music(noise(0, 7, 40))

"""The default recogniser's features, against their formulas in NumPy."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from dorf import fast, simulate
from dorf._core import features
from dorf.methods.default.kernels import LEVEL, LOG_SPECTROGRAM, MOTION, PLACE, draw, draw_kernels
from support import feature_channels as reference

FAMILIES = (*MOTION, *PLACE)
RADIOS = {
    "three antennas": {},
    "one antenna": {"links": 1, "rate_hz": 50, "frames": 251},
    "Intel at 30 Hz": {"subcarriers": 30, "rate_hz": 30, "frames": 170},
    "200 Hz": {"links": 2, "rate_hz": 200, "frames": 777},
}


def kernel_features(recording, families, count, seed, augment=False, restore_level=False):
    kernels = draw_kernels(families, count, seed)
    return kernels.describe(recording, copy_seed=seed if augment else None, restore_level=restore_level)[
        "features"
    ]


def channels_of(capture, family):
    return features.channels(fast.trials_of((capture,)), family)


@pytest.mark.parametrize("radio", RADIOS)
def test_channels_and_features_equal_plain_numpy(radio):
    capture = simulate.gesture("circle", **RADIOS[radio]).capture
    plain = reference.FeatureChannels(capture)
    found = kernel_features((capture,), FAMILIES, 50, 3)[0]
    for family, row in zip(FAMILIES, found, strict=True):
        expected = getattr(plain, family)()
        np.testing.assert_allclose(
            channels_of(capture, family).ravel(), expected.ravel(), atol=0.02, err_msg=family
        )
        shares = reference.ppv(expected, plain.windows(), *draw(family, 50, 3))
        assert np.abs(row - 255 * shares.ravel()).mean() < 0.5, family


def test_a_lone_antenna_gets_its_level_back_for_old_models():
    capture = simulate.gesture("circle", links=1).capture
    plain = reference.FeatureChannels(capture, restore_level=True)
    found = kernel_features((capture,), ("amplitude",), 50, 3, restore_level=True)
    shares = reference.ppv(plain.amplitude(), plain.windows(), *draw("amplitude", 50, 3))
    assert np.abs(found.ravel() - 255 * shares.ravel()).mean() < 0.5


@pytest.mark.parametrize("per_chain", [False, True])
def test_the_doppler_channels_tell_push_from_pull(per_chain):
    made = simulate.gesture("push-pull", person=5, faults=simulate.Faults(gain_per_chain=per_chain))
    signs = channels_of(made.capture, "doppler")[7:10].mean(axis=0)
    truth = np.interp(np.arange(len(signs)) / 25, made.capture.times, made.radial_velocity[0])
    assert np.sum(signs * truth) > 0.6 * np.sum(np.abs(signs * truth))


def test_field_channels_are_averages_over_the_sphere_whatever_its_turn():
    capture = simulate.gesture("circle").capture
    turned = reference.FeatureChannels(capture)
    turned.velocity = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0] @ turned.velocity
    np.testing.assert_allclose(channels_of(capture, "field"), turned.field(), atol=0.02)


def test_an_augmented_copy_repeats_and_stays_like_its_trial():
    circle, shake = ((simulate.gesture(name).capture,) for name in ("circle", "shake"))
    own, again, other = (
        kernel_features(each, FAMILIES, 100, 0, augment=True) for each in (circle, circle, shake)
    )
    assert np.array_equal(own, again)
    assert np.array_equal(own[:1], kernel_features(circle, FAMILIES, 100, 0, augment=False))
    first, copy = own.astype(int)
    assert 1 < np.abs(copy - first).mean() < np.abs(copy - other[0]).mean()


@pytest.mark.parametrize("links", [1, 3])
def test_the_main_thread_and_another_give_the_same_features(links):
    recording = (simulate.gesture("circle", links=links).capture,)
    describe = partial(kernel_features, recording, (*FAMILIES, LOG_SPECTROGRAM, LEVEL), 50, 0, augment=True)
    with ThreadPoolExecutor(1) as other:
        assert np.array_equal(other.submit(describe).result(), describe())


def test_amplitudes_have_no_phase_channels():
    capture = simulate.gesture("circle", links=1).capture
    amplitudes = replace(capture, csi=np.abs(capture.csi), info=replace(capture.info, has_phase=False))
    ripples = channels_of(amplitudes, "ripples")
    assert ripples[:6].any() and not ripples[6:].any()

"""The default method's log spectrogram, and the stored networks that read it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dorf
from dorf import Capture, simulate
from dorf._core.features import LOG_SPECTROGRAM_BANDS
from dorf.methods.default import Dorf
from dorf.methods.default.kernels import LOG_SPECTROGRAM, draw

STORED = Path(__file__).parents[1] / "release/stored"
WITH_NETWORKS = STORED / "0.2.0/networks-calibrated-adapted.dorf"
TRIALS = [STORED / f"one-antenna-{label}.npz" for label in ("circle", "left-right")]


def described(capture):
    found = Dorf(kernels=40, families=LOG_SPECTROGRAM, augment=False, network=True).extract((capture,))
    return found["features"][0, 0], found["log_spectrograms"][0].astype(float)


def swinging(doppler_hz, rate_hz=100, seconds=4, during=(0, 99)):
    """Three antennas, with one path that turns at `doppler_hz` for a time."""
    rng, times = np.random.default_rng(0), np.arange(seconds * rate_hz) / rate_hz
    tones = np.arange(52)[:, None] - 26
    still, path = (np.exp(2j * np.pi * (rng.random((3, 1, 1)) - delay * tones / 64)) for delay in (0, 3))
    csi = still + 0.1 * path * np.exp(2j * np.pi * doppler_hz * times.clip(*during))
    return Capture.from_array(
        csi + 0.01 * rng.normal(size=(*csi.shape, 2)).view(complex)[..., 0], rate_hz=rate_hz
    )


@pytest.mark.parametrize(("doppler_hz", "rate_hz", "band"), [(9, 100, 5), (-9, 50, 5), (22, 200, 9)])
def test_a_doppler_shift_has_its_band_and_its_sign_at_any_rate(doppler_hz, rate_hz, band):
    signs = described(swinging(doppler_hz, rate_hz))[1].mean(axis=0)[
        2 * LOG_SPECTROGRAM_BANDS : 3 * LOG_SPECTROGRAM_BANDS
    ]
    assert abs(np.argmax(np.sign(doppler_hz) * signs) - band) <= 1 and np.sign(doppler_hz) * signs[band] > 2


def test_a_brief_motion_in_a_long_recording_gets_many_columns():
    log_spectrogram = described(swinging(9, seconds=20, during=(5, 6)))[1]
    assert np.mean(log_spectrogram[:, 2 * LOG_SPECTROGRAM_BANDS + 5] > 1) > 0.25
    assert np.sum(0.12 * np.exp(log_spectrogram[:, -1] / 2)) == pytest.approx(20, rel=0.01)


def test_the_kernels_on_the_log_spectrogram_equal_plain_numpy():
    found, log_spectrogram = described(simulate.gesture("circle").capture)
    (weights, biases), columns = draw(LOG_SPECTROGRAM, 40, 0), np.arange(len(log_spectrogram))
    reads = (columns[:, None] + np.repeat([1, 2, 4, 8], 10)[:, None, None] * np.arange(-2, 3)).clip(0, 47)
    outputs = np.maximum(
        np.einsum("ktr,kctr->kc", weights.astype(float), log_spectrogram[reads]) + biases[:, None], 0
    )
    windows = np.exp(-2 * ((columns[:, None] + 0.5) / 12 - np.arange(4) - 0.5) ** 2)
    assert np.abs(found - 64 * np.sqrt(outputs @ windows / windows.sum(axis=0)).ravel()).max() < 1.5


def test_stored_networks_still_count_after_calibrating_and_adapting_without_pytorch(tmp_path):
    code = (
        "import sys; sys.modules['torch'] = None; import dorf; old, new, *trials = sys.argv[1:]; "
        "dorf.Recognizer.load(old).adapt(trials).calibrate(trials[:1], ['wave']).save(new)"
    )
    subprocess.run([sys.executable, "-c", code, WITH_NETWORKS, tmp_path / "new.dorf", *TRIALS], check=True)
    old, new = map(dorf.Recognizer.load, (WITH_NETWORKS, tmp_path / "new.dorf"))
    assert new.method_.shares["network"] == old.method_.shares["network"] > 0
    assert "wave" in new.classes_

    probabilities, state = new.predict_proba(TRIALS), new.method_.state()
    new.method_.restore(state | {"networks": state["networks"] * [1, 0]})  # Their count and their weight.
    assert np.abs(np.log(new.predict_proba(TRIALS) / probabilities)).max() > 0.1


def test_training_never_loads_pytorch():
    code = (
        "import sys, dorf; data = dorf.simulate.dataset(3, 4, 9, frames=250, links=1); "
        "dorf.Recognizer('dorf:kernels=2').fit(data); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_setting_network_changes_nothing_and_asking_for_networks_says_so():
    data = simulate.dataset(2, 2, 3, frames=250)
    plain, declined, asked = (
        dorf.Recognizer(f"dorf:kernels=20{setting}").fit(data)
        for setting in ("", ",network=False", ",network=True")
    )
    for model in (declined, asked):
        np.testing.assert_array_equal(model.predict_proba(data), plain.predict_proba(data))
    assert declined.notes_ == plain.notes_ == asked.notes_[1:]
    assert "no longer trains networks" in asked.notes_[0]
    assert "no longer trains networks" in str(dorf.evaluate(data, "dorf:kernels=20,network=True"))


def test_a_stored_model_with_networks_can_be_trained_anew():
    model = dorf.Recognizer.load(WITH_NETWORKS).fit(simulate.dataset(2, 2, 3, frames=250))
    assert "network" not in model.method_.shares

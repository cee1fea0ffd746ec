"""The default method's picture, and the networks on it."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import dorf
from dorf import Capture, DorfError, simulate
from dorf._core.features import PICTURE_BANDS, PICTURE_ROWS
from dorf.methods import default
from dorf.methods.default import Dorf, networks
from dorf.methods.default.kernels import PICTURE, draw
from dorf.nn.picture import PictureNetwork


def described(capture):
    found = Dorf(kernels=40, families=PICTURE, augment=False).extract((capture,))
    return found["features"][0, 0], found["pictures"][0].astype(float)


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
    signs = described(swinging(doppler_hz, rate_hz))[1].mean(axis=0)[2 * PICTURE_BANDS : 3 * PICTURE_BANDS]
    assert abs(np.argmax(np.sign(doppler_hz) * signs) - band) <= 1 and np.sign(doppler_hz) * signs[band] > 2


def test_a_brief_motion_in_a_long_recording_gets_many_columns():
    picture = described(swinging(9, seconds=20, during=(5, 6)))[1]
    assert np.mean(picture[:, 2 * PICTURE_BANDS + 5] > 1) > 0.25
    assert np.sum(0.12 * np.exp(picture[:, -1] / 2)) == pytest.approx(20, rel=0.01)


def test_the_kernels_on_the_picture_equal_plain_numpy():
    found, picture = described(simulate.gesture("circle").capture)
    (weights, biases), columns = draw(PICTURE, 40, 0), np.arange(len(picture))
    reads = (columns[:, None] + np.repeat([1, 2, 4, 8], 10)[:, None, None] * np.arange(-2, 3)).clip(0, 47)
    outputs = np.maximum(
        np.einsum("ktr,kctr->kc", weights.astype(float), picture[reads]) + biases[:, None], 0
    )
    windows = np.exp(-2 * ((columns[:, None] + 0.5) / 12 - np.arange(4) - 0.5) ** 2)
    assert np.abs(found - 64 * np.sqrt(outputs @ windows / windows.sum(axis=0)).ravel()).max() < 1.5


def test_the_core_runs_a_network_as_pytorch_does():
    torch.manual_seed(0)
    network, pictures = PictureNetwork(7, networks.LAYERS), torch.randn(20, 48, PICTURE_ROWS)
    for _ in range(20):
        network(3 * pictures + 1)  # Gives the normalisation something to fold in.
    planned = networks.planned(network.eval().folded())
    np.testing.assert_allclose(planned.logits(pictures.numpy()), network(pictures).detach(), atol=1e-4)
    with pytest.raises(DorfError, match="do not fit"):
        networks.planned(network.folded() | {"1.biases": np.zeros(3, "f4")})


@pytest.fixture(scope="module")
def hard():
    """Enough trials for a network, and few enough kernels to leave it something to do."""
    return simulate.dataset(3, 4, 9, frames=250, links=2, variety=1.5)


def test_networks_join_the_kernels_and_run_without_pytorch(hard, tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "_STEPS", 60)
    model, new = (
        dorf.Recognizer("dorf:kernels=2").fit(hard),
        simulate.dataset(3, 4, 3, frames=250, links=2, seed=1),
    )
    plain = dorf.Recognizer("dorf:kernels=2,network=False").fit(hard)
    assert model.method_.shares["network"] > 0.1 and model.score(new) > plain.score(new)

    capture = new[0].load()[0]
    np.savez(tmp_path / "new.npz", csi=capture.csi, times=capture.times, carrier_hz=capture.info.carrier_hz)
    model.save(tmp_path / "m.dorf")
    code = (
        "import sys; sys.modules['torch'] = None; import dorf; m = dorf.Recognizer.load('m.dorf'); "
        "print(m.recognize('new.npz').confidence); "
        "m.adapt(['new.npz']).calibrate(['new.npz'], ['x']).save('n.dorf')"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert float(printed) == pytest.approx(model.recognize(capture).confidence, abs=1e-4)


def test_without_pytorch_the_model_says_what_it_lacks_unless_the_set_is_small(hard, monkeypatch):
    monkeypatch.setattr(default, "has_torch", lambda: False)
    large, small = (dorf.Recognizer("dorf:kernels=2").fit(data) for data in (hard, hard[::2]))
    assert "extra torch" in large.notes_[0] and "network" not in large.method_.shares and not small.notes_

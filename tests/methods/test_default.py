from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import Capture, DorfError, simulate
from dorf.methods.default import Dorf

PLAIN = Dorf(kernels=100, augment=False)


def features(*captures):
    return PLAIN.extract(captures)["features"][0].astype(int)


@pytest.mark.parametrize("factor", [1e-25, 1e25j])
def test_the_scale_of_the_values_does_not_matter(factor):
    capture = simulate.gesture("circle").capture
    scaled = replace(capture, csi=(capture.csi * factor).astype("c8"))
    assert np.abs(features(scaled) - features(capture)).mean() < 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("links", "tones"), [(1, 3), (1, 30), (2, 52), (16, 242)])
@pytest.mark.parametrize("kind", ["constant", "noise", "dead link"])
def test_any_shape_gives_features_of_one_size(links, tones, kind):
    csi = np.random.default_rng(0).normal(size=(links, tones, 40, 2)).view(complex)[..., 0]
    if kind == "constant":
        csi[:] = csi[..., :1]
    elif kind == "dead link":
        csi[0] = 0
    capture = Capture.from_array(csi, rate_hz=20, subcarriers=np.arange(tones) - tones // 2)
    found = Dorf(kernels=5, network=True).extract((capture,))
    assert found["features"].shape == (2, 10, 20) and np.isfinite(found["log_spectrograms"]).all()


def test_receivers_may_differ_in_rate_length_and_antennas():
    first = simulate.gesture("circle").capture
    second = simulate.gesture("circle", links=1, subcarriers=30, rate_hz=50, frames=200).capture
    assert features(first, second).shape == features(first).shape
    assert np.abs(features(first, second) - features(first)).mean() > 1


def test_one_antenna_is_enough_where_the_gain_is_mostly_steady():
    data = simulate.dataset(4, ["circle", "push-pull", "shake"], 3, links=1)
    assert dorf.evaluate(data, PLAIN).to_dict()["methods"]["dorf"]["mean"] > 0.7


def test_the_still_room_does_not_give_labels_away():
    """Each label has a room of its own, with links of unequal strength, and nothing moves."""
    rng = np.random.default_rng(0)
    rooms = rng.normal(size=(3, 3, 52, 1, 2)).view(complex)[..., 0] * rng.uniform(0.3, 1, (3, 3, 1, 1))
    rooms /= np.sqrt(np.mean(np.abs(rooms) ** 2, axis=(1, 2), keepdims=True))
    labels = np.arange(120) % 3
    csi = rooms[labels] + 0.03 * rng.normal(size=(120, 3, 52, 200, 2)).view(complex)[..., 0]
    assert dorf.Recognizer(PLAIN).fit(csi[:30], labels[:30]).score(csi[30:], labels[30:]) < 0.48


def test_limits_and_settings_are_checked():
    with pytest.raises(DorfError, match="--segment"):
        features(Capture.from_array(np.ones((1, 30, 13_000), "c8"), rate_hz=20))
    with pytest.raises(DorfError, match="a family must be"):
        Dorf(families="field+colour")


def test_a_model_file_keeps_its_kernels():
    data, fitted = simulate.dataset(2, 2, 2, frames=250), Dorf(kernels=10)
    recordings, labels = [trial.load() for trial in data], np.unique(data.labels, return_inverse=True)[1]
    fitted.fit([fitted.extract(each) for each in recordings], labels, np.arange(8) // 4)
    loaded = Dorf(kernels=10, seed=1)
    loaded.restore(fitted.state())
    assert np.array_equal(*(method.extract(recordings[0])["features"][0] for method in (fitted, loaded)))


@pytest.mark.parametrize(
    ("name", "options", "floor"),
    [
        ("gestures", {"pattern": "{subject}_{label}_{trial}.dat"}, 0.81),
        ("wiar", {"pattern": "{subject}/csi_{label}_{trial}.dat"}, 0.56),
        ("esp32", {}, 0.82),
        ("amplitudes", {"rate_hz": 100}, 0.78),
    ],
)
def test_real_recordings_keep_their_accuracy(shared, name, options, floor):
    data = dorf.load_dataset(shared / "data" / name, **options)
    (result,) = dorf.evaluate(data, "dorf:augment=False").methods.values()
    assert result.mean > floor

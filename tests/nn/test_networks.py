import numpy as np
import pytest
import torch
from torch.nn import functional

from dorf import DorfError
from dorf.nn import Moric, MoricClassifier
from dorf.nn.capsules import CapsNet

both_orders = pytest.mark.parametrize("heads_first", [False, True])


def noisy_task(*shape):
    labels = np.arange(shape[0]) % 3
    rows = np.random.default_rng(0).normal(5, 2, shape).astype(np.float32)
    rows.T[0] += labels
    return rows, labels


def test_moric_has_the_sizes_of_the_paper():
    heads = 2 * ((2000 + 1) * 256 + (256 + 1) * 128)
    classifier = (2 * 128 + 1) * 128 + (128 + 1) * 4
    assert sum(parameter.numel() for parameter in Moric().parameters()) == heads + classifier


@both_orders
def test_moric_ignores_the_order_and_repetition_of_projections(heads_first):
    network, features = Moric(20, 3, heads_first=heads_first), torch.randn(4, 5, 20)
    torch.testing.assert_close(network(features[:, [4, 2, 2, 0, 1, 3, 4]]), network(features))
    assert torch.allclose(network(features.amax(dim=1)), network(features)) != heads_first


def test_moric_names_the_shape_that_it_needs():
    with pytest.raises(DorfError, match=r"\(batch, 20\), got \(4, 21\)"):
        Moric(20)(torch.zeros(4, 21))


@both_orders
def test_moric_standardises_what_its_heads_see_and_zeroes_a_constant_feature(heads_first):
    rows, labels = noisy_task(12, 3, 40)
    rows[..., -1] = 0.1
    network = MoricClassifier.fit(rows, labels, heads_first=heads_first, epochs=1).network.cpu()
    seen = rows.reshape(-1, 40) if heads_first else rows.max(axis=1)
    np.testing.assert_allclose(network.mean, seen.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(network.scale, [*1 / seen.std(axis=0)[:-1], 0], rtol=1e-5)


def test_weights_of_another_shape_are_refused():
    state = MoricClassifier.fit(*noisy_task(12, 10), epochs=1).state()
    with pytest.raises(DorfError, match=r"entry.bias must be shaped \(512,\), got \(1,\)"):
        MoricClassifier.restore({**state, "entry.bias": np.zeros(1, np.float32)})


@pytest.mark.parametrize(("columns", "capsules"), [(192, 884), (156, 676), (960, 2808)])
def test_capshar_has_the_published_number_of_capsules(columns, capsules):
    assert len(CapsNet(500, columns, 4).votes) == capsules


@pytest.mark.parametrize("columns", [75, 403])
def test_capshar_computes_what_the_plain_layers_do(columns):
    network = CapsNet(160, columns, 3).eval()
    images, first, second = torch.randn(2, 160, columns), network.first, network.second
    maps = functional.conv2d(images[:, None], first.weight, first.bias, (4, network.variant.column_stride))
    maps = functional.conv2d(network.first_norm(maps.relu()), second.weight, second.bias, 2)
    maps = network.second_norm(maps.relu())
    maps = functional.conv2d(maps, network.primary.weight, network.primary.bias, 2, groups=16)
    torch.testing.assert_close(network.encode(images), maps)

    capsules = torch.randn(2, 3, 16)
    sketch = functional.linear(capsules.flatten(1), network.sketch.weight, network.sketch.bias).relu()
    patches = functional.conv2d(sketch.view(2, 1, *network.grid), *network.patches.parameters(), padding=2)
    left = -columns % 20 // 2
    image = functional.pixel_shuffle(patches, 20)[:, 0, :, left : left + columns]
    torch.testing.assert_close(network.decode(capsules), image)

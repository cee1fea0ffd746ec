import numpy as np
import pytest
import torch
from torch.nn import functional

from dorf import DorfError
from dorf.nn import Moric, MoricClassifier, training
from dorf.nn.capsules import CapsNet
from support.training import plain_training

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


@pytest.mark.parametrize(("shape", "heads_first"), [((100, 40), False), ((12, 3, 40), True)])
def test_training_gives_what_a_plain_loop_gives(shape, heads_first):
    rows, labels = noisy_task(*shape)
    settings = {"seed": 3, "heads_first": heads_first, "epochs": 15}
    ours, (network, losses) = (
        MoricClassifier.fit(rows, labels, **settings),
        plain_training(rows, labels, **settings),
    )
    np.testing.assert_allclose(ours.losses, losses, rtol=1e-4)
    expected = network(torch.from_numpy(rows)).softmax(dim=1).detach()
    np.testing.assert_allclose(ours.predict_proba(rows), expected, atol=1e-4)


def test_training_stops_when_patience_runs_out_and_keeps_the_best_weights():
    rows, labels = noisy_task(60, 40)
    stopped = MoricClassifier.fit(rows, labels, patience=5)
    best = int(np.argmin(stopped.losses))
    assert len(stopped.losses) == best + 6 < 2500
    at_best = MoricClassifier.fit(rows, labels, epochs=best + 1)
    np.testing.assert_array_equal(stopped.predict_proba(rows), at_best.predict_proba(rows))


def test_training_leaves_the_global_generator_and_the_rows_alone():
    rows, labels = noisy_task(12, 10)
    before = torch.get_rng_state()
    MoricClassifier.fit(rows, labels, epochs=2)
    assert torch.equal(torch.get_rng_state(), before) and np.array_equal(rows, noisy_task(12, 10)[0])


def test_weights_of_another_shape_are_refused():
    state = MoricClassifier.fit(*noisy_task(12, 10), epochs=1).state()
    with pytest.raises(DorfError, match=r"entry.bias must be shaped \(512,\), got \(1,\)"):
        MoricClassifier.restore({**state, "entry.bias": np.zeros(1, np.float32)})


def test_validation_takes_a_fifth_of_each_class_but_never_its_only_trial():
    labels = torch.tensor([0] * 20 + [1] * 10 + [2])
    kept, validation = training.split_trials(labels, torch.Generator())
    assert labels[kept].bincount().tolist() == [16, 8, 1]
    assert sorted([*kept.tolist(), *validation.tolist()]) == list(range(31))


@pytest.mark.parametrize(("columns", "capsules"), [(192, 884), (156, 676), (960, 2808)])
def test_capshar_has_the_published_number_of_capsules(columns, capsules):
    assert len(CapsNet(500, columns, 4, torch.Generator()).votes) == capsules


@pytest.mark.parametrize("columns", [75, 403])
def test_capshar_computes_what_the_plain_layers_do(columns):
    network = CapsNet(160, columns, 3, torch.Generator()).eval()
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

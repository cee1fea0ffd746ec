import numpy as np
import pytest

from dorf.methods import ridge
from dorf.methods.ridge import Blocks, dual

MIXES = np.array([[1, 0], [0.3, 0.7]], np.float32) / (301 * 40**2)
SHARES = np.array([0.25, 0.75], np.float32)


@pytest.fixture
def problem():
    rng, labels = np.random.default_rng(0), np.arange(230) % 3
    rows = 100 + 10 * rng.normal(size=(3, 2, 301))[labels] + 40 * rng.normal(size=(230, 2, 301))
    return Blocks.of(rows.clip(0, 255).astype(np.uint8)), (np.eye(3)[labels] - 1 / 3).astype(np.float32)


def by_the_equations(blocks, targets, penalty):
    centred = (blocks.rows - np.rint(blocks.rows.mean(axis=0) + 1e-9)).reshape(len(targets), -1)
    total = 0
    for mix, share in zip(MIXES, SHARES, strict=True):
        scaled = centred * mix.repeat(301)
        total += share * scaled.T @ np.linalg.solve(scaled @ centred.T + penalty * np.eye(230), targets)
    return total.reshape(2, 301, 3)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [({}, 1e-4), ({"_DIRECT_ROWS": (0, 0)}, 0.03)],
    ids=["direct", "iterative"],
)
def test_each_solver_gives_the_weights_of_the_equations(problem, monkeypatch, settings, tolerance):
    blocks, targets = problem
    for name, value in settings.items():
        monkeypatch.setattr(ridge, name, value)
    expected = by_the_equations(blocks, targets, 0.2)
    error = blocks.weights(MIXES, SHARES, targets, 0.2) - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)


def test_the_products_of_extreme_bytes_are_exact():
    rows = np.zeros((3, 1, 20_000), np.uint8)
    rows[0] = 255
    centred = rows[:, 0] - 85.0
    np.testing.assert_allclose(Blocks.of(rows).grams(np.ones((1, 1), np.float32))[0], centred @ centred.T)


@pytest.mark.parametrize("penalty", [0.2, 1e-5])
def test_a_dual_solves_its_system_at_any_penalty(problem, penalty):
    blocks, targets = problem
    gram = blocks.grams(MIXES)[1]
    duals = dual(gram, targets, penalty)
    np.testing.assert_allclose(gram @ duals + penalty * duals, targets, atol=1e-4)

import numpy as np
import pytest

from dorf.methods import ridge
from dorf.methods.ridge import Blocks, solve

ROWS = 230
SHARES = np.array([0.25, 0.75], np.float32)


def problem(width):
    rng, labels = np.random.default_rng(0), np.arange(ROWS) % 3
    rows = 100 + 10 * rng.normal(size=(3, 2, width))[labels] + 40 * rng.normal(size=(ROWS, 2, width))
    mixes = np.array([[1, 0], [0.3, 0.7]], np.float32) / (width * 40**2)
    return Blocks.of(rows.clip(0, 255).astype(np.uint8)), mixes, np.eye(3, dtype=np.float32)[labels] - 1 / 3


def by_the_equations(blocks, mixes, targets, penalty):
    centred = (blocks.rows - np.rint(blocks.rows.mean(axis=0) + 1e-9)).reshape(ROWS, -1)
    total = 0
    for mix, share in zip(mixes, SHARES, strict=True):
        scaled = centred * mix.repeat(blocks.mean.shape[1])
        total += share * scaled.T @ np.linalg.solve(scaled @ centred.T + penalty * np.eye(ROWS), targets)
    return total.reshape(2, -1, 3)


@pytest.mark.parametrize("width", [20, 151, 301], ids=["primal", "one of each", "dual"])
@pytest.mark.parametrize(("most_rows", "tolerance"), [(ROWS, 1e-4), (0, 0.03)], ids=["direct", "iterative"])
def test_each_solver_gives_the_weights_of_the_equations(monkeypatch, width, most_rows, tolerance):
    blocks, mixes, targets = problem(width)
    monkeypatch.setattr(ridge, "_DIRECT_ROWS", (most_rows, most_rows))
    expected = by_the_equations(blocks, mixes, targets, 0.2)
    error = blocks.weights(mixes, SHARES, targets, 0.2) - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)


def test_extreme_bytes_do_not_overflow():
    rows = np.zeros((3, 1, 20_000), np.uint8)
    rows[0] = 255
    centred = rows[:, 0] - 85.0
    np.testing.assert_allclose(
        Blocks.of(rows).grams(np.ones((1, 1), np.float32))[0], centred @ centred.T, rtol=1e-4
    )


@pytest.mark.parametrize("penalty", [0.2, 1e-5])
@pytest.mark.parametrize("least_rows", [0, ROWS + 1], ids=["Cholesky", "LU"])
def test_a_system_is_solved_at_any_penalty_and_left_as_it_was(monkeypatch, penalty, least_rows):
    monkeypatch.setattr(ridge, "_LEAST_CHOLESKY_ROWS", least_rows)
    blocks, mixes, targets = problem(301)
    gram = blocks.grams(mixes)[1]
    duals = solve(gram, targets, penalty)
    np.testing.assert_allclose(gram @ duals + penalty * duals, targets, atol=1e-4)


def test_a_matrix_that_is_not_quite_positive_is_solved_too(monkeypatch):
    monkeypatch.setattr(ridge, "_LEAST_CHOLESKY_ROWS", 0)
    np.testing.assert_allclose(solve(np.diag([0.9, -0.2]), np.ones(2), 0.1), [1, -10])

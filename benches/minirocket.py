"""MiniRocket beside aeon's, with the same filters and biases: `python benches/minirocket.py`."""

import sys
from pathlib import Path

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket as AeonMiniRocket

from dorf import fast
from dorf.methods.baselines.minirocket import MiniRocket
from harness import best_times, machine, milliseconds, print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.baselines import aeon_parameters

TRIALS = 16
SHAPES = [(1, 500), (30, 100), (52, 500), (156, 500), (90, 3000)]


def compare(channels: int, frames: int) -> list[str]:
    trials = np.random.default_rng(0).normal(size=(TRIALS, channels, frames)).astype(np.float32)
    rocket = MiniRocket.fit(trials, length=frames, units=[np.arange(channels)])
    peer = AeonMiniRocket(n_jobs=1).fit(trials[:1])
    peer.parameters = aeon_parameters(rocket)

    def transform() -> np.ndarray:
        return np.array([rocket.transform(trial) for trial in trials])

    # Rounding can move an output across a bias, which changes a feature by one count.
    equal = np.mean(np.abs(transform() - peer.transform(trials)) < 1e-6)
    assert equal > 0.99, f"only {equal:.1%} of the features are equal"
    ours, theirs = best_times(transform, lambda: peer.transform(trials))
    times = [milliseconds(seconds / TRIALS) for seconds in (ours, theirs)]
    return [f"{channels} x {frames}", *times, f"{theirs / ours:.1f}x", f"{equal:.2%}"]


def main() -> None:
    threads = fast.threads()
    fast.set_threads(1)
    print_table(
        "MiniRocket, 9,996 features of one trial, one thread",
        ["Channels x frames", "dorf", "aeon", "Speed-up", "Equal features"],
        (compare(*shape) for shape in SHAPES),
    )
    fast.set_threads(threads)


if __name__ == "__main__":
    print(machine())
    main()

"""Where networks run, and the random numbers that they draw there."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GLOBAL_GENERATORS = threading.RLock()


def best_device() -> torch.device:
    """The GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lend PyTorch's global generators to this thread, seeded, and put them back as they were.

    Ordinary modules take their starting weights and their dropout from there, so threads must take turns.
    """
    gpus = [torch.cuda.current_device()] if torch.cuda.is_available() else []
    with _GLOBAL_GENERATORS, torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield

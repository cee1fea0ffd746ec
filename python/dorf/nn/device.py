"""Where networks run, on how many threads, and the random numbers that they draw."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

_GLOBAL_GENERATORS = threading.RLock()
_SETTINGS = threading.Lock()
_counts_to_restore: list[int] = []
"""One for each open ``cpu_threads`` block, in any thread."""
_choices_to_restore: list[bool] = []


@cache
def best_device() -> torch.device:
    """The GPU if there is one that PyTorch can compute on."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # A card is also "available" if it is too old or too new for this build's kernels. Only running one tells.
    try:
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        warnings.warn(f"PyTorch cannot use this GPU, so networks run on the CPU: {reason}", stacklevel=1)
        return torch.device("cpu")
    return torch.device("cuda")


@contextmanager
def cpu_threads(count: int | None) -> Iterator[None]:
    """Run this thread's PyTorch work on ``count`` threads, or with ``None`` on as many as it has."""
    with _SETTINGS:
        own = torch.get_num_threads()
        # A new thread starts from the count that was set last, which may be another block's.
        default = _counts_to_restore[0] if _counts_to_restore else own
        _counts_to_restore.append(default)
        torch.set_num_threads(count or default)
    try:
        yield
    finally:
        with _SETTINGS:
            torch.set_num_threads(_counts_to_restore.pop())


@contextmanager
def repeatable_convolutions() -> Iterator[None]:
    """Keep a GPU from summing gradients in any order. The last block to end restores the setting."""
    with _SETTINGS:
        _choices_to_restore.append(torch.backends.cudnn.deterministic)
        torch.backends.cudnn.deterministic = True
    try:
        yield
    finally:
        with _SETTINGS:
            torch.backends.cudnn.deterministic = _choices_to_restore.pop()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lend PyTorch's global generators to this thread, seeded, and put them back as they were.

    Ordinary modules take their starting weights and their dropout from there, so threads must take turns.
    """
    gpus = [torch.cuda.current_device()] if best_device().type == "cuda" else []
    with _GLOBAL_GENERATORS, torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield

"""The size of the Rust core's thread pool."""

from dorf._core import stages
from dorf._util.checks import check_int


def threads() -> int:
    """How many threads the stages use: one per core, unless ``RAYON_NUM_THREADS`` says otherwise."""
    return stages.threads()


def set_threads(count: int) -> None:
    """Use ``count`` threads in this process from now on."""
    stages.set_threads(check_int(count, "the thread count", 1, 1024))

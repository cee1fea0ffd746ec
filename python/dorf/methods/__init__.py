"""Recognition methods: the interface, and dorf's own by name."""

from typing import TYPE_CHECKING, Any

from dorf._util.types import Arrays
from dorf.methods.base import Method
from dorf.methods.registry import DEFAULT, NAMES, create, recreate

if TYPE_CHECKING:
    from dorf.methods.baselines.networks import NetworkMethod

__all__ = ["DEFAULT", "NAMES", "Arrays", "Method", "NetworkMethod", "create", "recreate"]


def __getattr__(name: str) -> Any:
    if name != "NetworkMethod":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dorf.methods.baselines.networks import NetworkMethod  # Every command would pay for the import.

    return NetworkMethod

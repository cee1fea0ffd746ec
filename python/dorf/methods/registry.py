"""dorf's own methods, by name."""

from importlib import import_module
from typing import Any

from dorf.errors import DorfError
from dorf.methods.base import Method

DEFAULT = "dorf"

# A method's module loads only when it is asked for, since some need PyTorch.
_HOMES = {
    "dorf": ("default", "Dorf"),
    "dorf-paper": ("baselines.paper", "DorfPaper"),
    "moric": ("baselines.paper", "MoricMethod"),
    "amap": ("baselines.amplitude", "Amap"),
    "cmap": ("baselines.amplitude", "Cmap"),
    "capshar": ("baselines.capshar", "CapsHar"),
    "csi-ratio": ("baselines.csi_ratio", "CsiRatio"),
    "apnss-apsc": ("baselines.apnss", "ApnssApsc"),
}
NAMES = tuple(_HOMES)


def create(name: str, **settings: Any) -> Method:
    """A new, unfitted method."""
    if name not in _HOMES:
        raise DorfError(f"there is no method {name!r}; choose from {', '.join(NAMES)}")
    module, kind = _HOMES[name]
    method: Method = getattr(import_module(f"dorf.methods.{module}"), kind)(**settings)
    return method

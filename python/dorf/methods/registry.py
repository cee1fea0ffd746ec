"""dorf's own methods, by name."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from dorf.errors import DorfError
from dorf.methods.base import Method

DEFAULT = "dorf"

# A method's module loads only when it is asked for, since some import much.
_HOMES = {
    "dorf": ("default", "Dorf"),
    "dorf-paper": ("baselines.paper", "DorfPaper"),
    "moric": ("baselines.paper", "MoricMethod"),
    "amap": ("baselines.amplitude", "Amap"),
    "cmap": ("baselines.amplitude", "Cmap"),
    "capshar": ("baselines.capshar", "CapsHar"),
    "csi-ratio": ("baselines.csi_ratio", "CsiRatio"),
    "apnss-apsc": ("baselines.apnss", "ApnssApsc"),
    "cnn": ("baselines.networks", "Cnn"),
    "resnet": ("baselines.networks", "ResNet"),
    "lstm": ("baselines.networks", "Lstm"),
    "transformer": ("baselines.networks", "Transformer"),
}
NAMES = tuple(_HOMES)
ALL = NAMES[: NAMES.index("apnss-apsc") + 1]
"""What ``all`` stands for: the default method and those of the paper's table."""


def create(name: str, **settings: Any) -> Method:
    """A new, unfitted method.

    >>> create("cmap", seed=1)
    Cmap(seed=1)
    """
    return class_of(name)(**settings)


def recreate(name: str, settings: Mapping[str, Any]) -> Method:
    """The unfitted method of a model file, which may be older than some of its settings."""
    return create(name, **{**class_of(name).former_settings, **settings})


def class_of(name: str) -> type[Method]:
    """The class of one of dorf's own methods."""
    if name not in _HOMES:
        raise DorfError(f"there is no method {name!r}; choose from {', '.join(NAMES)}")
    module, kind = _HOMES[name]
    found: type[Method] = getattr(import_module(f"dorf.methods.{module}"), kind)
    return found

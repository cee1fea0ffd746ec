"""What the recogniser and the feature transformer share: their parameters, and features of any input."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

from dorf import methods
from dorf.datasets import Dataset
from dorf.errors import DorfError
from dorf.methods import Method

if TYPE_CHECKING:
    from dorf.features import Features

_PARAMETERS = ("method", "seed")


class Estimator:
    """scikit-learn's protocol. Its own base class would add a second to the start of ``dorf predict``."""

    def __init__(self, method: str | Method = methods.DEFAULT, *, seed: int = 0) -> None:
        self.method = method
        self.seed = seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **parameters: Any) -> Self:
        """Replace some of the constructor's arguments."""
        if unknown := sorted(parameters.keys() - set(_PARAMETERS)):
            raise DorfError(f"there is no parameter {unknown[0]!r}; there are {' and '.join(_PARAMETERS)}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}(method={self.method!r}, seed={self.seed!r})"

    def _new_method(self) -> Method:
        from dorf.methods.choice import create_method

        return deepcopy(create_method(self.method, self.seed))


def features_of(method: Method, dataset: Dataset, *, strict: bool, progress: bool = False) -> "Features":
    """Through the disk cache, so that any number of trials fit in memory and no fold extracts twice."""
    from dorf.features import extract_features

    return extract_features(method, dataset, strict=strict, progress=progress)

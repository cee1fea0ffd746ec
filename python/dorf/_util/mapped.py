"""A lazy view of a sequence."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from dorf._util.types import Arrays

Item = TypeVar("Item")


class Mapped(Sequence[Item], Generic[Item]):
    """``function`` of each trial's features, computed at each access so that no data set is held whole."""

    def __init__(self, function: Callable[[Arrays], Item], features: Sequence[Arrays]) -> None:
        self._function, self._features = function, features

    def __len__(self) -> int:
        return len(self._features)

    def __getitem__(self, trial: Any) -> Any:
        return self._function(self._features[trial])

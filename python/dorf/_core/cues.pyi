from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from dorf.fast._trial import Trial
from dorf.fast.spectra import SpectrogramSettings

__all__ = ["Kernels", "describe", "tracks"]

@final
class Kernels:
    def __new__(cls, name: str, kernels: list[tuple[Any, ...]]) -> Self: ...

def describe(
    recording: list[Trial],
    families: list[Kernels],
    augment: int | None,
    pictures: list[SpectrogramSettings],
    restore_level: bool,
) -> tuple[NDArray[np.uint8], list[tuple[NDArray[Any], ...]]]: ...
def tracks(recording: list[Trial], name: str) -> NDArray[np.float32]: ...

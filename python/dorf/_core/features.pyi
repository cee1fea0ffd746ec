from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from dorf.fast._trial import Trial

__all__ = ["PICTURE_BANDS", "PICTURE_ROWS", "Kernels", "Network", "describe", "tracks"]

PICTURE_BANDS: int
PICTURE_ROWS: int

_Layer = tuple[NDArray[np.float32], NDArray[np.float32], int, int]

@final
class Kernels:
    @staticmethod
    def on_tracks(name: str, kernels: list[tuple[Any, ...]]) -> Kernels: ...
    @staticmethod
    def on_picture(layers: list[_Layer]) -> Kernels: ...

@final
class Network:
    def __new__(
        cls, layers: list[_Layer], head: NDArray[np.float32], biases: NDArray[np.float32]
    ) -> Self: ...
    def logits(self, pictures: NDArray[np.float32]) -> NDArray[np.float32]: ...

def describe(
    recording: list[Trial], families: list[Kernels], augment: int | None, restore_level: bool
) -> list[tuple[NDArray[np.uint8], NDArray[np.float32] | None]]: ...
def tracks(recording: list[Trial], name: str) -> NDArray[np.float32]: ...

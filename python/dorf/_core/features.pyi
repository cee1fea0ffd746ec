from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from dorf.fast._trial import CoreCapture

__all__ = [
    "LOG_SPECTROGRAM_BANDS",
    "LOG_SPECTROGRAM_ROWS",
    "FamilyKernels",
    "Network",
    "channels",
    "describe",
]

LOG_SPECTROGRAM_BANDS: int
LOG_SPECTROGRAM_ROWS: int

_Layer = tuple[NDArray[np.float32], NDArray[np.float32], int, int]

@final
class FamilyKernels:
    @staticmethod
    def on_channels(name: str, kernels: list[tuple[Any, ...]]) -> FamilyKernels: ...
    @staticmethod
    def on_log_spectrogram(layers: list[_Layer]) -> FamilyKernels: ...

@final
class Network:
    def __new__(
        cls, layers: list[_Layer], head: NDArray[np.float32], biases: NDArray[np.float32]
    ) -> Self: ...
    def logits(self, log_spectrograms: NDArray[np.float32]) -> NDArray[np.float32]: ...

def describe(
    recording: list[CoreCapture], families: list[FamilyKernels], augment: int | None, restore_level: bool
) -> list[tuple[NDArray[np.uint8], NDArray[np.float32] | None]]: ...
def channels(recording: list[CoreCapture], name: str) -> NDArray[np.float32]: ...

from typing import final

import numpy as np
from numpy.typing import NDArray

from dorf.methods.baselines.minirocket import Filters

__all__ = ["MoricTrainer", "hampel", "minirocket_features", "minirocket_fit_biases", "music"]

_Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]

@final
class MoricTrainer:
    def __new__(
        cls, layers: _Layers, rate: float, weight_decay: float, label_smoothing: float
    ) -> MoricTrainer: ...
    def step(self, inputs: NDArray[np.float32], labels: list[int]) -> None: ...
    def loss(self, inputs: NDArray[np.float32], labels: list[int]) -> float: ...
    def layers(self) -> _Layers: ...

def hampel(series: NDArray[np.float32]) -> NDArray[np.float32]: ...
def minirocket_features(
    series: NDArray[np.float32], filters: Filters, biases: NDArray[np.float32]
) -> NDArray[np.float32]: ...
def minirocket_fit_biases(
    series: NDArray[np.float32],
    filters: Filters,
    chosen: list[int],
    levels: NDArray[np.float32],
    biases: NDArray[np.float32],
) -> None: ...
def music(phase: NDArray[np.float32]) -> NDArray[np.float32]: ...

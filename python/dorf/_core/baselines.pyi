import numpy as np
from numpy.typing import NDArray

from dorf.methods.baselines.minirocket import Filters

__all__ = ["hampel", "minirocket_features", "minirocket_fit_biases", "music"]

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

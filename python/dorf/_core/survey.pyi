import numpy as np
from numpy.typing import NDArray

__all__ = ["signature", "stillness"]

def signature(
    csi: NDArray[np.complex64],
) -> tuple[NDArray[np.uint64], NDArray[np.int32], NDArray[np.float32]]: ...
def stillness(csi: NDArray[np.complex64]) -> tuple[NDArray[np.float32], float, float]: ...

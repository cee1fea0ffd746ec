"""Names for the arrays that pass between packages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Arrays = Mapping[str, NDArray[Any]]
"""Named numeric arrays: what a method extracts from a recording, and what it learns."""

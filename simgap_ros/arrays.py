"""Array type aliases."""

from typing import Any  # noqa: F401 (used in the quoted types)

import numpy as np
from numpy.typing import NDArray

# Quoted, since NumPy 1.21 cannot subscript its scalar types.
Array = NDArray["np.floating[Any]"]
Indices = NDArray["np.integer[Any]"]
Mask = NDArray[np.bool_]

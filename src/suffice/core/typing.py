"""Names for the types that recur."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Components: TypeAlias = int | Literal["auto"]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

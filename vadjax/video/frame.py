"""One decoded picture."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8


class Frame(NamedTuple):
    """`number` counts from 0, `time` is in seconds, and `image` is BGR even for grey footage."""

    number: int
    time: float
    image: UInt8[np.ndarray, "height width 3"]

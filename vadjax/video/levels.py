"""Pictures of more than 8 bits, which may use a sliver of their range, as thermal ones do."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8

# The value that is shown as black, and how far above it white lies.
Levels = tuple[float, float]

SAMPLED_PICTURES = 12
_STUCK_SHARE = 0.0005  # Dead and hot pixels.
_FULL_RANGE = 2**16


def used_levels(samples: Iterable[np.ndarray]) -> Levels | None:
    """One range for a whole recording; None if 16-bit pictures fill enough of theirs."""
    low, high, kind = math.inf, -math.inf, np.dtype(np.uint16)
    for sample in samples:
        least, most = np.quantile(np.nan_to_num(sample), [_STUCK_SHARE, 1 - _STUCK_SHARE])
        low, high, kind = min(low, least), max(high, most), sample.dtype
    # A power of two, so that recordings from one camera mostly get the same contrast.
    span = 2.0 ** math.ceil(math.log2(max(high - low, 1e-6 if kind.kind == "f" else 256)))
    if kind == np.uint16 and span > _FULL_RANGE / 4:
        return None
    return float(low + high - span) / 2, span


def stretched(
    image: Shaped[np.ndarray, "height width *colour"], levels: Levels
) -> UInt8[np.ndarray, "height width 3"]:
    black, span = levels
    shown = np.nan_to_num((image.astype(np.float32) - black) * (256 / span))
    shown = shown.clip(0, 255).astype(np.uint8)
    return shown if shown.ndim == 3 else cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR)

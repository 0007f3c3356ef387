"""Where the optimiser starts, for each (p, q) up to a largest one.

An ARMA likelihood has several peaks, and the highest often lies at an MA unit root. So every order
gets a few starts, made from the best fits of the orders nested in it.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

# The first two MA coordinates that go with a pure AR fit: none, then three points near the border
# of the invertible triangle. They were picked greedily, for the fewest missed peaks per step.
MA_STARTS = ((0.0, 0.0), (0.75, 0.7), (-0.75, -0.7), (0.0, -0.7))
# The gradient is zero at an MA unit root, so a start that is to leave one stands back from it.
MA_STANDOFF = 0.8


class Start(NamedTuple):
    """One run of the optimiser, on the order (p, q).

    It starts from the best fit so far of (p, `source_q`), with its MA coordinates clipped to
    `reach`, and `first` and `second` added to the first two of them.
    """

    p: Any
    q: Any
    source_q: Any
    reach: Any
    first: Any = 0.0
    second: Any = 0.0


class Plan(NamedTuple):
    """The first `size` columns of `starts` are to be done, in order."""

    starts: Float[np.ndarray, "field start"]
    size: Int[np.ndarray, ""]


@functools.cache
def plan(max_p: int, max_q: int, lags: int, warm: tuple[tuple[int, int], ...] | None) -> Plan:
    """With `warm` orders, only they are fitted, each from the coordinates that it was given.

    The shapes depend on `lags` alone, so that one compiled program serves every order.
    """
    # A fit is also handed to larger orders, so those must have read their own starts before.
    starts = [Start(p, q, q, 1) for p, q in sorted(warm or (), reverse=True) if p + q]
    for p, q in warm or list(np.ndindex(max_p + 1, max_q + 1))[1:]:
        if q and not warm:
            starts += dict.fromkeys(Start(p, q, 0, 0, *corner[:q]) for corner in MA_STARTS)
        if q or not warm:
            starts.append(Start(p, q, q, MA_STANDOFF))
    spare = [Start(0, 0, 0, 0)] * ((len(MA_STARTS) + 1) * (lags + 1) ** 2 - len(starts))
    return Plan(np.array(starts + spare, np.float32).T.copy(), np.array(len(starts), np.int32))

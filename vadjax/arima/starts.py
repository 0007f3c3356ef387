"""Where the optimiser starts, for each (p, q) up to a largest one.

An ARMA likelihood has several peaks, and the highest often lies at an MA unit root. So every order
gets a few starts, made from the best fits of the orders nested in it.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

# The first two MA coordinates that go with a pure AR fit: none, then three corners of the
# invertible triangle's border. They were picked greedily, for the fewest missed peaks per step.
MA_STARTS = ((0.0, 0.0), (0.75, 0.7), (-0.75, -0.7), (0.0, -0.7))
# The gradient is zero at an MA unit root, so a start that is to leave one stands back from it.
MA_STANDOFF = 0.8


class Tasks(NamedTuple):
    """The first `count` runs of the optimiser, in order. A cell is `p * (lags + 1) + q`.

    Attributes:
        cell: The order that a run fits.
        source: The order whose best coordinates so far it starts from.
        reach: What those are clipped to. The run starts from them plus `offset`.
        free: Which coordinates it may move.
    """

    cell: Int[np.ndarray, " task"]
    source: Int[np.ndarray, " task"]
    reach: Float[np.ndarray, "parameter task"]
    offset: Float[np.ndarray, "parameter task"]
    free: Bool[np.ndarray, "parameter task"]
    count: Int[np.ndarray, ""]


@functools.cache
def plan(max_p: int, max_q: int, lags: int, warm: tuple[tuple[int, int], ...] | None) -> Tasks:
    """With `warm` orders, only they are fitted, each from the coordinates that its cell holds.

    The arrays' shapes depend on `lags` alone, so that one compiled program serves every order.
    """

    def task(p: int, q: int, source_q: int, ma_reach: float, ma: tuple[float, ...] = ()) -> tuple:
        lag = np.arange(lags)
        free, offset = np.r_[lag < p, lag < q], np.zeros(2 * lags, np.float32)
        offset[lags : lags + len(ma)] = ma
        reach = np.where(free, np.repeat(np.float32([np.inf, ma_reach]), lags), 0)
        return (
            np.int32(p * (lags + 1) + q),
            np.int32(p * (lags + 1) + source_q),
            reach,
            offset,
            free,
        )

    # A fit also goes to the cells of larger orders, so these must have read their own starts.
    tasks = [task(p, q, q, 1) for p, q in sorted(warm or (), reverse=True) if p + q]
    for p, q in warm or list(np.ndindex(max_p + 1, max_q + 1))[1:]:
        if q and not warm:
            corners = dict.fromkeys(ma[:q] for ma in MA_STARTS[: None if max(p, q) <= 2 else 2])
            tasks += [task(p, q, 0, 0, ma) for ma in corners]
        if q or not warm:
            tasks.append(task(p, q, q, MA_STANDOFF))
    spare = [task(0, 0, 0, 0)] * ((len(MA_STARTS) + 1) * (lags + 1) ** 2 - len(tasks))
    columns = (np.stack(column, -1) for column in zip(*tasks, *spare, strict=True))
    return Tasks(*columns, np.int32(len(tasks)))  # type: ignore[call-arg]

"""Maximum-likelihood fits of one order, and the search over orders."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from vadjax.arima.candidates import CRITERIA, Candidates, Fit, Lanes, Request
from vadjax.arima.inputs import as_array, as_rows, checked_order, from_rows, per_row, split_by_gaps
from vadjax.arima.lanes import is_traced, map_lanes, namespace, over_rows, padded
from vadjax.arima.starts import plan
from vadjax.core.errors import InputError

# Every order with up to this many lags runs the same compiled program.
FEWEST_LAGS = 2


class _Grid(NamedTuple):
    p: range
    d: range
    q: range
    criterion: str = "aic"
    table: bool = False
    gaps: bool = False


def fit(
    series: ArrayLike,
    order: Sequence[int],
    *,
    lengths: ArrayLike | None = None,
    start: Fit | None = None,
    gaps: bool = False,
) -> Fit:
    """Fits a stationary, invertible ARMA(p, q) with a mean to the d-th difference of each series.

    Args:
        series: Time is the last axis; any axes before it are a batch. NaN or a mask is a gap.
        order: p, d and q.
        lengths: How many of each series' first values count. The rest may hold anything.
        start: An earlier fit, whose `ar` and `ma` replace the usual starts. That is faster, but
            tends to stay on the same peak of the likelihood.
        gaps: Whether to allow for gaps under a caller's `jit`, where they cannot be seen.
    """
    p, d, q = (range(n, n + 1) for n in checked_order(order))
    grid = _Grid(p, d, q, gaps=gaps)
    if start is not None:
        ar, ma = as_array(start.ar, "start.ar"), as_array(start.ma, "start.ma")
        return _estimate(series, lengths, grid, [x[..., None, None, None, :] for x in (ar, ma)])
    return _estimate(series, lengths, grid, None)


def search(
    series: ArrayLike,
    max_order: Sequence[int] = (2, 2, 2),
    *,
    lengths: ArrayLike | None = None,
    criterion: str = "aic",
    min_order: Sequence[int] = (0, 0, 0),
    table: bool = False,
    start: Fit | None = None,
    gaps: bool = False,
) -> Fit:
    """Fits every order from `min_order` to `max_order`, and gives the best for each series.

    All candidates are scored on the same time steps: with D the largest d, a candidate is `fit` on
    the series less its first D - d values.

    Args:
        series: Time is the last axis; any axes before it are a batch. NaN or a mask is a gap.
        max_order: The largest p, d and q.
        lengths: How many of each series' first values count. The rest may hold anything.
        criterion: "aic", "aicc" or "bic". The lowest wins, and on a tie the lowest d, p and q.
        min_order: The smallest p, d and q.
        table: Whether to return every candidate too, in `Fit.table`.
        start: An earlier search of the same grid with `table=True`, for a warm start as in `fit`.
        gaps: As in `fit`.
    """
    low, high = checked_order(min_order), checked_order(max_order)
    p, d, q = (range(first, last + 1) for first, last in zip(low, high, strict=True))
    if not (p and d and q):
        raise InputError(f"min_order {low} lies above max_order {high}")
    if str(criterion).lower() not in CRITERIA:
        raise InputError(f"criterion must be one of {', '.join(CRITERIA)}, not {criterion!r}")
    grid = _Grid(p, d, q, criterion.lower(), bool(table), gaps)
    if start is None:
        return _estimate(series, lengths, grid, None)
    if start.table is None or start.table.ok.shape[-3:] != (len(p), len(d), len(q)):
        raise InputError("start must come from a search of the same orders with table=True")
    return _estimate(
        series, lengths, grid, [as_array(x, "start") for x in (start.table.ar, start.table.ma)]
    )


def _estimate(series: Any, lengths: Any, grid: _Grid, start: list[Any] | None) -> Fit:
    series, lengths, batch = as_rows(series, lengths)
    if start is not None:
        start = [per_row(x.astype(series.dtype), batch, "start", own_axes=4) for x in start]
    return from_rows(over_rows(_estimate_rows, grid, (series, lengths, start)), batch)


def _estimate_rows(grid: _Grid, rows: Any) -> Fit:
    if is_traced(rows):
        return _best_lanes(grid, rows)
    return split_by_gaps(lambda gaps, part: _best_lanes(grid._replace(gaps=gaps), part), rows)


def _best_lanes(grid: _Grid, rows: Any) -> Fit:
    """Gives each series a lane for each d, and picks the best lane."""
    xp, (series, lengths, start) = namespace(rows), rows
    count, lags = len(series), max(grid.p[-1], grid.q[-1], FEWEST_LAGS)
    orders, side = tuple(itertools.product(grid.p, grid.q)), lags + 1
    request = Request(
        plan=plan(grid.p[-1], grid.q[-1], lags, None if start is None else orders),
        cells=np.resize(np.array([p * side + q for p, q in orders], np.int32), side**2),
        size=np.int32(len(orders)),
        max_d=np.int32(grid.d[-1]),
        criterion=np.int32(CRITERIA.index(grid.criterion)),
    )
    if start is not None:
        ar, ma = start[0][..., : grid.p[-1]], start[1][..., : grid.q[-1]]
        start = xp.concatenate([padded(x, lags, axis=-1) for x in (ar, ma)], -1)
        margins = [(0, 0), (0, 0), *((r.start, side - r.stop) for r in (grid.p, grid.q)), (0, 0)]
        start = xp.pad(start.swapaxes(1, 2), margins).reshape(-1, side**2, 2 * lags)
    d = xp.tile(np.array(grid.d, np.int32), count)
    lanes = Lanes(xp.repeat(series, len(grid.d), 0), xp.repeat(lengths, len(grid.d)), d, start)
    kernel = Candidates(lags, grid.table, grid.d[-1] if grid.gaps else None)
    fits = map_lanes(kernel, request, lanes, cost=lanes.lengths, fused=not grid.gaps)

    fits = jax.tree.map(lambda x: x.reshape(count, len(grid.d), *x.shape[1:]), fits)
    choice = getattr(fits, grid.criterion).argmin(1)
    best = jax.tree.map(lambda x: x[xp.arange(count), choice], fits._replace(table=None))

    def trimmed(fit: Fit) -> Fit:
        return fit._replace(ar=fit.ar[..., : grid.p[-1]], ma=fit.ma[..., : grid.q[-1]])

    def by_order(x: Any) -> Any:
        x = x.reshape(count, len(grid.d), side, side, *x.shape[3:])
        return x[:, :, grid.p.start : grid.p.stop, grid.q.start : grid.q.stop].swapaxes(1, 2)

    return trimmed(best)._replace(
        table=trimmed(jax.tree.map(by_order, fits.table)) if grid.table else None
    )

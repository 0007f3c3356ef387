"""ARIMA models as linear filters over a block's latest values (the paper's equations 3 and 4)."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

# The weights of the latest values, oldest first, and then a constant.
Filters = Float[np.ndarray, "series tap"]


def autocovariances(
    ar: Float[np.ndarray, "series p"], ma: Float[np.ndarray, "series q"], count: int
) -> Float[np.ndarray, "series count"]:
    """Of stationary ARMA processes with unit noise, at lags 0 to `count - 1`."""
    (series, p), q = ar.shape, ma.shape[1]
    yule_walker = np.tile(np.eye(p + 1), (series, 1, 1))
    for row, lag in np.ndindex(p + 1, p):
        yule_walker[:, row, abs(row - lag - 1)] -= ar[:, lag]
    pure = np.zeros((series, count + p + q))
    pure[:, : p + 1] = np.linalg.pinv(yule_walker, rcond=1e-14)[:, :, 0]
    for lag in range(p + 1, pure.shape[1]):
        pure[:, lag] = np.vecdot(ar[:, ::-1], pure[:, lag - p : lag])
    taps, shifts = np.column_stack([np.ones(series), ma]), np.arange(q + 1)
    lags = abs(np.arange(count)[:, None, None] + shifts[:, None] - shifts)
    return np.einsum("si,sj,skij->sk", taps, taps, pure[:, lags])


def forecast_filters(
    differences: Int[np.ndarray, " series"],
    ar: Float[np.ndarray, "series p"],
    ma: Float[np.ndarray, "series q"],
    mean: Float[np.ndarray, " series"],
    length: int,
) -> Filters:
    """The exact one-step forecast of each model, given the last `length` values.

    The coming noise term is taken at its mean of zero.
    """
    filters = np.zeros((len(mean), length + 1))
    covariance = autocovariances(ar.astype(float), ma.astype(float), length + 1)
    for d in np.unique(differences):
        rows, lags = differences == d, np.arange(length - d)
        toeplitz = covariance[rows][:, abs(lags[:, None] - lags)] + 1e-9 * np.eye(len(lags))
        weights = np.linalg.solve(toeplitz, covariance[rows][:, length - d - lags, None])[..., 0]
        # Row k differences the values up to k + d; the last row ends on the value to come.
        differencing = np.diff(np.eye(length + 1), d, axis=0)[:, :-1]
        filters[rows, :-1] = weights @ differencing[:-1] - differencing[-1]
        filters[rows, -1] = mean[rows] * (1 - weights.sum(axis=1))
    return filters


def forecast(
    filters: Float[np.ndarray, "... tap"], history: Float[np.ndarray, "... time"]
) -> Float[np.ndarray, "..."]:
    """The next value after each history, whose newest value is its last."""
    return np.vecdot(filters[..., :-1], history[..., 1 - filters.shape[-1] :]) + filters[..., -1]


def searched_filters(
    history: Float[np.ndarray, "series time"],
    lengths: Int[np.ndarray, " series"],
    config: ConfigDict,
    start: Any = None,
) -> tuple[Filters, np.ndarray]:
    """The best model of the last `lengths` values of each history, and whether there is one.

    With `start`, an `initial_estimate`, each order is fitted from its coefficients there.
    """
    width = history.shape[1]
    valid_first = np.take_along_axis(history, (np.arange(width) - lengths[:, None]) % width, 1)
    return filters_of(_search(valid_first, config, lengths=lengths, start=start), config)


def initial_estimate(series: Float[np.ndarray, " time"], config: ConfigDict) -> Any:
    """The search of one series, as an `arima.Fit` with its table."""
    return _search(series[None], config, table=True)


def filters_of(fits: Any, config: ConfigDict) -> tuple[Filters, np.ndarray]:
    order, ar, ma, mean, ok = map(np.asarray, (fits.order, fits.ar, fits.ma, fits.mean, fits.ok))
    filters = np.zeros((len(ok), config.arima.frames + 1))
    filters[ok] = forecast_filters(order[ok, 1], ar[ok], ma[ok], mean[ok], config.arima.frames)
    return filters, ok


def _search(series: Float[np.ndarray, "series time"], config: ConfigDict, **options: Any) -> Any:
    import jax  # It is slow to import.

    from vadjax import arima

    # A search is thousands of tiny steps in a row, and a frame's blocks are too few to pay for
    # launching each on an accelerator. Only $JAX_PLATFORMS can rule the CPU out.
    allowed = jax.config.values["jax_platforms"] or "cpu"
    leave = jax.default_backend() != "cpu" and "cpu" in allowed
    order, criterion = config.arima.max_order, config.arima.criterion
    with jax.default_device("cpu" if leave else None):
        return arima.search(series.astype(np.float32), order, criterion=criterion, **options)

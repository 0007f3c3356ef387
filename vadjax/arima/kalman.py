"""The exact one-step predictions of an ARMA process, by a square-root Kalman filter.

The state is the latest values of the hidden AR process `u`, where `y = MA(B) u`. Given the
observations it has no noise of its own, so Potter's update is the whole filter. Unlike the
covariance and Chandrasekhar forms, it keeps its accuracy in float32 at unit roots.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from vadjax.arima.differencing import Differenced, at
from vadjax.arima.polynomial import (
    Lags,
    coloured,
    dot,
    partials_of,
    precisions,
    predictors,
    pushed,
    total,
)


class Arma(NamedTuple):
    """Coefficients with statsmodels' signs, padded to one number of lags, which is at least 1."""

    ar: Lags
    ma: Lags
    mean: Float[Array, " lane"]


class FilterState(NamedTuple):
    """For each lag of `u`, its mean and its row of a square root of the covariance."""

    centre: Lags
    root: list[Float[Array, "lag lane"]]


class Sums(NamedTuple):
    """What a likelihood needs of a whole series, and the prediction of its next value."""

    squares: Float[Array, " lane"]
    log_determinant: Float[Array, " lane"]
    ahead: Float[Array, " lane"]


def stationary(model: Arma) -> FilterState:
    partials = partials_of(model.ar)
    unit = jnp.eye(len(partials), dtype=model.mean.dtype)[..., None]
    shocks = [row / jnp.sqrt(share) for row, share in zip(unit, precisions(partials), strict=True)]
    return FilterState(
        [jnp.zeros_like(model.mean)] * len(partials), coloured(predictors(partials), shocks)
    )


def observed(model: Arma, hidden: Lags) -> Array:
    """The part of the next value that these lags of `u` account for."""
    return dot([a + b for a, b in zip(model.ar, model.ma, strict=True)], hidden)


def advance(model: Arma, state: FilterState, value: Array) -> tuple[FilterState, Array, Array]:
    """The next state, the prediction error, and its variance over the noise's."""
    value -= model.mean
    error, loading = value - observed(model, state.centre), observed(model, state.root)
    width = 1 + total(loading**2)
    gains = [total(row * loading) / width for row in state.root]
    shrink = loading / (1 + lax.rsqrt(width))
    centre = [old + gain * error for old, gain in zip(state.centre, gains, strict=True)]
    root = [old - gain * shrink for old, gain in zip(state.root, gains, strict=True)]
    state = FilterState(
        pushed(value - dot(model.ma, centre), centre), pushed(-dot(model.ma, root), root)
    )
    return state, error, width


def summed(model: Arma, data: Differenced) -> Sums:
    def step(time: Array, carry: Any) -> Any:
        state, sums, lost, ahead = carry
        state, error, width = advance(model, state, at(data.values, time))
        # Kahan's summation, for long series.
        terms = (
            jnp.where(time < data.length, jnp.stack([error**2 / width, jnp.log(width)]), 0) + lost
        )
        ahead = jnp.where(time < data.length, observed(model, state.centre), ahead)
        return state, sums + terms, terms - (sums + terms - sums), ahead

    zeros = jnp.zeros((2, *model.mean.shape), model.mean.dtype)
    _, sums, _, ahead = lax.fori_loop(
        0, data.steps, step, (stationary(model), zeros, zeros, zeros[0])
    )
    return Sums(sums[0], sums[1], model.mean + ahead)


def gaussian_loglik(sums: Sums, count: Array, variance: Array) -> Float[Array, " lane"]:
    spread = count * jnp.log(2 * np.pi * variance) + sums.log_determinant
    return -(spread + sums.squares / variance) / 2

"""The exact ARMA deviance and its gradient, from two passes of constant-coefficient filters.

Write the series as `y - mean = MA(B) u`, where the hidden `u` is a pure AR process. Given the
`lags` values of `u` before the series starts, every later value and every shock follows by
recursion, and linearly. So the shocks are a mix of channels: one for each unknown first value, one
for the mean and one for the data. Gram-Schmidt makes the channels orthogonal. The data channel's
squared norm is then the residual sum of squares, and the product of the first values' norms is the
determinant that integrating them out leaves.

The first pass finds the mixes and the second measures the norms. Rounding in the mixes can only
raise a norm, and only in second order, which is what makes float32 enough. Since the mixes are
optimal, the gradient may hold them fixed.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from vadjax.arima.differencing import Differenced, at
from vadjax.arima.lanes import materialised
from vadjax.arima.polynomial import (
    Lags,
    coloured,
    dot,
    precisions,
    predictors,
    pushed,
    total,
    whitened,
)

# Time steps in one turn of a loop. It divides every padded length.
UNROLL = 4


def deviance(
    partials: Float[Array, "parameter lane"], data: Differenced
) -> tuple[Float[Array, " lane"], Float[Array, "parameter lane"], Float[Array, " lane"]]:
    """-2 log-likelihood, less a constant, at the best mean and variance; its gradient; that mean.

    The first half of `partials` belongs to the AR polynomial and the second to the MA polynomial.
    """
    lags = len(partials) // 2
    ar, ma_stages = predictors(list(partials[:lags]))[-1], predictors(list(partials[lags:]))
    ma = ma_stages[-1]
    *shocks, level = _orthogonal_mixes(partials, data)
    is_data = jnp.arange(lags + 1)[:, None] == lags
    hidden = coloured(ma_stages, shocks)

    # With the MA filter's inputs held fixed, a coefficient moves the shocks by a lag of `echo`.
    inputs = whitened([ma] * lags, hidden)
    echo = coloured([ma] * lags, whitened([ar] * lags, hidden))

    def before_start(partials: Lags) -> tuple[Array, Lags]:
        ar_stages, ma = predictors(partials[:lags]), predictors(partials[lags:])[-1]
        errors = whitened(ar_stages, coloured([ma] * lags, inputs))
        return dot(precisions(partials[:lags]), [e * e for e in errors]), ar_stages[-1] + ma

    def measure(time: Array, carry: Any) -> Any:
        hidden, echo, norm, slopes = carry
        new = materialised(is_data * at(data.values, time) + level + dot(ma, hidden))
        error = materialised(jnp.where(time < data.length, new - dot(ar, hidden), 0))
        slopes = [slope + error * past for slope, past in zip(slopes, hidden + echo, strict=True)]
        echo = pushed(materialised(error + dot(ma, echo)), echo)
        return pushed(new, hidden), echo, norm + error**2, slopes

    # One copy of the parameters for each channel keeps reductions out of the pullback.
    (norm, _), pull = jax.vjp(before_start, [jnp.broadcast_to(x, level.shape) for x in partials])
    _, _, norm, slopes = _run(measure, (hidden, echo, norm, [0 * norm] * 2 * lags), data)
    power = jnp.where(is_data, data.length, 1)
    weight, signs = power / norm, [-2] * lags + [2] * lags
    (pulled,) = pull((weight, [sign * weight * s for sign, s in zip(signs, slopes, strict=True)]))

    value, gradient = (
        total(power * jnp.log(norm / power)),
        [total(part) for part in materialised(pulled)],
    )
    for k, partial in enumerate(partials[:lags]):
        share = (1 - partial) * (1 + partial)
        value -= (k + 1) * jnp.log(share)
        gradient[k] += 2 * (k + 1) * partial / share
    return value, jnp.stack(materialised(gradient)), -level[lags]


def _orthogonal_mixes(partials: Float[Array, "parameter lane"], data: Differenced) -> Lags:
    """How much of each first value, then of the constant, goes into each orthogonal channel.

    The constant's own channel is left out of the result: the mean is maximised, not integrated.
    """
    lags = len(partials) // 2
    ar_stages, ma_stages = predictors(list(partials[:lags])), predictors(list(partials[lags:]))
    channel = jnp.arange(lags + 2)[:, None]
    unit = [(channel == k) + jnp.zeros_like(partials[0]) for k in range(lags + 1)]
    # In this basis the channels stay far from collinear even at a double MA unit root.
    hidden = coloured(ma_stages, unit[:lags])
    errors = whitened(ar_stages, hidden)
    gram = dot(precisions(list(partials[:lags])), [e * e[:-1, None] for e in errors])

    def gather(time: Array, carry: Any) -> Any:
        hidden, gram = carry
        new = (channel > lags) * at(data.values, time) + (channel == lags)
        new = materialised(new + dot(ma_stages[-1], hidden))
        error = materialised(jnp.where(time < data.length, new - dot(ar_stages[-1], hidden), 0))
        return pushed(new, hidden), gram + error * error[:-1, None]

    gram, mixes = _run(gather, (hidden, gram), data)[1], jnp.stack(unit)
    for k in range(lags + 1):
        ratio = materialised(jnp.where(channel > k, gram[k] / gram[k, k], 0))
        gram, mixes = gram - gram[:, k, None] * ratio, mixes - mixes[:, k, None] * ratio
    return list(materialised(jnp.where(channel[:-1] == lags, mixes[:, -1:], mixes[:, :-1])))


def _run(step: Callable[[Array, Any], Any], carry: Any, data: Differenced) -> Any:
    def turn(index: Array, carry: Any) -> Any:
        for offset in range(UNROLL):
            carry = step(index * UNROLL + offset, carry)
        return carry

    return lax.fori_loop(0, (data.steps + UNROLL - 1) // UNROLL, turn, carry)

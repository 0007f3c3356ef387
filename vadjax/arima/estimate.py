"""Maximum-likelihood fits and the search over orders."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Fit(NamedTuple):
    order: Array
    ar: Array
    ma: Array
    mean: Array
    variance: Array
    loglik: Array
    aic: Array
    aicc: Array
    bic: Array
    forecast: Array
    ok: Array


def _levinson(partials: Array) -> list[Array]:
    stages = [partials[:0]]
    for partial in partials:
        stages.append(jnp.append(stages[-1] - partial * stages[-1][::-1], partial))
    return stages


def _profile(partials: Array, values: Array, valid: Array, floor: Array) -> tuple[Array, Any]:
    lags = partials.shape[1]
    stages, ma = _levinson(partials[0]), -_levinson(partials[1])[-1]
    spread = jax.lax.cumprod((1 - partials[0] ** 2) ** -0.5, reverse=True)
    root = jnp.zeros((0, lags))
    for k in range(lags):
        row = (stages[k][:, None] * root).sum(0) + spread[k] * jnp.eye(lags)[k]
        root = jnp.concatenate([row[None], root])
    weights = (stages[-1] + ma)[:, None]

    def step(carry: Any, now: Any) -> Any:
        (state, root), (value, used) = carry, now
        inputs, loading = jnp.stack([value, 1.0]), (weights * root).sum(0)
        width, gain = 1 + (loading**2).sum(), (root * loading).sum(1)[:, None]
        error = inputs - (weights * state).sum(0)
        state, root = state + gain * error / width, root - gain * loading / (width + width**0.5)
        state = jnp.concatenate([(inputs - (ma[:, None] * state).sum(0))[None], state[:-1]])
        root = jnp.concatenate([-(ma[:, None] * root).sum(0)[None], root[:-1]])
        carry = jax.tree.map(lambda new, old: jnp.where(used, new, old), (state, root), carry)
        return carry, (used * error / width**0.5, used * jnp.log(width))

    (state, _), (errors, logs) = jax.lax.scan(step, (jnp.zeros((lags, 2)), root), (values, valid))
    count = jnp.maximum(valid.sum(), 1)
    mean = errors.prod(1).sum() / jnp.maximum((errors[:, 1] ** 2).sum(), 1e-20)
    variance = jnp.maximum(((errors[:, 0] - mean * errors[:, 1]) ** 2).sum() / count, floor)
    ahead = (weights * state).sum(0)
    deviance = count * (jnp.log(2 * np.pi * variance) + 1) + logs.sum()
    return deviance, (stages[-1], ma, mean, variance, mean + ahead[0] - mean * ahead[1])


def _fit_one(series: Array, length: Array, order: Array, top: tuple[int, int, int]) -> Fit:
    (p, d, q), time, lags = order, jnp.arange(len(series)), max(top[0], top[2], 1)
    finite = (jnp.isfinite(series) | (time >= length)).all()
    values = jnp.where((time < length) & finite, series, 0)
    size, last, level = jnp.maximum(abs(values).max(), 1e-12), values[length - 1], 0.0
    for k in range(top[1]):
        level += jnp.where(k < d, values[length - 1], 0)
        values = jnp.where(k < d, values - jnp.roll(values, 1), values)
    valid = (time >= top[1]) & (time < length)
    count, terms = valid.sum(), p + q + 2
    centre = (values * valid).sum() / jnp.maximum(count, 1)
    values = (values - centre) * valid / size
    free = (jnp.arange(lags) < jnp.stack([p, q])[:, None]) & (count > terms)

    def cost(x: Array) -> tuple[Array, Any]:
        return _profile(0.999 * jnp.sin(x) * free, values, valid, jnp.float32(1.4e-14))

    def descend(_: Array, carry: Any) -> Any:
        x, value, slope, inverse, reach = carry
        move = -reach * (inverse * slope).sum(1)
        move /= jnp.maximum(1, 2 * abs(move).max())
        (new, _), new_slope = jax.value_and_grad(cost, has_aux=True)(x + move.reshape(2, -1))
        change = new_slope.ravel() - slope
        bend, image = (move * change).sum(), (inverse * change).sum(1)
        half = jnp.outer(move, (1 + (change * image).sum() / bend) / 2 * move - image) / bend
        inverse = jnp.where(bend > 1e-9, inverse + half + half.T, inverse)
        moved = (x + move.reshape(2, -1), new, new_slope.ravel(), inverse, 1.0)
        stayed = (x, value, slope, inverse, reach / 2)
        return jax.tree.map(lambda a, b: jnp.where(new < value, a, b), moved, stayed)

    start = jnp.zeros((2, lags)), jnp.inf, jnp.zeros(2 * lags), jnp.eye(2 * lags) / (2 * count + 1)
    x = jax.lax.fori_loop(0, 25, descend, (*start, 1.0))[0]
    deviance, (ar, ma, mean, variance, ahead) = cost(x)
    ok = finite & (count > terms)
    deviance = jnp.where(ok, deviance + 2 * count * jnp.log(size), jnp.inf)
    aic = deviance + 2 * terms
    return Fit(
        order,
        ar[: top[0]],
        ma[: top[2]],
        centre + size * mean,
        variance * size**2,
        -deviance / 2,
        aic,
        aic + 2 * terms * (terms + 1) / jnp.maximum(count - terms - 1, 0),
        deviance + terms * jnp.log(jnp.maximum(count, 1)),
        jnp.where(count > 0, level + centre + size * ahead, last),
        ok,
    )


@jax.jit(static_argnames=("max_order", "criterion"))
def search(
    series: Any,
    max_order: tuple[int, int, int] = (2, 2, 2),
    *,
    lengths: Any = None,
    criterion: str = "aic",
) -> Fit:
    """The best order up to `max_order` for each series; time is the last axis."""
    orders = jnp.array(list(np.ndindex(*(n + 1 for n in max_order))))

    def best(one: Array, length: Array) -> Fit:
        fits = jax.vmap(lambda order: _fit_one(one, length, order, max_order))(orders)
        return jax.tree.map(lambda field: field[getattr(fits, criterion).argmin()], fits)

    return _over_series(best, series, lengths)


@jax.jit(static_argnames="order")
def fit(series: Any, order: tuple[int, int, int], *, lengths: Any = None) -> Fit:
    """One order for each series; time is the last axis."""
    return _over_series(lambda one, n: _fit_one(one, n, jnp.array(order), order), series, lengths)


def _over_series(function: Any, series: Array, lengths: Any) -> Fit:
    *batch, time = series.shape
    lengths = jnp.broadcast_to(time if lengths is None else lengths, batch).ravel()
    fits = jax.vmap(function)(series.reshape(-1, time).astype(float), lengths)
    return jax.tree.map(lambda field: field.reshape((*batch, *field.shape[1:])), fits)

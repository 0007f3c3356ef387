"""Differencing with an order and a length for each lane, and its inverse."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from vadjax.arima.inputs import MAX_DIFFERENCES


class Differenced(NamedTuple):
    """Series with time first.

    Attributes:
        values: The `length` differences that a model sees, then zeros.
        tails: The last value after 0, 1, ... d - 1 differences, then zeros.
        steps: How far a loop over time must go.
    """

    values: Float[Array, "time lane"]
    length: Int[Array, " lane"]
    tails: Float[Array, "difference lane"]
    steps: Any


def at(values: Float[Array, "time lane"], time: Array) -> Float[Array, " lane"]:
    return lax.dynamic_index_in_dim(values, time, keepdims=False, allow_negative_indices=False)


def differenced(
    series: Float[Array, "time lane"],
    lengths: Int[Array, " lane"],
    d: Int[Array, " lane"],
    skipped: Int[Array, " lane"],
    turns: int | None = None,
) -> Differenced:
    """Differences each lane `d` times, and leaves out the first `skipped` results.

    With `turns`, a bound on `d + skipped`, it can be differentiated in reverse.
    """
    level, time = jnp.arange(MAX_DIFFERENCES)[:, None], jnp.arange(len(series))[:, None]

    def shorten(k: Array, carry: Any) -> Any:
        values, tails = carry
        last = jnp.take_along_axis(values, (lengths - 1 - k)[None], 0, mode="clip")
        tails = jnp.where((level == k) & (k < d) & (k < lengths), last, tails)
        later = jnp.roll(values, -1, 0)
        return jnp.where(k < d, later - values, jnp.where(k < d + skipped, later, values)), tails

    tails = jnp.zeros((MAX_DIFFERENCES, len(lengths)), series.dtype)
    values, tails = lax.fori_loop(0, turns or (d + skipped).max(), shorten, (series, tails))
    count = jnp.maximum(lengths - d - skipped, 0)
    return Differenced(jnp.where(time < count, values, 0), count, tails, count.max())


def integrated(
    future: Float[Array, "step ... lane"],
    tails: Float[Array, "difference ... lane"],
    d: Int[Array, " lane"],
) -> Float[Array, "step ... lane"]:
    """The values that follow a series, from the differences that follow it."""

    def undo(future: Array, level: Any) -> Any:
        k, tail = level
        return jnp.where(k < d, tail + future.cumsum(0), future), None

    return lax.scan(undo, future, (jnp.arange(MAX_DIFFERENCES), tails), reverse=True)[0]

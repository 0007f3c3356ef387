"""Distances between histograms of counts, held as int8."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from vadjax.models import cpu
from vadjax.models.batches import padded

# Rows a side of one call's distances: their sums fit a processor's cache.
TILE = 256


def chi_squared(a: Int[Array, "row bin"], b: Int[Array, "other bin"]) -> Float[Array, "row other"]:
    """Half the sum of (a - b)² / (a + b), bin after bin so that no larger array is made."""

    def add(total: Array, bins: tuple[Array, Array]) -> tuple[Array, None]:
        x, y = bins[0][:, None], bins[1][None]
        return total + (x - y) ** 2 / jnp.maximum(x + y, 1), None

    bins = (a.T.astype(jnp.float32), b.T.astype(jnp.float32))
    return jax.lax.scan(add, jnp.zeros((len(a), len(b)), jnp.float32), bins)[0] / 2


def squared_distances(
    a: Int[Array | np.ndarray, "row bin"],
    b: Int[Array, "other bin"],
    norms: Int[Array | np.ndarray, " row"] | None = None,
) -> Int[Array, "row other"]:
    """Exact, in integers. `norms` are the squared lengths of the rows of `a`, if they are known."""
    products = jnp.einsum("rb,ob->ro", a, b, preferred_element_type=jnp.int32)
    norms = (a.astype(jnp.int32) ** 2).sum(1) if norms is None else norms
    return (b.astype(jnp.int32) ** 2).sum(1)[None] - 2 * products + norms[:, None]


def all_pairs(distance: Callable[..., Array], counts: Int[np.ndarray, "row bin"]) -> np.ndarray:
    """The square matrix of a symmetric `distance`, tile by tile."""
    size, run = len(counts), cpu.jit(distance, small=True)
    tiles = [jnp.asarray(padded(counts[at : at + TILE], TILE)) for at in range(0, size, TILE)]
    square = np.empty((size, size), jax.eval_shape(distance, tiles[0], tiles[0]).dtype)
    for index, tile in enumerate(tiles):
        at = index * TILE
        band = np.hstack([run(tile, other) for other in tiles[index:]])[: size - at, : size - at]
        square[at : at + TILE, at:], square[at:, at : at + TILE] = band, band.T
    return square

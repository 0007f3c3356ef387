"""Distances between histograms of counts, held as int8."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from vadjax.models.batches import padded
from vadjax.models.compiling import compiled
from vadjax.models.layers import stored

TILE = 256


def chi_squared(counts: Int[np.ndarray, "row bin"]) -> Float[np.ndarray, " pair"]:
    """Half the sum of (a - b)² / (a + b) for every two rows, in SciPy's condensed order.

    The number of bins must be a multiple of four.
    """
    size, run = len(counts), compiled(_chi_squared_tile, one_core=True)
    tiles = _column_tiles(counts)
    condensed = np.empty(size * (size - 1) // 2)
    filled = 0
    for index, tile in enumerate(tiles):
        band = np.hstack([run(tile, other) for other in tiles[index:]])
        width = size - index * TILE
        for row, distances in enumerate(band[:width]):
            condensed[filled : filled + width - row - 1] = distances[row + 1 : width]
            filled += width - row - 1
    return condensed


def _chi_squared_tile(a: Int[Array, "bin row"], b: Int[Array, "bin other"]) -> Array:
    """Bin after bin over a whole tile: the sums stay in cache, and no lanes are added up."""

    def add(total: Array, bins: tuple[Array, Array]) -> tuple[Array, None]:
        xs, ys = stored([side.astype(jnp.float32) for side in bins])
        pairs = [(x[:, None], y[None]) for x, y in zip(xs, ys, strict=True)]
        terms = [((x - y) ** 2, jnp.maximum(x + y, 1)) for x, y in pairs]
        for (p, q), (r, s) in (terms[:2], terms[2:]):
            total += (p * s + r * q) / (q * s)
        return total, None

    # Four bins a step, as two fractions: division is what takes the time.
    bins = (a.reshape(-1, 4, a.shape[1]), b.reshape(-1, 4, b.shape[1]))
    return jax.lax.scan(add, jnp.zeros((a.shape[1], b.shape[1]), jnp.float32), bins)[0] / 2


def _column_tiles(counts: Int[np.ndarray, "row bin"]) -> list[Array]:
    return [
        jnp.asarray(padded(counts[at : at + TILE], TILE).T) for at in range(0, len(counts), TILE)
    ]


def squared_norms(counts: Int[np.ndarray, "row bin"]) -> Int[np.ndarray, " row"]:
    return np.einsum("rb,rb->r", counts, counts, dtype=np.int32)


def squared_distances(
    rows: Int[Array | np.ndarray, "row bin"],
    norms: Int[Array | np.ndarray, " row"],
    columns: Int[Array, "bin column"],
) -> Int[Array, "row column"]:
    """Exact, in integers. `norms` are the `squared_norms` of the rows."""
    products = jnp.dot(rows, columns, preferred_element_type=jnp.int32)
    return (columns.astype(jnp.int32) ** 2).sum(0, keepdims=True) - 2 * products + norms[:, None]


def all_squared_distances(counts: Int[np.ndarray, "row bin"]) -> Int[np.ndarray, "row row"]:
    size, run = len(counts), compiled(squared_distances)
    columns = _column_tiles(counts)
    square = np.empty((len(columns) * TILE,) * 2, np.int32)
    spans = [slice(at, at + TILE) for at in range(0, size, TILE)]
    for index, span in enumerate(spans):
        rows = padded(counts[span], TILE)
        inputs = jax.device_put((rows, squared_norms(rows)))
        parts = [run(*inputs, other) for other in columns[index:]]
        square[span, span.start :] = band = np.hstack(parts)
        square[span.start :, span] = band.T
    return square[:size, :size]

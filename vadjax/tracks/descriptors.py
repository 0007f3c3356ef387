"""The two descriptors of an outline (contour paper, section 3.2)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

CONTEXT_POINTS = 100
# Where the five rings of a shape context meet, in the unit that `shape_contexts` is given.
RING_EDGES = (0.125, 0.25, 0.5, 1.0)
SECTORS = 12
CONTEXT_BINS = (len(RING_EDGES) + 1) * SECTORS


def centre_of_mass(outline: Float[np.ndarray, "row point 2"]) -> Float[np.ndarray, "row 2"]:
    """The centroid of each polygon's area, or the mean of its points where it encloses none."""
    x, y = np.moveaxis(outline, -1, 0).astype(np.float32, order="C")
    mean = np.stack([x.mean(-1), y.mean(-1)], -1)
    x, y = x - mean[:, :1], y - mean[:, 1:]
    next_x, next_y = np.roll(x, -1, -1), np.roll(y, -1, -1)
    cross = x * next_y - next_x * y
    area = cross.sum(-1, keepdims=True) / 2
    moment = np.stack([np.vecdot(x + next_x, cross), np.vecdot(y + next_y, cross)], -1) / 6
    return mean + np.divide(moment, area, out=np.zeros_like(moment), where=np.abs(area) >= 1)


def radii(outline: Float[np.ndarray, "row point 2"]) -> Float[np.ndarray, "row point"]:
    """Each point's distance in pixels from its outline's centre of mass."""
    outline = outline.astype(np.float32)
    centre = centre_of_mass(outline)
    x, y = outline[..., 0] - centre[:, :1], outline[..., 1] - centre[:, 1:]
    return np.sqrt(x * x + y * y)


def with_radii(
    outline: Float[np.ndarray, "row point 2"], lengths: Float[np.ndarray, "row kept"]
) -> Float[np.ndarray, "row kept 2"]:
    """Evenly chosen points of each outline, moved along their rays to the given radii."""
    centre = centre_of_mass(outline)[:, None]
    rays = outline[:, :: outline.shape[1] // lengths.shape[1]] - centre
    reach = np.maximum(np.hypot(rays[..., 0], rays[..., 1]), 1e-3)
    return centre + rays * (lengths / reach)[..., None]


@jax.jit
def shape_contexts(
    outline: Float[Array, "row point 2"], unit: Float[Array, " row"] | None = None
) -> Int[Array, "row 100 60"]:
    """For 100 evenly spaced points, how many of the other 99 lie in each ring and sector.

    Rings are measured in `unit` pixels, or else in each outline's mean distance between points.
    Bin `12 * ring + sector` has its sector counted from the x axis towards the y axis. The outer
    ring has no end. Counts are int8: their products are exact, and twice as fast as floats.
    """
    position = np.arange(CONTEXT_POINTS) * outline.shape[1] / CONTEXT_POINTS
    index, part = position.astype(int), (position % 1)[None, :, None]
    coordinates = jnp.asarray(outline, jnp.float32).T
    before, after = coordinates[:, index], coordinates[:, (index + 1) % outline.shape[1]]
    points = before + part * (after - before)
    x, y = points[:, :, None] - points[:, None]  # Other point, origin, row.

    distance = jnp.sqrt(x * x + y * y)
    mean = distance.sum((0, 1), keepdims=True) / (CONTEXT_POINTS * (CONTEXT_POINTS - 1))
    length = mean if unit is None else unit[None, None]
    ring = sum((distance >= edge * length).astype(int) for edge in RING_EDGES)
    lower = (y < 0) | ((y == 0) & (x < 0))
    x, y = jnp.where(lower, -x, x), jnp.abs(y)
    borders = np.arange(1, SECTORS // 2) * 2 * np.pi / SECTORS
    sector = SECTORS // 2 * lower + sum((x < y / np.tan(angle)).astype(int) for angle in borders)
    bins = jnp.where(np.eye(CONTEXT_POINTS, dtype=bool)[..., None], -1, SECTORS * ring + sector)

    # Four bins count in the four bytes of one integer, which quarters the work.
    word = np.arange(CONTEXT_BINS // 4)[:, None, None]
    packed, _ = jax.lax.scan(
        lambda counts, b: (
            counts + jnp.where(b[None] >> 2 == word, 1 << 8 * (b[None] & 3), 0),
            None,
        ),
        jnp.zeros((len(word), *bins.shape[1:]), jnp.int32),
        bins.astype(jnp.int32),
    )
    return jax.lax.bitcast_convert_type(packed.T, jnp.int8).reshape(len(outline), -1, CONTEXT_BINS)

"""The two descriptors of an outline (contour paper, section 3.2)."""

import numpy as np
from jaxtyping import Float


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

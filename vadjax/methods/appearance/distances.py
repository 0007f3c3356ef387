"""Distances between the cells of looks, and their pooling."""

import numpy as np
from jaxtyping import Bool, Float, Shaped

Features = Float[np.ndarray, "down across channel"]
Map = Float[np.ndarray, "down across"]
Likeness = Float[np.ndarray, "down across nearby"]


def distance(likeness: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Between vectors of length 1, from their dot product."""
    return np.sqrt(np.maximum(2 - 2 * likeness, 0))


def apart(first: Features, second: Features) -> Map:
    return distance(np.vecdot(first, second))


def _neighbours(values: np.ndarray) -> list[np.ndarray]:
    """Nine views, in which each cell has the value of one cell around it; 0 past the border."""
    down, across = values.shape[:2]
    padded = np.pad(values, [(1, 1), (1, 1)] + [(0, 0)] * (values.ndim - 2))
    return [padded[y : y + down, x : x + across] for y in range(3) for x in range(3)]


def nearby(
    values: Shaped[np.ndarray, "down across example"],
) -> Shaped[np.ndarray, "down across nearby"]:
    """The values of the examples of each cell and of its eight neighbours."""
    return np.concatenate(_neighbours(values), axis=2)


def likeness_nearby(
    features: Features, examples: Float[np.ndarray, "down across channel example"]
) -> Likeness:
    """Each cell's dot products with those examples, in the same order."""
    # The features come to the examples, which are far larger, and so are read once.
    products = np.stack(_neighbours(features)[::-1], axis=2) @ examples
    return np.concatenate(
        [view[:, :, side] for side, view in enumerate(_neighbours(products))], axis=2
    )


def nearest(likeness: Likeness, among: Bool[np.ndarray, "down across nearby"]) -> Map:
    return distance((likeness * among).max(axis=2))


def excess(distances: Map, usual: float = 0.0) -> Map:
    """Less what most of the picture has above `usual`: weather, light and compression."""
    shared = max(float(np.median(distances)) ** 2 - usual**2, 0)
    return np.sqrt(np.maximum(distances**2 - shared, 0))


def pooled(values: Map) -> Map:
    """Each cell's highest mean over a square of four cells that it is in."""
    padded = np.zeros(np.add(values.shape, 1), values.dtype)
    padded[1:-1, 1:-1] = sum(_corners(values)) / 4
    return np.max(_corners(padded), axis=0)


def _corners(values: np.ndarray) -> list[np.ndarray]:
    return [values[1:, 1:], values[1:, :-1], values[:-1, 1:], values[:-1, :-1]]

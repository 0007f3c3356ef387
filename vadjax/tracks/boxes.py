"""Geometry of xyxy boxes."""

import numpy as np
from jaxtyping import Float

Boxes = Float[np.ndarray, "box 4"]


def sides(boxes: Boxes) -> Float[np.ndarray, "box 2"]:
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: Boxes) -> Float[np.ndarray, "box 2"]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: Boxes) -> Float[np.ndarray, " box"]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def grown(boxes: Boxes, share: float) -> Boxes:
    """The boxes with `share` of their own width and height added on every side."""
    margin = share * sides(boxes)
    return boxes + np.concatenate([-margin, margin], axis=1)


def clipped(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    return np.minimum(np.maximum(boxes, 0), np.array(size + size, boxes.dtype))


def carried(boxes: Boxes, affine: Float[np.ndarray, "2 3"]) -> Boxes:
    """The boxes after the camera has moved. They follow its zoom, and stay upright."""
    middle = centres(boxes) @ affine[:, :2].T + affine[:, 2]
    half = sides(boxes) / 2 * np.hypot(*affine[:, :2])
    return np.concatenate([middle - half, middle + half], axis=1)


def intersections(
    first: Float[np.ndarray, "first 4"], second: Float[np.ndarray, "second 4"]
) -> Float[np.ndarray, "first second"]:
    a, b = first.T[:, :, None], second.T[:, None]
    common = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    return common[0] * common[1]


def iou(
    first: Float[np.ndarray, "first 4"], second: Float[np.ndarray, "second 4"]
) -> Float[np.ndarray, "first second"]:
    common = intersections(first, second)
    return common / np.maximum(areas(first)[:, None] + areas(second) - common, 1e-9)

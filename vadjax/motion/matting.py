"""KNN matting (Chen, Li and Tang 2013), solved for the unknown pixels alone."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from vadjax.video.picture import Mask

# How many neighbours a pixel has, and how much their position counts against their colour.
NEIGHBOURHOODS = ((20, 2.0), (10, 0.1))
REACH = 8  # Known pixels farther than this from every unknown one are no neighbours.


def knn_matte(
    image: UInt8[np.ndarray, "height width 3"], foreground: Mask, unknown: Mask
) -> Float[np.ndarray, "height width"]:
    """Each pixel's opacity, given the sure `foreground`; what is in neither mask is background."""
    alpha = (foreground & ~unknown).astype(np.float64)
    if not unknown.any():
        return alpha
    near = cv2.dilate(unknown.view(np.uint8), np.ones((2 * REACH + 1,) * 2, np.uint8)).view(bool)
    y, x = np.nonzero(near)
    position = np.column_stack([x, y]) / np.subtract(unknown.shape[::-1], 1)
    free = np.flatnonzero(unknown[near])
    found = []
    for count, weight in NEIGHBOURHOODS:
        points = np.column_stack([image[near] / 255, weight * position])
        tree = KDTree(points, balanced_tree=False)
        found.append(tree.query(points[free], count, workers=-1)[1])
    neighbours = np.hstack(found)
    pairs = np.repeat(free, neighbours.shape[1]), neighbours.ravel()
    links = sparse.csr_array((np.ones(neighbours.size), pairs), shape=(len(x), len(x)))
    links = (links + links.T)[free]
    # The small extra degree makes background of pixels that no known one reaches.
    degree = links.sum(axis=1) + 1e-3
    laplacian = sparse.diags_array(degree) - links[:, free]
    solution, _ = cg(laplacian, links @ alpha[near], rtol=1e-4, M=sparse.diags_array(1 / degree))
    alpha[unknown] = solution.clip(0, 1)
    return alpha

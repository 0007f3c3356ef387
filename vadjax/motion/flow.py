"""Dense optical flow, in pixels from this frame to the one before."""

import cv2
import numpy as np
from jaxtyping import Float

from vadjax.motion.picture import Grey, Mask

Flow = Float[np.ndarray, "height width 2"]

GROUND_CELL = 20  # The ground's flow is the median over five by five cells of this many pixels.
MAX_ERROR = 1.0
ERROR_SHARE = 0.12
MAX_PARALLAX = 0.5  # As a share of the camera's own motion.


def flow_estimator() -> cv2.DISOpticalFlow:
    """DIS with few patches, at full resolution and unsmoothed: small things keep their speed."""
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    flow.setPatchStride(6)
    flow.setGradientDescentIterations(6)
    flow.setVariationalRefinementIterations(0)
    return flow


def over_ground(flow: Flow, previous: Grey, camera_travel: float) -> tuple[Flow, Grey, Mask]:
    """Takes out what an affine map leaves of a moving camera: perspective, and tall things.

    Returns the flow over the ground, `previous` with its ground where this frame has it, and the
    pixels that move by more than compensation can err.
    """
    height, width = previous.shape
    cells = max(width // GROUND_CELL, 1), max(height // GROUND_CELL, 1)
    coarse = cv2.resize(flow[::4, ::4], cells, interpolation=cv2.INTER_AREA)
    limit = MAX_PARALLAX * camera_travel
    coarse = cv2.merge([cv2.medianBlur(axis, 5) for axis in cv2.split(coarse)]).clip(-limit, limit)
    ground = cv2.resize(coarse, (width, height))
    mode = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    previous = cv2.remap(previous, ground, None, mode, borderMode=cv2.BORDER_REPLICATE)
    flow = flow - ground
    # Where the ground's flow jumps, as at the edge of a tree, the median is the least sure.
    jump = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=-1)
    error = cv2.resize(
        jump / 2 + min(ERROR_SHARE * (1 + camera_travel), MAX_ERROR), (width, height)
    )
    return flow, previous, cv2.magnitude(*cv2.split(flow)) > error

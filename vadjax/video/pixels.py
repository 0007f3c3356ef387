"""A decoded frame as the picture that a player shows."""

import av
import numpy as np
from jaxtyping import UInt8, UInt16

from vadjax.video.levels import Levels, stretched
from vadjax.video.sizes import Size, resized


def shown_size(stream: av.VideoStream, frame: av.VideoFrame) -> Size:
    """The size in square pixels, and upright."""
    size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
    return size[::-1] if round(frame.rotation / 90) % 2 else size


def is_deep(frame: av.VideoFrame) -> bool:
    return frame.format.components[0].bits == 16


def deep_picture(frame: av.VideoFrame) -> UInt16[np.ndarray, "height width *colour"]:
    if len(frame.format.components) < 3:
        return frame.to_ndarray(format="gray16le")
    return frame.to_ndarray(format="rgb48le")[..., ::-1]


def upright(
    frame: av.VideoFrame, size: Size | None = None, levels: Levels | None = None
) -> UInt8[np.ndarray, "height width 3"]:
    """The picture as a player shows it, with a phone's rotation tag applied, at `size` if given."""
    turns = round(frame.rotation / 90)
    width, height = (size[::-1] if turns % 2 else size) if size else (frame.width, frame.height)
    if levels:
        image = resized(stretched(deep_picture(frame), levels), (width, height))
        return np.ascontiguousarray(np.rot90(image, turns))
    if (width, height) != (frame.width, frame.height):
        # Shrunk before it is converted, a large picture never exists in full as BGR.
        sampling = "AREA" if width < frame.width else "BICUBIC"
        frame = frame.reformat(width, height, "yuv420p", interpolation=sampling, threads=1)
    image = frame.to_ndarray(format="bgr24", threads=1)
    return np.ascontiguousarray(np.rot90(image, turns))

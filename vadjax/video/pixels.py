"""A decoded frame as the picture that a player shows."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from jaxtyping import UInt8, UInt16

from vadjax.video.levels import Levels, stretched
from vadjax.video.sizes import Size, resized

# In these formats the first plane is a grey picture, with a byte for each pixel.
_PLANAR = frozenset(f"yuv{range_}{kind}p" for range_ in ("", "j") for kind in (420, 422, 444))
_VIDEO_CONTRAST = 255 / 219  # Video keeps black at 16 and white at 235.


class Converter:
    """FFmpeg's scalers for one video. To set them up takes as long as to shrink a frame."""

    def __init__(self) -> None:
        self.resize, self.recolour = VideoReformatter().reformat, VideoReformatter().reformat


def brightness(frame: av.VideoFrame) -> tuple[UInt8[np.ndarray, "height width"], float] | None:
    """A grey picture that costs nothing, if there is one, and the contrast that it lacks."""
    name = frame.format.name
    if name not in _PLANAR or frame.rotation:
        return None
    plane: Any = frame.planes[0]
    grey = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : frame.width]
    return grey, 1.0 if "j" in name or frame.color_range == ColorRange.JPEG else _VIDEO_CONTRAST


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
    frame: av.VideoFrame,
    size: Size | None = None,
    levels: Levels | None = None,
    converter: Converter | None = None,
) -> UInt8[np.ndarray, "height width 3"]:
    """The picture as a player shows it, with a phone's rotation tag applied, at `size` if given."""
    turns, converter = round(frame.rotation / 90), converter or Converter()
    width, height = (size[::-1] if turns % 2 else size) if size else (frame.width, frame.height)
    if levels:
        image = resized(stretched(deep_picture(frame), levels), (width, height))
        return np.ascontiguousarray(np.rot90(image, turns))
    if (width, height) != (frame.width, frame.height):
        # Shrunk before it is converted, a large picture never exists in full as BGR.
        sampling = "AREA" if width < frame.width else "BICUBIC"
        frame = converter.resize(frame, width, height, "yuv420p", interpolation=sampling, threads=1)
    image = converter.recolour(frame, format="bgr24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(image, turns) if turns else image)

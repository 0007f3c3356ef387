"""Video files that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from vadjax.storage import atomic


@contextmanager
def video_writer(
    path: Path, fps: float, size: tuple[int, int], quality: int = 23
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that appends a BGR picture to an H.264 file; `quality` is x264's CRF."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with atomic(path) as partial, av.open(str(partial.absolute()), "w", options=options) as file:
        stream = file.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options={"crf": str(quality), "preset": "superfast"},
        )
        stream.width, stream.height = (side + side % 2 for side in size)
        stream.pix_fmt = "yuv420p"
        yield lambda image: file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode(None))

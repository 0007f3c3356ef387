"""Video files that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from vadjax.core.storage import atomic
from vadjax.video.sizes import resized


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
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt = "yuv420p"
        # Threads cost more than they save on small frames, and would make the bytes vary.
        codec.thread_count = 1

        def append(image: np.ndarray) -> None:
            even = resized(image, (codec.width, codec.height))
            planes = cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))

        yield append
        file.mux(stream.encode(None))

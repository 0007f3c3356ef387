"""A preset's segmenter on its own."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, UInt8
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from vadjax.config import extract
from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.preprocess.moving.background import Background
from vadjax.preprocess.neural import client
from vadjax.preprocess.neural.networks import Networks
from vadjax.tracks.boxes import Boxes
from vadjax.tracks.tracing import Patch, cut
from vadjax.video.sizes import resized

Rgb = UInt8[np.ndarray, "height width 3"]


def load_segmenter(
    preset: str, weights: str = ""
) -> Callable[[Rgb, ArrayLike], Bool[np.ndarray, "box height width"]]:
    """A callable from an RGB frame and xyxy boxes to one mask a box.

    `weights` stands in for the preset's own, as `extract.segmenter` does. The segmenter of `motion`
    learns its background from the frames that it is given, so they must be one camera's, in order.
    """
    if preset not in extract.CHOICES["extract.preset"]:
        raise InputError(
            f"{preset!r} is no preset; use {', '.join(extract.CHOICES['extract.preset'])}"
        )
    find: Callable[[Rgb, Boxes], list[Patch]] = _Foreground()
    if preset != "motion":
        config = ConfigDict(extract.defaults())
        config.extract.update(preset=preset, segmenter=weights)
        networks = Networks.of(config, detects=False)
        client.WORKER.call("load", networks)
        find = functools.partial(client.segment, networks)

    def segment(image: Rgb, boxes: ArrayLike) -> Bool[np.ndarray, "box height width"]:
        image, boxes = np.asarray(image), np.asarray(boxes, np.float32)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise InputError(
                f"the frame must be uint8 RGB, not {image.dtype} of shape {image.shape}"
            )
        if boxes.size and (boxes.shape[-1] != 4 or not np.isfinite(boxes).all()):
            raise InputError(
                "the boxes must be rows of four finite numbers: x_min, y_min, x_max, y_max"
            )
        patches = find(image, boxes.reshape(-1, 4))
        masks = np.zeros((len(patches), *image.shape[:2]), bool)
        for mask, (part, left, top) in zip(masks, patches, strict=True):
            mask[top : top + part.shape[0], left : left + part.shape[1]] = part
        return masks

    return segment


class _Foreground:
    background: Background | None = None

    def __call__(self, image: Rgb, boxes: Boxes) -> list[Patch]:
        size = image.shape[1], image.shape[0]
        background = self.background = self.background or Background(Clip("frames", 25, size))
        small = background.shrink(image)
        if not background.started:
            background.start([small])
        mask = resized(background.push(small, None, boxes / background.scale), size) > 127
        return [cut(mask, box) for box in boxes.tolist()]

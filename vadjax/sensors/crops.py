"""What each tracked object looks like: the pretrained backbone's features of its box."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8
from ml_collections import ConfigDict

from vadjax.core.clip import Clip
from vadjax.core.rows import Rows
from vadjax.core.tracks import Tracks
from vadjax.sensors.interface import Sensor
from vadjax.sensors.looks.sensor import LookSensor
from vadjax.video.frame import Frame
from vadjax.video.picture import Affine
from vadjax.video.sizes import resized

# Width and height, as of someone upright. On a CPU, crops of half this size take longer.
CROP_SIZE = 64, 128
CHANNELS = 256
_CROPS_A_CALL = 2
# ImageNet's, in RGB order.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(1, 1, 1, 3)
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32).reshape(1, 1, 1, 3)


@dataclass(frozen=True, eq=False)
class Crops(Rows):
    """A row for each row of the tracks. `features` is the mean of stage 3 over the box, float16."""

    track: Int[np.ndarray, " row"]
    features: Float[np.ndarray, "row channel"]


class CropSensor(Sensor):
    name, table, reads = "crops", Crops, ("boxes",)
    # Only one set of weights passes the checksum, so a process compiles it once for all clips.
    _describe: ClassVar[Any] = None

    @classmethod
    def settings(cls, config: ConfigDict) -> dict[str, Any]:
        return {"version": cls.version}

    @classmethod
    def weights(cls, config: ConfigDict) -> dict[str, np.ndarray]:
        return LookSensor.weights(config)

    @classmethod
    def use_weights(cls, weights: dict[str, np.ndarray]) -> None:
        LookSensor.use_weights(weights)

    def __init__(self, clip: Clip, config: ConfigDict) -> None:
        super().__init__(clip, config)
        if CropSensor._describe is None:
            CropSensor._describe = staticmethod(_describer(self.weights(config)))

    def push(self, frame: Frame, camera: Affine, tracks: Tracks) -> list[Crops]:
        features = np.zeros((0, CHANNELS))
        if len(tracks):
            image = resized(frame.image, self.picture)
            boxes = tracks.resized(self.clip.size, self.picture).box
            crops = np.stack([_crop(image, box) for box in boxes])[..., ::-1]
            features = self._describe((crops / np.float32(255) - _MEAN) / _SPREAD)
        return [Crops(tracks.frame, tracks.track, features.astype(np.float16))]

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """No frame depends on another."""


def _crop(
    image: UInt8[np.ndarray, "height width 3"], box: Float[np.ndarray, " 4"]
) -> UInt8[np.ndarray, "down across 3"]:
    """The part of the box that is in the picture, and at least the pixel nearest to it."""
    size = np.array(image.shape[1::-1])
    left, top = corner = np.clip(box[:2].round(), 0, size - 1).astype(int)
    right, bottom = np.clip(box[2:].round(), corner + 1, size).astype(int)
    how = cv2.INTER_AREA if bottom - top > CROP_SIZE[1] else cv2.INTER_LINEAR
    return cv2.resize(image[top:bottom, left:right], CROP_SIZE, interpolation=how)


def _describer(weights: dict[str, np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """From standardised crops to their features."""
    import jax  # Cached crops need no JAX.
    from flax import nnx

    from vadjax.models.batches import map_rows
    from vadjax.models.network import PRECISION
    from vadjax.models.resnet import with_weights

    graph, state = nnx.split(with_weights(weights))
    arrays, tree = jax.tree.flatten(state)

    @jax.jit
    def describe(arrays: list[jax.Array], crops: jax.Array) -> jax.Array:
        with jax.default_matmul_precision(PRECISION):
            return nnx.merge(graph, jax.tree.unflatten(tree, arrays))(crops)[1].mean(axis=(1, 2))

    return partial(map_rows, partial(describe, arrays), size=_CROPS_A_CALL)

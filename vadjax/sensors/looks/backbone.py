"""From a picture to the code of its cells."""

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8

from vadjax.models.resnet import Weights, with_weights
from vadjax.sensors.looks.table import encode


class Backbone:
    """One serves all clips, and is compiled once for each size of picture."""

    def __init__(self, weights: Weights) -> None:
        graph, state = nnx.split(with_weights(weights))
        self._arrays, tree = jax.tree.flatten(state)

        def stages(arrays: list[Array], picture: Array) -> tuple[Array, Array]:
            # A GPU's default would round the products, and give other codes than a CPU.
            with jax.default_matmul_precision("float32"):
                fine, coarse = nnx.merge(graph, jax.tree.unflatten(tree, arrays))(picture[None])
            return nnx.avg_pool(fine, (2, 2), (2, 2))[0], coarse[0]

        self._stages = jax.jit(stages)

    def __call__(
        self, picture: Float[np.ndarray, "height width 3"]
    ) -> UInt8[np.ndarray, "down across byte"]:
        """`picture` is standardised RGB, and whole cells fill it."""
        return encode(*jax.device_get(self._stages(self._arrays, picture)))

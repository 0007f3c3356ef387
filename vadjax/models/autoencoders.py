"""The contour paper's fully connected autoencoders (sections 3.3.2 and 3.3.3)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Float

from vadjax.models.layers import Dense

_OUTLINE = 256


class Autoencoder(nnx.Module):
    """Linear layers down through `widths` and back, with ReLUs between and a sigmoid at the end."""

    def __init__(self, widths: Sequence[int], rngs: nnx.Rngs, centred: bool = False) -> None:
        self.centred = centred
        sizes = pairwise([*widths, *widths[-2::-1]])
        self.layers = nnx.List(Dense(*size, rngs=rngs) for size in sizes)

    def __call__(self, inputs: Float[Array, "example *size"]) -> Float[Array, "example *size"]:
        *hidden, last = self.layers
        x = inputs.reshape(len(inputs), -1)
        if self.centred:
            # Fed a whole image of positive values, the biases never get a say, and the network
            # learns that a larger input means a smaller output. Centred on the sigmoid's middle,
            # it learns the opposite; scaled, a step of Adam swings it no more than the TAE.
            x = (x - 0.5) * (_OUTLINE / x.shape[1])
        for layer in hidden:
            x = nnx.relu(layer(x))
        return nnx.sigmoid(last(x)).reshape(inputs.shape)


def tabular_autoencoder(rngs: nnx.Rngs) -> Autoencoder:
    return Autoencoder((256, 128, 64, 32, 16), rngs)


def linear_autoencoder(rngs: nnx.Rngs) -> Autoencoder:
    return Autoencoder((256 * 256, 256, 64), rngs, centred=True)


def reconstruction_error(
    model: Any, inputs: Float[Array, "example *size"], key: jax.Array
) -> Float[Array, " example"]:
    return ((model(inputs) - inputs) ** 2).reshape(len(inputs), -1).mean(-1)

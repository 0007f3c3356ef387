"""The contour paper's fully connected autoencoders (sections 3.3.2 and 3.3.3)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Float

from vadjax.models.network import UNIFORM


class TabularAutoencoder(nnx.Module):
    """Linear layers down through `widths` and back, with ReLUs between and a sigmoid at the end."""

    def __init__(self, size: int, widths: Sequence[int], rngs: nnx.Rngs) -> None:
        sizes = pairwise([size, *widths, *widths[-2::-1], size])
        self.layers = nnx.List(nnx.Linear(*pair, kernel_init=UNIFORM, rngs=rngs) for pair in sizes)

    def __call__(self, x: Float[Array, "*batch size"]) -> Float[Array, "*batch size"]:
        *hidden, last = self.layers
        for layer in hidden:
            x = nnx.relu(layer(x))
        return nnx.sigmoid(last(x))


class LinearAutoencoder(TabularAutoencoder):
    """The same layers, over all the pixels of a square image."""

    def __init__(self, side: int, widths: Sequence[int], rngs: nnx.Rngs) -> None:
        super().__init__(side * side, widths, rngs)

    def __call__(self, x: Float[Array, "*batch side side"]) -> Float[Array, "*batch side side"]:
        # Fed a whole image of positive values, the biases never get a say, and the network
        # learns that a larger input means a smaller output. Centred on the sigmoid's middle,
        # it learns the opposite; scaled, a step of Adam swings it no more than the TAE.
        centred = (x - 0.5) / x.shape[-1]
        return super().__call__(centred.reshape(*x.shape[:-2], -1)).reshape(x.shape)


def reconstruction_error(
    model: Any, inputs: Float[Array, "example *size"], key: jax.Array
) -> Float[Array, " example"]:
    return ((model(inputs) - inputs) ** 2).reshape(len(inputs), -1).mean(-1)

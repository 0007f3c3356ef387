"""The contour paper's convolutional variational autoencoder (section 3.3.1)."""

import math
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from vadjax.models.layers import Dense, Doubling, Halving

CHANNELS = (1, 16, 32, 64, 128)
CODE_SHAPE = (16, 16, CHANNELS[-1])
LATENT = 64

Images = Float[Array, "image 256 256"]
Latent = Float[Array, "image latent"]


class VariationalAutoencoder(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        code = math.prod(CODE_SHAPE)
        self.down = nnx.List(Halving(*sizes, rngs) for sizes in pairwise(CHANNELS))
        self.mean = Dense(code, LATENT, rngs)
        self.log_variance = Dense(code, LATENT, rngs)
        self.expand = Dense(LATENT, code, rngs)
        self.up = nnx.List(Doubling(*sizes, rngs) for sizes in pairwise(CHANNELS[::-1]))

    def encode(self, images: Images) -> tuple[Latent, Latent]:
        x = images[..., None]
        for layer in self.down:
            x = nnx.relu(layer(x))
        x = x.reshape(len(x), -1)
        return self.mean(x), self.log_variance(x)

    def decode(self, latent: Latent) -> Images:
        x = self.expand(latent).reshape(-1, *CODE_SHAPE)
        for layer in self.up:
            x = layer(nnx.relu(x))
        return nnx.sigmoid(x[..., 0])

    def __call__(self, images: Images) -> Images:
        """Decodes the latent mean, so that scores are deterministic."""
        return self.decode(self.encode(images)[0])


def variational_loss(
    model: VariationalAutoencoder, images: Images, key: jax.Array
) -> Float[Array, " image"]:
    """An image's summed squared error plus its code's KL divergence, over its number of pixels."""
    mean, log_variance = model.encode(images)
    latent = mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)
    error = ((model.decode(latent) - images) ** 2).sum((1, 2))
    divergence = (mean**2 + jnp.exp(log_variance) - 1 - log_variance).sum(-1) / 2
    return (error + divergence) / images[0].size

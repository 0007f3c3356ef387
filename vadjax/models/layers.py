"""Layers whose gradients are written out, in the forms that XLA runs fastest on a CPU."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

# PyTorch's default: uniform within one over the root of the number of inputs.
UNIFORM = nnx.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
NARROW = 8


# Keeps XLA from fusing a value's computation into its users, which often undoes vectorising.
stored = jax.lax.optimization_barrier


def transposed(matrix: Float[Array, "row column"]) -> Float[Array, "column row"]:
    """A transpose that is carried out. Folded into a product, it selects a slower kernel."""
    return stored(stored(matrix).T)


@jax.custom_vjp
def product(x: Float[Array, "row a"], kernel: Float[Array, "a b"]) -> Float[Array, "row b"]:
    """`x @ kernel`. Of two matrices, its gradients transpose the smaller."""
    return x @ kernel


def _product_gradients(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, kernel = saved
    inputs, outputs = kernel.shape
    dx = transposed(kernel @ transposed(dy)) if len(x) < inputs else dy @ transposed(kernel)
    flip = transposed if min(inputs, outputs) <= NARROW else jnp.transpose
    if outputs < min(inputs, len(x)):
        return dx, transposed(flip(dy) @ x)
    return dx, flip(x) @ dy


product.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _product_gradients)


def project(x: Float[Array, "*row a"], kernel: Float[Array, "a b"]) -> Float[Array, "*row b"]:
    return product(x.reshape(-1, x.shape[-1]), kernel).reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def patches(images: Float[Array, "image y x channel"]) -> Float[Array, "image down across tap"]:
    """The 3x3 neighbourhood of every second pixel, with zeros beyond the edge."""
    count, height, width, channels = images.shape
    pixels = stored(images).reshape(-1, channels)
    image, y, x, dy, dx = np.ogrid[:count, :height:2, :width:2, -1:2, -1:2]
    index = (jnp.asarray(image) * height + y + dy) * width + x + dx
    index = jnp.where((y + dy >= 0) & (x + dx >= 0), index, len(pixels))
    taps = pixels.at[index.ravel()].get(mode="fill", fill_value=0)
    return taps.reshape(count, height // 2, width // 2, -1)


@jax.custom_vjp
def overlap(taps: Float[Array, "image down across tap"]) -> Float[Array, "image y x channel"]:
    """The transpose of `patches`: adds each neighbourhood back where it came from."""
    count, down, across, channels = *taps.shape[:3], taps.shape[3] // 9

    def tap(y: int, x: int) -> Array:
        first = (3 * y + x) * channels
        shifts = [(-1, 1, 0) if axis == 0 else (0, 0, 0) for axis in (None, y, x, None)]
        return jax.lax.pad(taps[..., first : first + channels], 0.0, shifts)

    # Along an axis, an even pixel is the middle of a patch; an odd one ends it and begins the next.
    phases = ((1,), (2, 0))
    lines = [
        jnp.concatenate([sum(tap(y, x) for y in ys for x in xs) for xs in phases], -1)
        for ys in phases
    ]
    return stored(jnp.stack(lines, 2)).reshape(count, 2 * down, 2 * across, channels)


patches.defvjp(lambda images: (patches(images), None), lambda _, taps: (overlap(taps),))
overlap.defvjp(lambda taps: (overlap(taps), None), lambda _, images: (patches(images),))


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(UNIFORM(rngs.params(), (inputs, outputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "*row a"]) -> Float[Array, "*row b"]:
        return project(x, self.kernel[...]) + jax.lax.broadcast_to_rank(self.bias[...], x.ndim)


class Halving(Dense):
    """A 3x3 convolution at stride 2. XLA's own gradient of one is some 30 times slower on a CPU."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        super().__init__(9 * inputs, outputs, rngs)

    def __call__(self, x: Float[Array, "image y x a"]) -> Float[Array, "image down across b"]:
        return super().__call__(patches(x))


class Doubling(nnx.Module):
    """A transposed 3x3 convolution at stride 2."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(UNIFORM(rngs.params(), (inputs, 9 * outputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "image down across a"]) -> Float[Array, "image y x b"]:
        return overlap(project(x, self.kernel[...])) + self.bias[...][None, None, None]

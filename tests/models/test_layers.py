"""The written-out gradients, against JAX's own of the plain forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from vadjax.models.layers import overlap, patches, product, project
from vadjax.models.recurrent import NO_LABEL, Elman, cross_entropy, follow, last_state

LAYOUT = ("NHWC", "HWIO", "NHWC")


def assert_same_with_gradients(ours, plain, *shapes):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes]

    def results(function):
        value, pull = jax.vjp(function, *inputs)
        return value, *pull(jnp.cos(jnp.arange(value.size)).reshape(value.shape))

    for found, expected in zip(*jax.jit(lambda: (results(ours), results(plain)))(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("rows", "a", "b"), [(4, 20, 12), (40, 20, 12), (40, 20, 3), (40, 3, 20)])
def test_product(rows, a, b):
    assert_same_with_gradients(product, jnp.dot, (rows, a), (a, b))


def test_patches_make_a_strided_convolution():
    assert_same_with_gradients(
        lambda x, k: project(patches(x), k.reshape(-1, 5)),
        lambda x, k: jax.lax.conv_general_dilated(x, k, (2, 2), [(1, 1)] * 2, None, None, LAYOUT),
        (2, 8, 6, 3),
        (3, 3, 3, 5),
    )


def test_overlap_makes_a_transposed_convolution():
    assert_same_with_gradients(
        lambda x, k: overlap(project(x, k[::-1, ::-1].transpose(2, 0, 1, 3).reshape(3, -1))),
        lambda x, k: jax.lax.conv_general_dilated(x, k, (1, 1), [(1, 2)] * 2, (2, 2), None, LAYOUT),
        (2, 4, 3, 3),
        (3, 3, 3, 5),
    )


def test_recurrence():
    def plain(matrix, drives):
        state = jnp.zeros_like(drives[0])
        for drive in drives:
            state = jnp.tanh(drive + matrix @ state)
        return state

    assert_same_with_gradients(last_state, plain, (8, 8), (5, 8, 3))


def test_following_a_track_equals_training_on_its_padded_beginnings():
    model, labels = nnx.jit(lambda: Elman(4, nnx.Rngs(0)))(), np.array([2, 0, 3, 3, 1, 0])
    model.read.bias[...] += 0.3
    padded = np.pad(labels, (5, 0), constant_values=NO_LABEL)
    beginnings = np.lib.stride_tricks.sliding_window_view(padded, 6)
    twice = np.tile(labels, 2), np.arange(12) % 6 == 0, np.zeros((12, 8))
    expected = jax.jit(cross_entropy)(model, beginnings, None)
    np.testing.assert_allclose(jax.jit(follow)(model, *twice)[0], np.tile(expected, 2), rtol=1e-5)

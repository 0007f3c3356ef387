"""The VAE's weights of format 1, which no stored run holds, against that format's own layers."""

import jax
import numpy as np
from flax import nnx

from vadjax.models.network import assemble, bound, split
from vadjax.models.variational import VariationalAutoencoder
from vadjax.runs.format1 import migrated


def test_the_vaes_convolutions_keep_their_meaning():
    network, rng = bound(VariationalAutoencoder, 8, (2, 3), 2), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: split(network(nnx.Rngs(0)))[0])
    down, up = rng.normal(size=(9 * 2, 3)).astype("f4"), rng.normal(size=(3, 9 * 2)).astype("f4")
    weights = {name: np.zeros(array.shape, "f4") for name, array in shapes.items()}
    old = {"model": {"weights": weights | {"down.1.kernel": down, "up.0.kernel": up}}}
    state = migrated("vae", old, {})
    np.testing.assert_equal(migrated("vae", state, {}), state)
    assert old["model"]["weights"]["up.0.kernel"] is up

    @jax.jit
    def layers(large, small):
        model = assemble(network, state["model"]["weights"], jax.random.key(0))
        return model.down[1](large), model.up[0](small)

    large, small = rng.random((4, 4, 2), "f4"), rng.random((2, 2, 3), "f4")
    halved, doubled = np.zeros((2, 2, 3)), np.zeros((6, 6, 2))
    bordered = np.pad(large, [(1, 1), (1, 1), (0, 0)])
    for y, x in np.ndindex(2, 2):
        patch = np.s_[2 * y : 2 * y + 3, 2 * x : 2 * x + 3]
        halved[y, x] = bordered[patch].ravel() @ down
        doubled[patch] += (small[y, x] @ up).reshape(3, 3, 2)
    for found, expected in zip(layers(large, small), (halved, doubled[1:-1, 1:-1]), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_users_weights_are_left_alone():
    state = {"model": {"weights": {"up.0.kernel": np.ones((2, 9)), "recur": np.eye(2)}}}
    assert migrated("mine:model", state, {}) is state

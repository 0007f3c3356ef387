"""A GPU or TPU multiplies float32 in fewer bits, unless the program asks for the highest."""

import re
from functools import partial
from operator import call

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from vadjax.models import autoencoders, density, recurrent, svm, variational
from vadjax.models.network import bound, infer
from vadjax.models.trainer import Objective, init_state, train_steps

RADII, PAST, IMAGES = (np.zeros((2, *shape), "f4") for shape in [(256,), (3, 256), (256, 256)])
VAE = bound(variational.VariationalAutoencoder, 256, (2, 4), 3)
NETWORKS = {
    "tae": (
        bound(autoencoders.TabularAutoencoder, 256, (8,)),
        autoencoders.reconstruction_error,
        RADII,
    ),
    "lae": (
        bound(autoencoders.LinearAutoencoder, 256, (8,)),
        autoencoders.reconstruction_error,
        IMAGES,
    ),
    "vae": (VAE, variational.variational_loss, IMAGES),
    "rrnn": (bound(recurrent.RegressionRnn, 256, 8), recurrent.prediction_error, (PAST, RADII)),
    "crnn": (
        bound(recurrent.ClassificationRnn, 3, 8),
        recurrent.cross_entropy,
        np.zeros((2, 5), "i1"),
    ),
}


def loose_products(function, *arguments):
    """How many of the program's float products and convolutions leave the precision open."""
    text = jax.jit(function).lower(*arguments).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*f32>", text)
    assert products
    return sum(product.count("HIGHEST") < 2 for product in products)


def test_a_plain_product_is_noticed():
    assert loose_products(jnp.dot, RADII, RADII.T) == 1


@pytest.fixture(autouse=True)
def as_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


@pytest.mark.parametrize("name", NETWORKS)
def test_training(name):
    network, loss, batch = NETWORKS[name]
    state = init_state.eval_shape(network, optax.adam, 0.1, 0)
    run = partial(train_steps, Objective(network, loss), optax.adam, 0.1)
    assert loose_products(run, state, jax.tree.map(lambda x: x[None], batch), 1) == 0


def test_scoring():
    weights = init_state.eval_shape(VAE, optax.adam, 0.1, 0).params
    assert loose_products(partial(infer, VAE, call), weights, IMAGES) == 0


def test_the_mixture_and_the_svm():
    assert loose_products(density.fit_mixture, np.zeros((9, 2), "f4"), np.zeros((3, 2), "f4")) == 0
    counts, pair = np.zeros((4, 6), "i1"), np.zeros(2, "f4")
    machines = svm.Machines(counts, np.zeros(4, "i4"), np.zeros((2, 4), "f4"), pair, pair)
    assert loose_products(svm.classify, machines, counts) == 0

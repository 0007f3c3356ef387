"""A GPU or TPU multiplies float32 in fewer bits, unless the program asks for the highest."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from vadjax.models import autoencoders, density, recurrent, svm, variational
from vadjax.models.network import call, infer
from vadjax.models.steps import Task, advance, begin

RADII, PAST, IMAGES = (np.zeros((2, *shape), "f4") for shape in [(256,), (3, 256), (256, 256)])
NETWORKS = {
    "tae": (autoencoders.tabular_autoencoder, autoencoders.reconstruction_error, RADII),
    "lae": (autoencoders.linear_autoencoder, autoencoders.reconstruction_error, IMAGES),
    "vae": (variational.VariationalAutoencoder, variational.variational_loss, IMAGES),
    "rrnn": (recurrent.regression_rnn, recurrent.prediction_error, (PAST, RADII)),
    "crnn": (recurrent.ClassificationRnn(3), recurrent.cross_entropy, np.zeros((2, 5), "i1")),
}


def loose_products(function, *arguments):
    """How many of the program's float products and convolutions leave the precision open."""
    text = jax.jit(function).lower(*arguments).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*f32>", text)
    assert products
    return sum(product.count("HIGHEST") < 2 for product in products)


def test_a_plain_product_is_noticed():
    assert loose_products(jnp.dot, RADII, RADII.T) == 1


@pytest.mark.parametrize("name", NETWORKS)
def test_training(name):
    network, loss, batch = NETWORKS[name]
    progress, batches = begin.eval_shape(network, 0), jax.tree.map(lambda x: x[None], batch)
    assert loose_products(partial(advance, Task(network, loss)), progress, batches, 0, 0.1, 1) == 0


def test_scoring(monkeypatch):
    # As on an accelerator; the CPU's compiler options cannot be nested in another program.
    monkeypatch.setattr("vadjax.models.network.compiled", lambda function, *_, **__: function)
    network = variational.VariationalAutoencoder
    weights = begin.eval_shape(network, 0).params
    assert loose_products(partial(infer, network, call), weights, IMAGES) == 0


def test_the_mixture_and_the_svm(monkeypatch):
    monkeypatch.setattr(svm, "compiled", lambda function: function)
    assert loose_products(density.fit_mixture, np.zeros((9, 2), "f4"), np.zeros((3, 2), "f4")) == 0
    counts, pair = np.zeros((4, 6), "i1"), np.zeros(2, "f4")
    machines = svm.Machines(counts, np.zeros(4, "i4"), np.zeros((2, 4), "f4"), pair, pair)
    assert loose_products(svm.classify, machines, counts) == 0

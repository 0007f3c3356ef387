"""A small network with dropout and batch statistics, so that every part of the state matters."""

from functools import partial

import numpy as np
from flax import nnx

from vadjax.models.autoencoders import reconstruction_error
from vadjax.models.batches import Examples
from vadjax.models.trainer import Objective, Recipe


def network(rngs):
    return nnx.Sequential(
        nnx.Linear(4, 6, use_bias=False, rngs=rngs),
        nnx.BatchNorm(6, rngs=rngs),
        nnx.Dropout(0.1, rngs=rngs),
        nnx.Linear(6, 4, rngs=rngs),
    )


OBJECTIVE = Objective(network, reconstruction_error)
DATA = np.random.default_rng(0).normal(2, 1, (100, 4)).astype(np.float32)
EXAMPLES = Examples.shuffled(len(DATA), partial(DATA.take, axis=0))
# 1,750 steps: three whole stacks and part of a fourth.
RECIPE = Recipe(epochs=140, batch_size=8, learning_rate=1e-3)

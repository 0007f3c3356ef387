"""The compiled part of training: many Adam steps in one scan."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, Int

from vadjax.errors import InputError
from vadjax.models.compiling import QUICK_COMPILATION
from vadjax.models.network import PRECISION, Network, Weights, assemble, split

# From a model, a batch and a random key to the loss of each example.
Loss = Callable[[Any, Any, jax.Array], Float[Array, " example"]]

ADAM = optax.scale_by_adam()


class Task(NamedTuple):
    network: Network
    loss: Loss


class Progress(NamedTuple):
    params: Weights
    statistics: Weights
    adam: Any


# It runs once, so quick compilation counts for more than quick code.
@jax.jit(static_argnums=0, compiler_options=QUICK_COMPILATION)
def begin(network: Network, seed: Int[Array, ""]) -> Progress:
    params, statistics = split(network(nnx.Rngs(jax.random.key(seed))))
    return Progress(params, statistics, ADAM.init(params))


def advance(
    task: Task,
    progress: Progress,
    batches: Any,
    seed: Int[Array, ""],
    rate: Float[Array, ""],
    steps: Int[Array, ""],
) -> tuple[Progress, Float[Array, " step"]]:
    """Trains on the first `steps` of the batches, and gives each one's loss.

    The last loss is NaN if the weights that come out are not finite.
    """

    def step(progress: Progress, batch: Any) -> tuple[Progress, Array]:
        network_key, loss_key = jax.random.split(
            jax.random.fold_in(jax.random.key(seed), progress.adam.count)
        )

        def objective(params: Weights) -> tuple[Array, Weights]:
            model = assemble(task.network, params | progress.statistics, network_key)
            losses, size = task.loss(model, batch, loss_key), len(jax.tree.leaves(batch)[0])
            if losses.shape != (size,):
                raise InputError(
                    f"the loss must give one number for each of a batch's {size} examples, "
                    f"not an array of shape {losses.shape}"
                )
            return losses.mean(), split(model)[1]

        (loss, statistics), grads = jax.value_and_grad(objective, has_aux=True)(progress.params)
        updates, adam = ADAM.update(grads, progress.adam)
        params = jax.tree.map(lambda param, update: param - rate * update, progress.params, updates)
        return Progress(params, statistics, adam), loss

    def step_or_skip(progress: Progress, item: tuple[Array, Any]) -> tuple[Progress, Array]:
        index, batch = item
        return jax.lax.cond(index < steps, step, lambda kept, _: (kept, 0.0), progress, batch)

    indices = jnp.arange(len(jax.tree.leaves(batches)[0]))
    with jax.default_matmul_precision(PRECISION):
        progress, losses = jax.lax.scan(step_or_skip, progress, (indices, batches))
    finite = jnp.stack([jnp.isfinite(param).all() for param in progress.params.values()]).all()
    return progress, jnp.where(finite | (indices < steps - 1), losses, jnp.nan)

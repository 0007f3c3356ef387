"""The one training loop of all networks."""

import hashlib
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float
from tqdm import tqdm

from vadjax.core.errors import InputError
from vadjax.models import cpu
from vadjax.models.batches import Examples
from vadjax.models.network import PRECISION, Network, Weights, assemble, split

log = logging.getLogger(__name__)

# One compiled call takes a stack of batches. Its shape does not depend on the amount of data.
STACK_BYTES = 2**24
LARGEST_BATCH_BYTES = 2**27
# A call first maps its working memory, which takes about as long as one step of a large network.
FEWEST_STEPS, MOST_STEPS = 16, 512
# For a program that runs once, quick compilation counts for more than quick code.
QUICK_COMPILATION = {"xla_backend_optimization_level": 0, "xla_cpu_parallel_codegen_split_count": 1}

# From a model, a batch and a random key to the loss of each example.
Loss = Callable[[Any, Any, jax.Array], Float[Array, " example"]]


class Diverged(InputError):
    """The loss stopped being a number."""


class Objective(NamedTuple):
    network: Network
    loss: Loss


class Recipe(NamedTuple):
    """How a network is trained: the fields of `config.train`, the seed and the optimiser.

    `optimizer` makes an Optax transformation from the learning rate, or is one with its own rate.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    max_steps: int = 0
    checkpoint_seconds: float = 0.0
    seed: int = 0
    optimizer: Any = optax.adam

    def steps(self, examples: Examples) -> int:
        steps = math.ceil(self.epochs * examples.size / self.batch_size)
        return min(steps, self.max_steps or steps)


class TrainState(NamedTuple):
    step: Array
    key: Array
    params: Weights
    statistics: Weights
    opt_state: optax.OptState


class Trained(NamedTuple):
    weights: Weights
    losses: np.ndarray


def transformation(optimizer: Any, rate: Any) -> optax.GradientTransformationExtraArgs:
    return optax.with_extra_args_support(optimizer(rate) if callable(optimizer) else optimizer)


@jax.jit(static_argnums=(0, 1, 2), compiler_options=QUICK_COMPILATION)
def init_state(network: Network, optimizer: Any, rate: float, seed: Any) -> TrainState:
    params, statistics = split(network(nnx.Rngs(jax.random.key(seed))))
    opt_state = transformation(optimizer, rate).init(params)
    return TrainState(jnp.int32(0), jax.random.PRNGKey(seed), params, statistics, opt_state)


def train_step(
    objective: Objective, tx: optax.GradientTransformationExtraArgs, state: TrainState, batch: Any
) -> tuple[TrainState, Float[Array, ""]]:
    network_key, loss_key = jax.random.split(
        jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
    )

    def mean_loss(params: Weights) -> tuple[Array, Weights]:
        model = assemble(objective.network, params | state.statistics, network_key)
        losses, size = objective.loss(model, batch, loss_key), len(jax.tree.leaves(batch)[0])
        if losses.shape != (size,):
            raise InputError(
                f"the loss must give one number for each of a batch's {size} examples, "
                f"not an array of shape {losses.shape}"
            )
        return losses.mean(), split(model)[1]

    (loss, statistics), grads = jax.value_and_grad(mean_loss, has_aux=True)(state.params)
    for_line_search = {"value": loss, "grad": grads, "value_fn": lambda p: mean_loss(p)[0]}
    updates, opt_state = tx.update(grads, state.opt_state, state.params, **for_line_search)
    params: Any = optax.apply_updates(state.params, updates)
    return TrainState(state.step + 1, state.key, params, statistics, opt_state), loss


def train_steps(
    objective: Objective, optimizer: Any, rate: Any, state: TrainState, batches: Any, count: Any
) -> tuple[TrainState, Float[Array, " step"]]:
    """The losses of the first `count` batches. The last is NaN if it left the weights spoilt."""
    tx = transformation(optimizer, rate)

    def step(at: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        state, loss = train_step(objective, tx, carry[0], jax.tree.map(lambda x: x[at], batches))
        return state, carry[1].at[at].set(loss)

    losses = jnp.zeros(len(jax.tree.leaves(batches)[0]))
    with jax.default_matmul_precision(PRECISION):
        state, losses = jax.lax.fori_loop(0, count, step, (state, losses))
    finite = jnp.stack([jnp.isfinite(param).all() for param in state.params.values()]).all()
    return state, losses.at[count - 1].add(jnp.where(finite, 0, jnp.nan))


def steps_a_call(examples: Examples, batch_size: int) -> int:
    example = examples.load(next(examples.stream(0, 1)))
    batch_bytes = batch_size * sum(leaf.nbytes for leaf in jax.tree.leaves(example))
    if batch_bytes > LARGEST_BATCH_BYTES:
        most = batch_size * LARGEST_BATCH_BYTES // batch_bytes
        raise InputError(f"config.train.batch_size must be at most {most:,} for this model")
    return min(max(STACK_BYTES // batch_bytes, FEWEST_STEPS), MOST_STEPS)


def stacks(examples: Examples, recipe: Recipe, length: int, start: int = 0) -> Iterator[Any]:
    """Batches stacked `length` at a time, from step `start` on."""
    shape = (length, recipe.batch_size)
    for chosen in islice(examples.stream(recipe.seed, math.prod(shape)), start // length, None):
        yield jax.tree.map(lambda rows: rows.reshape(shape + rows.shape[1:]), examples.load(chosen))


def identity(examples: Examples, recipe: Recipe, state: TrainState) -> str:
    """Tells trainings apart, so that none resumes from the checkpoint of another."""
    settings = recipe._replace(checkpoint_seconds=0, optimizer=None)
    digest = hashlib.sha256(repr((examples.size, settings, jax.tree.map(np.shape, state))).encode())
    for leaf in jax.tree.leaves(examples.load(next(examples.stream(0, 16)))):
        digest.update(leaf.tobytes())
    return digest.hexdigest()[:8]


def train(
    objective: Objective, examples: Examples, recipe: Recipe, workdir: Path | None = None
) -> Trained:
    """With a `workdir`, it goes on from the last checkpoint there.

    The order of the examples and every random number follow from the seed and the step, so a
    resumed run ends with the same bits as an unbroken one. `losses` covers this call's steps.
    """
    steps, length = recipe.steps(examples), steps_a_call(examples, recipe.batch_size)
    optimizer, rate = recipe.optimizer, recipe.learning_rate
    state, saved = init_state(objective.network, optimizer, rate, recipe.seed), None
    small = optax.tree.size(state.params) < cpu.SMALL_WEIGHTS
    run = cpu.jit(train_steps, small, static_argnums=(0, 1, 2), donate_argnums=3)
    if workdir:
        from vadjax.models.checkpoints import Checkpoints  # Orbax is slow to import.

        saved = Checkpoints(workdir, identity(examples, recipe, state), recipe.checkpoint_seconds)
    bar = tqdm(desc="training", total=steps, unit="step", leave=False, disable=None)
    with closing(saved) if saved else nullcontext(), bar:
        state = saved.restore(state) if saved else state
        done, history = int(state.step), [np.zeros(0, np.float32)]
        if 0 < done < steps:
            log.info("Resuming training at step %d of %d", done, steps)
        feed = stacks(examples, recipe, length, done)
        batches = next(feed)
        while done < steps:
            count = min(length, steps - done)
            state, losses = run(objective, optimizer, rate, state, batches, count)
            if done + count < steps:
                batches = next(feed)  # Loads while the device works.
            losses = np.asarray(losses)[:count]
            if not np.isfinite(losses).all():
                step = done + np.isfinite(losses).argmin() + 1
                kept = f" (step {saved.step} is kept)" if saved and saved.step else ""
                raise Diverged(
                    f"the loss is not finite at step {step}{kept}; "
                    "train into a new folder with a lower config.train.learning_rate"
                )
            done += count
            history.append(losses)
            bar.update(done - bar.n)
            if saved:
                saved.record(done, state, losses, last=done == steps)
    return Trained(jax.device_get(state.params | state.statistics), np.concatenate(history))

"""Several seeds or learning rates trained at once: `vmap` on each device, sharded over all."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from tqdm import tqdm

from vadjax.models.batches import Examples
from vadjax.models.compiling import compiled
from vadjax.models.network import Weights
from vadjax.models.steps import Progress, Task, advance, begin
from vadjax.models.trainer import Recipe, block_steps, blocks

MEMBERS = jax.P("member")


def train_together(
    task: Task, examples: Examples, recipes: Sequence[Recipe], at_once: int
) -> list[Weights | None]:
    """What `train` gives for each recipe, up to rounding, or None where the loss diverged.

    The recipes may differ in seed and learning rate. Each device takes `at_once` at a time.
    """
    devices = jax.local_devices()[: len(recipes)]
    rounds = math.ceil(len(recipes) / (at_once * len(devices)))
    size = len(devices) * math.ceil(len(recipes) / (rounds * len(devices)))
    # Copies of the last recipe fill the last round, so that all rounds have one shape.
    filled = [*recipes, *[recipes[-1]] * (rounds * size - len(recipes))]
    mesh = Mesh(devices, ("member",))
    groups = (filled[at : at + size] for at in range(0, len(recipes), size))
    trained = [weights for group in groups for weights in _round(task, examples, group, mesh)]
    return trained[: len(recipes)]


def _round(
    task: Task, examples: Examples, recipes: Sequence[Recipe], mesh: Mesh
) -> list[Weights | None]:
    def spread(members: Sequence[Any]) -> Any:
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *members)
        return jax.device_put(stacked, NamedSharding(mesh, MEMBERS))

    steps, length = recipes[0].steps(examples), block_steps(examples, recipes[0].batch_size)
    progress = spread([begin(task.network, recipe.seed) for recipe in recipes])
    seeds, rates = spread([(recipe.seed, recipe.learning_rate) for recipe in recipes])
    feeds = [blocks(examples, recipe, length) for recipe in recipes]
    run = compiled(_advance_all, static_argnums=(0, 1), donate_argnums=2)
    finite = np.ones(len(recipes), bool)
    for done in tqdm(range(0, steps, length), "training", unit="block", leave=False, disable=None):
        batches, count = spread([next(feed) for feed in feeds]), min(length, steps - done)
        progress, losses = run(task, mesh, progress, batches, seeds, rates, count)
        finite &= np.isfinite(losses).all(-1)
    weights = jax.device_get(progress.params | progress.statistics)
    return [
        {name: array[member] for name, array in weights.items()} if ok else None
        for member, ok in enumerate(finite)
    ]


def _advance_all(task: Task, mesh: Mesh, *arguments: Any) -> tuple[Progress, jax.Array]:
    """Members never exchange anything, and all take the same number of steps."""
    on_device = jax.vmap(partial(advance, task), (0, 0, 0, 0, None))
    specs = (MEMBERS, MEMBERS, MEMBERS, MEMBERS, jax.P())
    return jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=MEMBERS, check_vma=False)(
        *arguments
    )

"""The one training loop of all networks."""

import hashlib
import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from vadjax.errors import InputError
from vadjax.models.batches import Examples
from vadjax.models.compiling import compiled
from vadjax.models.network import Weights, is_small
from vadjax.models.steps import Task, advance, begin

log = logging.getLogger(__name__)

# One compiled call takes a block of batches. Its shape does not depend on the amount of data.
BLOCK_BYTES = 2**24
LARGEST_BATCH_BYTES = 2**27
# A call first maps its working memory, which takes about as long as one step of a large network.
FEWEST_STEPS, MOST_STEPS = 16, 512


class Diverged(InputError):
    """The loss stopped being a number."""


class Recipe(NamedTuple):
    """How a network is trained; the fields are those of `config.train`, and the seed."""

    epochs: int
    batch_size: int
    learning_rate: float
    max_steps: int = 0
    checkpoint_seconds: float = 0.0
    seed: int = 0

    def steps(self, examples: Examples) -> int:
        steps = math.ceil(self.epochs * examples.size / self.batch_size)
        return min(steps, self.max_steps or steps)


class Trained(NamedTuple):
    weights: Weights
    losses: np.ndarray


def block_steps(examples: Examples, batch_size: int) -> int:
    example = examples.load(next(examples.stream(0, 1)))
    batch_bytes = batch_size * sum(leaf.nbytes for leaf in jax.tree.leaves(example))
    if batch_bytes > LARGEST_BATCH_BYTES:
        most = batch_size * LARGEST_BATCH_BYTES // batch_bytes
        raise InputError(f"config.train.batch_size must be at most {most:,} for this model")
    return min(max(BLOCK_BYTES // batch_bytes, FEWEST_STEPS), MOST_STEPS)


def blocks(examples: Examples, recipe: Recipe, length: int, start: int = 0) -> Iterator[Any]:
    """Batches stacked `length` at a time, from step `start` on."""
    shape = (length, recipe.batch_size)
    for chosen in islice(examples.stream(recipe.seed, math.prod(shape)), start // length, None):
        yield jax.tree.map(lambda rows: rows.reshape(shape + rows.shape[1:]), examples.load(chosen))


def identity(examples: Examples, recipe: Recipe, params: Weights) -> str:
    """Tells trainings apart, so that none resumes from the checkpoint of another."""
    facts = (examples.size, recipe._replace(checkpoint_seconds=0), jax.tree.map(np.shape, params))
    digest = hashlib.sha256(repr(facts).encode())
    for leaf in jax.tree.leaves(examples.load(next(examples.stream(0, 16)))):
        digest.update(leaf.tobytes())
    return digest.hexdigest()[:8]


def train(task: Task, examples: Examples, recipe: Recipe, workdir: Path | None = None) -> Trained:
    """Trains with Adam. With a `workdir`, it goes on from the last checkpoint there.

    The order of the examples and every random number follow from the seed and the step, so a
    resumed run ends with the same bits as an unbroken one. `losses` covers this call's steps.
    """
    steps, length = recipe.steps(examples), block_steps(examples, recipe.batch_size)
    progress, done, journal = begin(task.network, recipe.seed), 0, None
    history = [np.zeros(0, np.float32)]
    with ExitStack() as stack:
        if workdir:
            from vadjax.models.journal import Journal

            name = identity(examples, recipe, progress.params)
            journal = stack.enter_context(
                closing(Journal(workdir, name, recipe.checkpoint_seconds))
            )
            progress, done = journal.restore(progress), journal.step
            if 0 < done < steps:
                log.info("Resuming training at step %d of %d", done, steps)
        bar = stack.enter_context(
            tqdm(desc="training", total=steps, initial=done, unit="step", leave=False, disable=None)
        )
        run = compiled(advance, is_small(progress.params), static_argnums=0, donate_argnums=1)
        feed = blocks(examples, recipe, length, done)
        block = next(feed)
        while done < steps:
            count = min(length, steps - done)
            progress, losses = run(task, progress, block, recipe.seed, recipe.learning_rate, count)
            if done + count < steps:
                block = next(feed)  # Loads while the device works.
            losses = np.asarray(losses)[:count]
            if not np.isfinite(losses).all():
                step = done + np.isfinite(losses).argmin() + 1
                kept = f" (step {journal.step} is kept)" if journal and journal.step else ""
                raise Diverged(
                    f"the loss is not finite at step {step}{kept}; "
                    "train into a new folder with a lower config.train.learning_rate"
                )
            done += count
            history.append(losses)
            bar.update(count)
            if journal:
                journal.record(done, progress, losses)
        if journal:
            journal.save(done, progress)
    return Trained(jax.device_get(progress.params | progress.statistics), np.concatenate(history))

"""Times a training step of each contour network against the same network in PyTorch.

    python benchmarks/training.py [MODEL ...] [--rounds=N] [--cpu-time]

Both sides take the same batches of random contours. Ours is a whole call of `train`, loading
included, less a call that takes one step; PyTorch's batches are loaded before its clock starts.
PyTorch gets the best of eager and `torch.compile`, with fused Adam, on one thread or on all. Rounds
alternate between the sides, and each keeps its best. The first call, which compiles, stands apart.
On a busy machine, run it under `taskset -c 0` with `--cpu-time`.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import islice

import jax
import numpy as np
import torch
from training_torch import stepper

from vadjax.config import default_config
from vadjax.methods.contour import MODELS
from vadjax.methods.contour.classification import sliced_sequences
from vadjax.methods.contour.images import track_images
from vadjax.methods.contour.regression import windows
from vadjax.models.batches import Examples
from vadjax.models.network import bound
from vadjax.models.recurrent import ClassificationRnn, cross_entropy, prediction_error
from vadjax.models.trainer import Objective, train

# Steps in a round: ours, and PyTorch's.
STEPS = {
    "vae": (16, 5),
    "lae": (32, 6),
    "tae": (4096, 400),
    "rrnn": (4096, 400),
    "crnn": (1024, 50),
}
CONTOURS, TRACK = 30_000, 150


def workload(name: str) -> tuple[Objective, Examples]:
    rng, config = np.random.default_rng(0), default_config()
    radii = rng.random((CONTOURS, 256), np.float32)
    bounds = np.arange(0, CONTOURS + 1, TRACK)
    if name == "crnn":
        labels = rng.integers(30, size=CONTOURS, dtype=np.int8)
        examples = sliced_sequences(labels, bounds, config.contour)
        return Objective(
            bound(ClassificationRnn, 30, config.contour.rnn_hidden), cross_entropy
        ), examples
    if name == "rrnn":
        examples = windows(radii, bounds, config.contour.rrnn_lags)
        return Objective(MODELS[name](config).network, prediction_error), examples
    if name == "tae":
        return MODELS[name](config).objective, Examples.shuffled(
            CONTOURS, partial(radii.take, axis=0)
        )
    return MODELS[name](config).objective, track_images(radii, bounds)


def elapsed(clock: Callable[[], float], action: Callable[[], object]) -> float:
    time.sleep(0.05)  # Lets the other side's threads stop spinning.
    start = clock()
    action()
    return clock() - start


def compare(name: str, rounds: int, clock: Callable[[], float]) -> None:
    seconds = partial(elapsed, clock)
    (objective, examples), (our_steps, their_steps) = workload(name), STEPS[name]
    recipe = MODELS[name](default_config()).recipe._replace(max_steps=our_steps)
    batches = [
        [torch.from_numpy(leaf) for leaf in jax.tree.leaves(examples.load(chosen))]
        for chosen in islice(examples.stream(0, recipe.batch_size), their_steps)
    ]
    cores = torch.get_num_threads()

    def theirs(step: Callable[..., None], threads: int) -> None:
        torch.set_num_threads(threads)
        for batch in batches:
            step(*batch)
        torch.set_num_threads(cores)

    sides = {"ours": (partial(train, objective, examples, recipe), our_steps)}
    # The large networks gain from every thread.
    for threads in sorted({cores} if name in ("vae", "lae") else {1, cores}):
        for mode in ("eager", "compile"):
            step = stepper(name, recipe.learning_rate, compiled=mode == "compile")
            sides[f"{mode} x{threads}"] = (partial(theirs, step, threads), their_steps)
    first = {side: seconds(action) for side, (action, _) in sides.items()}
    best = dict.fromkeys(sides, np.inf)
    set_up = np.inf
    for _ in range(rounds):
        set_up = min(
            set_up, seconds(partial(train, objective, examples, recipe._replace(max_steps=1)))
        )
        for side, (action, steps) in sides.items():
            best[side] = min(best[side], seconds(action) / steps)
    best["ours"] = (best["ours"] * our_steps - set_up) / (our_steps - 1)
    for side in sides:
        print(
            f"{name:5}{side:12}{1e6 * best[side]:10,.0f} µs a step, first call {first[side]:.1f} s"
        )
    ours = best.pop("ours")
    print(f"{name:5}{min(best.values()) / ours:.1f} times as fast\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true")
    flags = parser.parse_args()
    for name in flags.models:
        compare(name, flags.rounds, time.process_time if flags.cpu_time else time.perf_counter)


if __name__ == "__main__":
    main()

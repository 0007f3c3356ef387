"""Times the C-RNN's kernels against scikit-learn on shape contexts, and compares the answers.

    python benchmarks/kernels.py [--cpu-time]

The first call of ours, which compiles, stands apart; of the three that follow the best counts.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import SVC

from vadjax.config import default_config
from vadjax.methods.contour.classification import CONTEXTS_A_CALL
from vadjax.models.batches import map_rows
from vadjax.models.distances import all_pairs, chi_squared
from vadjax.models.svm import classify
from vadjax.models.vocabulary import DISCARDED, cluster, learn
from vadjax.tracks.descriptors import shape_contexts

CLOCK = time.process_time if "--cpu-time" in sys.argv else time.perf_counter
ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)


def random_outlines(count: int, rng: np.random.Generator) -> np.ndarray:
    """Upright blobs with a few random waves along their edge."""
    waves = np.stack([wave(k * ANGLES) for k in (2, 3, 4, 5) for wave in (np.sin, np.cos)])
    radii = 50 + rng.normal(0, 4, (count, len(waves))) @ waves
    rays = np.stack([0.4 * np.sin(ANGLES), -np.cos(ANGLES)], -1)
    return (radii[..., None] * rays + (40, 80)).astype(np.float16)


def contexts(count: int, seed: int) -> np.ndarray:
    outlines = random_outlines(count, np.random.default_rng(seed))
    return map_rows(shape_contexts, outlines, CONTEXTS_A_CALL).reshape(count, -1)


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = CLOCK()
    result = action()
    return CLOCK() - start, result


def race(title: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> tuple[Any, Any]:
    first, found = timed(ours)
    best = min(timed(ours)[0] for _ in range(3))
    slow, expected = timed(theirs)
    print(
        f"{title}: ours {best:.3f} s (first call {first:.2f} s), scikit-learn {slow:.2f} s, "
        f"{slow / best:.0f} times as fast"
    )
    return found, expected


def main() -> None:
    for count in (100, 700):
        counts = contexts(count, 0)
        found, expected = race(
            f"chi-squared, {count} outlines",
            partial(all_pairs, chi_squared, counts),
            partial(additive_chi2_kernel, counts.astype(np.float32)),
        )
        error = np.abs(squareform(found) / squareform(-expected / 2) - 1).max()
        print(f"  largest relative difference {error:.0e}")

    settings, counts = default_config().contour, contexts(1200, 1)
    settings.update(svm_c=(1e5,), svm_gamma=(1e-3,))
    machines = jax.device_put(learn(counts, 99, settings, 0)[0])
    labels = cluster(counts, settings.clusters, settings.min_share)
    kept = labels != DISCARDED
    reference = SVC(C=1e5, gamma=1e-3).fit(counts[kept] / 99, labels[kept])
    for count in (50, 2000):
        new = contexts(count, 2)
        (found, _), expected = race(
            f"labelling {count} outlines by {len(reference.support_)} support vectors",
            partial(map_rows, partial(classify, machines), new, CONTEXTS_A_CALL),
            partial(reference.predict, new / 99),
        )
        print(f"  {(found == expected).sum()} of {count} labels are the same")


if __name__ == "__main__":
    main()

"""The C-RNN: how likely each outline's cluster is after those before it, and how familiar."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict
from tqdm import tqdm

from vadjax.errors import InputError
from vadjax.methods.contour.contours import Contours, first_of_sequence, joint_bounds
from vadjax.methods.contour.method import ContourMethod, Lesson, Scored
from vadjax.methods.interface import State, TooLittleData
from vadjax.models.batches import Examples, map_rows, padded
from vadjax.models.network import infer
from vadjax.models.recurrent import HIDDEN, NO_LABEL, ClassificationRnn, cross_entropy, follow
from vadjax.models.steps import Task
from vadjax.models.svm import Machines, classify
from vadjax.models.trainer import Recipe
from vadjax.tracks.descriptors import CONTEXT_POINTS, shape_contexts

log = logging.getLogger(__name__)

RECIPE = Recipe(epochs=200, batch_size=64, learning_rate=1e-3)
SLICED_SHARE = 0.8
SHORTEST_SLICE = 3
CONTEXTS_A_CALL = 32
STEPS_A_CALL = 64
ROWS_A_PASS = 2048
# Clustering holds all pairs of samples, and labels are int8.
LIMITS = {"samples": (16, 20_000), "clusters": (2, 127), "history": (1, 4096)}
LARGEST_DRIFT = 0.1


class ClusterSequences(ContourMethod):
    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config, RECIPE)
        settings = self.settings
        for name, (least, most) in LIMITS.items():
            if not least <= settings[name] <= most:
                raise InputError(f"config.contour.{name} must be from {least} to {most:,}")
        for name in ("svm_c", "svm_gamma", "novelty_gamma"):
            values = settings[name] if name.startswith("svm") else [settings[name]]
            if not values or not all(isinstance(v, int | float) and 0 < v < np.inf for v in values):
                raise InputError(f"config.contour.{name} must be above 0, not {settings[name]}")
        if not 0 < settings.novelty_nu < 1:
            raise InputError("config.contour.novelty_nu must be between 0 and 1")

    def prepare(self, pieces: Sequence[Contours]) -> Lesson:
        from vadjax.models.vocabulary import learn

        bounds, seed = joint_bounds(pieces), self.recipe.seed
        if np.diff(bounds).max() < 2:
            raise TooLittleData("no track of the normal footage has two outlines in a row")
        samples = sample_contexts(pieces, self.settings.samples, seed)
        machines, shares = learn(samples, CONTEXT_POINTS - 1, self.settings, seed)
        on_device = jax.device_put(machines)
        progress = tqdm(pieces, "labelling outlines", unit="clip", leave=False, disable=None)
        labels = np.concatenate([label(on_device, piece)[0] for piece in progress]).astype(np.int8)
        check_distribution(labels, shares)
        return Lesson(
            Task(ClassificationRnn(len(shares)), cross_entropy),
            sliced_sequences(labels, bounds, self.settings.history),
            {"machines": machines._asdict(), "shares": shares},
        )

    def score(self, model: State, contours: Contours, past: Sequence[Any]) -> Scored:
        """Minus the log of the transition's probability times the outline's proximity."""
        labels, familiarity = label(Machines(**model["machines"]), contours)
        firsts = contours.bounds[:-1]
        restart, initial = np.zeros(len(labels), bool), np.zeros((len(labels), HIDDEN), np.float32)
        restart[firsts] = True
        initial[firsts] = [np.zeros(HIDDEN) if state is None else state for state in past]
        run = partial(infer, ClassificationRnn(len(model["shares"])), follow, model["weights"])
        surprise, states = np.empty(len(labels), np.float32), np.empty_like(initial)
        for at in range(0, len(labels), STEPS_A_CALL):
            if not restart[at]:
                restart[at], initial[at] = True, states[at - 1]
            part = slice(at, at + STEPS_A_CALL)
            results = run(
                *(padded(rows[part], STEPS_A_CALL) for rows in (labels, restart, initial))
            )
            surprise[part], states[part] = (np.asarray(r)[: len(labels) - at] for r in results)
        new = firsts[[state is None for state in past]]
        surprise[new] = -np.log(np.asarray(model["shares"])[labels[new]])
        return Scored(
            surprise + np.logaddexp(0, -familiarity), None, states[contours.bounds[1:] - 1]
        )


def sample_contexts(pieces: Sequence[Contours], most: int, seed: int) -> Int[np.ndarray, "row bin"]:
    sizes = [len(piece) for piece in pieces]
    chosen = np.random.default_rng(seed).permutation(sum(sizes)) < most
    masks = np.split(chosen, np.cumsum(sizes)[:-1])
    outlines = np.concatenate(
        [piece.tracks.outline[piece.rows[mask]] for piece, mask in zip(pieces, masks, strict=True)]
    )
    return map_rows(shape_contexts, outlines, CONTEXTS_A_CALL).reshape(len(outlines), -1)


def label(
    machines: Machines, contours: Contours
) -> tuple[Int[np.ndarray, " row"], Float[np.ndarray, " row"]]:
    """Clusters and one-class decisions. Only a few shape contexts exist at any time."""

    def judge(outlines: np.ndarray) -> Any:
        return classify(machines, shape_contexts(outlines))

    passes = np.split(contours.rows, range(ROWS_A_PASS, len(contours), ROWS_A_PASS))
    results = [map_rows(judge, contours.tracks.outline[rows], CONTEXTS_A_CALL) for rows in passes]
    labels, decisions = map(np.concatenate, zip(*results, strict=True))
    return labels, decisions


def check_distribution(
    labels: Int[np.ndarray, " row"], shares: Float[np.ndarray, " cluster"]
) -> None:
    """The paper's check: the SVM should fill the clusters as the clustering did."""
    drift = np.abs(np.bincount(labels, minlength=len(shares)) / len(labels) - shares).sum() / 2
    log.log(
        logging.WARNING if drift > LARGEST_DRIFT else logging.INFO,
        "The clusters' shares of the SVM's labels and of the samples differ by %.1f%% in all",
        100 * drift,
    )


def draw_slices(bounds: Int[np.ndarray, " bound"], rng: np.random.Generator) -> np.ndarray:
    """One epoch's (start, stop) rows, shuffled: most sequences are cut to one random length."""
    lengths = np.diff(bounds)
    drawn = rng.integers(np.minimum(SHORTEST_SLICE, lengths), lengths, endpoint=True)
    sizes = np.where(rng.random(len(lengths)) < SLICED_SHARE, drawn, lengths)
    counts = -(-lengths // sizes)
    owner = np.repeat(np.arange(len(lengths)), counts)
    place = np.arange(len(owner)) - first_of_sequence(np.cumsum([0, *counts]))
    starts = bounds[owner] + place * sizes[owner]
    stops = np.minimum(starts + sizes[owner], bounds[owner + 1])
    return rng.permutation(np.stack([starts, stops], -1)[stops - starts > 1])


def sliced_sequences(
    labels: Int[np.ndarray, " row"], bounds: Int[np.ndarray, " bound"], history: int
) -> Examples:
    """Each example is a slice's last label after up to `history` of those before it."""
    offsets = np.arange(history + 1, dtype=np.int16)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(labels, (history, 0)), len(offsets))

    def load(slices: np.ndarray) -> np.ndarray:
        starts, stops = slices.T
        first = np.maximum(len(offsets) - (stops - starts), 0).astype(np.int16)
        return np.where(offsets >= first[:, None], windows[stops - 1], np.int8(NO_LABEL))

    draw, rng = partial(draw_slices, bounds), np.random.default_rng(0)
    return Examples(round(np.mean([len(draw(rng)) for _ in range(32)])), draw, load)

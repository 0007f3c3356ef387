"""The R-RNN: predicts each outline from the three before it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from vadjax.methods.contour.contours import Contours, first_of_sequence, joint_bounds, scaled_radii
from vadjax.methods.contour.method import ContourMethod, Lesson, Scored
from vadjax.methods.interface import State, TooLittleData
from vadjax.models.batches import Examples, map_rows
from vadjax.models.network import call, infer
from vadjax.models.recurrent import prediction_error, regression_rnn
from vadjax.models.steps import Task
from vadjax.models.trainer import Recipe

RECIPE = Recipe(epochs=200, batch_size=64, learning_rate=1e-5)
PAST = 3
ROWS_A_CALL = 64


class NextOutline(ContourMethod):
    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config, RECIPE)

    def prepare(self, pieces: Sequence[Contours]) -> Lesson:
        examples = windows(scaled_radii(pieces), joint_bounds(pieces))
        if not examples.size:
            raise TooLittleData(f"no track of the normal footage has {PAST + 1} outlines in a row")
        return Lesson(Task(regression_rnn, prediction_error), examples, {})

    def score(self, model: State, contours: Contours, past: Sequence[Any]) -> Scored:
        """A new sequence's first outline stands in for those that it lacks before it."""
        radii = scaled_radii([contours])
        extended = [
            np.concatenate([radii[[part.start] * PAST] if before is None else before, radii[part]])
            for part, before in zip(contours.sequences(), past, strict=True)
        ]
        joined = np.concatenate(extended)
        sequence = np.repeat(np.arange(len(extended)), np.diff(contours.bounds))
        run = partial(infer, regression_rnn, call, model["weights"])
        expected = map_rows(
            lambda starts: run(joined[starts[:, None] + np.arange(PAST)]),
            np.arange(len(radii)) + PAST * sequence,
            ROWS_A_CALL,
        )
        memory = [rows[-PAST:].copy() for rows in extended]
        return Scored(((expected - radii) ** 2).mean(-1), expected, memory)


def windows(radii: Float[np.ndarray, "row point"], bounds: Int[np.ndarray, " bound"]) -> Examples:
    """Every outline that has three before it in its sequence, with those."""
    targets = np.flatnonzero(np.arange(len(radii)) - first_of_sequence(bounds) >= PAST)

    def load(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = targets[chosen]
        return radii.take(rows[:, None] + np.arange(-PAST, 0), 0), radii.take(rows, 0)

    return Examples.shuffled(len(targets), load)

"""The VAE and the LAE: a track's radii, stretched in time to a square image."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from vadjax.methods.contour.contours import Contours, joint_bounds, scaled_radii
from vadjax.methods.contour.method import ContourMethod, Lesson, Scored
from vadjax.methods.interface import State
from vadjax.models.batches import Examples, padded
from vadjax.models.network import call, infer
from vadjax.models.steps import Task
from vadjax.models.trainer import Recipe

VAE_RECIPE = Recipe(epochs=100, batch_size=16, learning_rate=1e-4)
LAE_RECIPE = Recipe(epochs=100, batch_size=8, learning_rate=1e-4)
SIDE = 256
IMAGES_A_CALL = 8


class TrackImages(ContourMethod):
    needs_whole_tracks = True

    def __init__(self, config: ConfigDict, task: Task, recipe: Recipe) -> None:
        super().__init__(config, recipe)
        self.task = task

    def prepare(self, pieces: Sequence[Contours]) -> Lesson:
        return Lesson(self.task, track_images(scaled_radii(pieces), joint_bounds(pieces)), {})

    def score(self, model: State, contours: Contours, past: Sequence[Any]) -> Scored:
        """Each reconstruction is stretched back, so every outline is compared with its own row."""
        radii, sequences = scaled_radii([contours]), contours.sequences()
        images, expected = track_images(radii, contours.bounds), np.empty_like(radii)
        for at in range(0, images.size, IMAGES_A_CALL):
            batch = padded(images.load(np.arange(images.size)[at:][:IMAGES_A_CALL]), IMAGES_A_CALL)
            rebuilt = np.asarray(infer(self.task.network, call, model["weights"], batch))
            for part, image in zip(sequences[at : at + IMAGES_A_CALL], rebuilt, strict=False):
                expected[part] = stretch(image, part.stop - part.start)
        return Scored(((expected - radii) ** 2).mean(-1), expected)


def stretch(rows: Float[np.ndarray, "row point"], length: int) -> Float[np.ndarray, "length point"]:
    return cv2.resize(rows, (rows.shape[1], length), interpolation=cv2.INTER_LINEAR)


def track_images(
    radii: Float[np.ndarray, "row point"], bounds: Int[np.ndarray, " bound"]
) -> Examples:
    def load(chosen: np.ndarray) -> np.ndarray:
        return np.stack([stretch(radii[bounds[i] : bounds[i + 1]], SIDE) for i in chosen])

    return Examples.shuffled(len(bounds) - 1, load)

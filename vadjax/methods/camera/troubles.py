"""What is wrong with one picture, by the views that its camera is known to give."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from ml_collections import ConfigDict

from vadjax.methods.camera.views import Views, likeness_anywhere, nearest
from vadjax.sensors.glances import TILES

_BLANK = 0.012  # A tile with less coarse detail shows nothing but noise and shading.
_LEAST_TILES = 4  # A picture with fewer that show something is blank.
_BLACK_LEVEL = 20
_SAME_LEVEL = 20
_FADED = 0.5  # A covered tile has less than this share of its detail,
_LOST = 0.4  # and what it has correlates less than this with what was there.
# Along a kerb or a corridor, a turned view stays somewhat alike, but is this much more so shifted.
_BETTER, _SURELY_ALIKE = 0.15, 0.7

Tiles = Bool[np.ndarray, "tile_row tile_column"]
WHOLE = np.ones(TILES[::-1], bool)


class Trouble(NamedTuple):
    """`name` is empty if all is well."""

    name: str = ""
    tiles: Tiles = WHOLE


def trouble_of(now: Views, known: Views, settings: ConfigDict) -> Trouble:
    blank, unseen = _is_blank(known), Trouble("black" if now.level[0] < _BLACK_LEVEL else "covered")
    if _is_blank(now)[0]:
        # A room may be dark every night.
        if blank.all() or (np.abs(known.level[blank] - now.level) < _SAME_LEVEL).any():
            return Trouble()
        return unseen
    if blank.all():
        return Trouble()
    known = known.at(~blank)
    view, likeness = nearest(known, now, settings.nudge)
    shows = view.detail[0, 1] > _BLANK
    faded = (now.detail[0] < _FADED * view.detail[0]).any(axis=0)
    covered = shows & faded & (_tile_correlations(now.contrast[0], view.contrast[0]) < _LOST)
    share = covered.sum() / shows.sum()
    if likeness < _SURELY_ALIKE and likeness_anywhere(known, now) > max(likeness + _BETTER, 0.5):
        return Trouble("turned")
    if likeness < settings.likeness:
        left = now.detail[0].mean(axis=(1, 2)) / np.maximum(view.detail[0].mean(axis=(1, 2)), 1e-6)
        if now.level[0] < _BLACK_LEVEL:
            return unseen
        # A hand on the lens and a wall close by look the same.
        return Trouble("obscured" if left.min() < _FADED else "turned")
    if _sharpness(now, view, ~covered) < settings.sharpness:
        return Trouble("blurred")
    return Trouble("partly covered", covered) if share >= settings.covered_share else Trouble()


def _sharpness(now: Views, view: Views, tiles: Tiles) -> float:
    """Fine detail against coarse, as a share of the view's, where most of that is left."""
    detail = np.concatenate([now.detail, view.detail]).reshape(2, 2, -1)
    # Noise is as strong in the plainest tile as anywhere, and is not blurred.
    fine = np.sqrt(detail[:, 0] ** 2 - detail[:, 0].min(axis=1, keepdims=True) ** 2)
    sharpness = (fine + 1e-6) / (detail[:, 1] + 1e-4)
    telling = tiles.ravel() & (fine[1] >= np.median(fine[1]))
    return float(np.quantile((sharpness[0] / sharpness[1])[telling], 0.8)) if telling.any() else 1.0


def _is_blank(views: Views) -> Bool[np.ndarray, " view"]:
    return (views.detail[:, 1] > _BLANK).sum(axis=(1, 2)) < _LEAST_TILES


def _tile_correlations(
    one: Float[np.ndarray, "down across"], other: Float[np.ndarray, "down across"]
) -> Float[np.ndarray, "tile_row tile_column"]:
    products = np.stack([one * other, one * one, other * other])
    both, first, second = products.reshape(3, TILES[1], len(one) // TILES[1], TILES[0], -1).sum(
        (2, 4)
    )
    return both / np.maximum(np.sqrt(first * second), 1)

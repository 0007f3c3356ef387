"""The views that a camera is known to give: learning them, and finding the one that it shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from vadjax.core.footage import Footage
from vadjax.sensors.glances import CELLS, GLANCES_PER_SECOND
from vadjax.video.picture import corner_travel

_MEDIAN_GLANCES = 10 * GLANCES_PER_SECOND  # Whoever passes is gone from a median of these.
_MOST_CANDIDATES = 1024
_ALIKE = 0.85  # One view stands for another above this correlation,
_ALIKE_DETAIL = 1.4  # and within this factor of its level and its fine detail.
_UNCHANGED = 0.08  # A glance that differs by a smaller share is not judged again.
_MOVING_SECONDS, _MOVING_SHARE = 20.0, 0.1


class Views(NamedTuple):
    """The columns of `Glances`, as floats."""

    contrast: Float[np.ndarray, "view down across"]
    detail: Float[np.ndarray, "view 2 tile_row tile_column"]
    level: Float[np.ndarray, " view"]

    def at(self, index: slice | list[int] | np.ndarray) -> "Views":
        return Views(*(np.asarray(column[index], np.float32) for column in self))


def views_in(footage: Footage) -> Views:
    return Views(footage.glances.contrast, footage.glances.detail, footage.glances.level)


def joined(parts: Sequence[Views]) -> Views:
    return Views(*map(np.concatenate, zip(*parts, strict=True)))


def learn_views(normal: Sequence[Footage], most: int) -> Views:
    """Medians over some seconds each, chosen so that few of them stand for all the footage."""
    spans = [
        (views_in(footage), rows)
        for footage in normal
        if (count := len(footage.glances))
        for rows in np.array_split(np.arange(count), max(count // _MEDIAN_GLANCES, 1))
    ]
    views = joined(
        [
            Views(*(np.median(column, axis=0, keepdims=True) for column in views.at(rows)))
            for views, rows in spans[:: -(-len(spans) // _MOST_CANDIDATES)]
        ]
    )
    units = _units(views.contrast)
    alike = (units @ units.T > _ALIKE) | np.eye(len(units), dtype=bool)
    for amount in (views.level + 1, views.detail[:, 0].mean(axis=(1, 2)) + 1e-4):
        alike &= np.abs(np.log(amount[:, None] / amount)) < np.log(_ALIKE_DETAIL)
    chosen: list[int] = []
    while alike.any() and len(chosen) < most:
        chosen.append(int(alike.sum(axis=1).argmax()))
        alike = alike & ~alike[chosen[-1]]
    return views.at(chosen)


def camera_moves(normal: Sequence[Footage], nudge: float) -> bool:
    """Whether the camera often goes further than a nudge. Shaking comes back to where it was."""
    away = []
    for footage in normal:
        for part in footage.chunks(max(round(_MOVING_SECONDS * footage.clip.fps), 1)):
            pose, travel = np.eye(3), 0.0
            for step in part.camera[(part.camera != np.eye(2, 3)).any(axis=(1, 2))]:
                pose[:2] = step @ pose
                travel = max(travel, corner_travel(pose[:2], part.clip.size))
            away += [len(part)] * (travel > nudge * part.clip.size[0])
    return sum(away) > _MOVING_SHARE * sum(map(len, normal))


def is_unchanged(before: Views, now: Views) -> bool:
    return all(
        np.abs(new - old).sum() <= _UNCHANGED * np.abs(old).sum()
        for old, new in zip(before, now, strict=True)
    )


def nearest(known: Views, now: Views, nudge: float) -> tuple[Views, float]:
    """The known view that is most like this one, shifted onto it, and their correlation."""
    units = _units(known.contrast)
    if (in_place := units @ _units(now.contrast)[0]).max() > _ALIKE:
        return known.at([int(in_place.argmax())]), float(in_place.max())
    x, y = (min(round(nudge * side), side // 2) for side in CELLS)
    shifted = sliding_window_view(np.pad(now.contrast[0], ((y, y), (x, x))), CELLS[::-1])
    likeness = units @ _units(shifted.reshape(-1, *CELLS[::-1])).T
    view, down, across = np.unravel_index(likeness.argmax(), (len(likeness), *shifted.shape[:2]))
    found = known.at([int(view)])
    padded = np.pad(found.contrast, ((0, 0), (y, y), (x, x)))
    moved = padded[:, 2 * y - down :, 2 * x - across :][:, : CELLS[1], : CELLS[0]]
    return found._replace(contrast=moved), float(likeness.max())


def likeness_anywhere(known: Views, now: Views) -> float:
    """The best correlation with a known view, at any shift that leaves half of it in sight."""
    (width, height), picture = CELLS, now.contrast[0]

    def overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        spectra = [np.fft.rfft2(part, (2 * height, 2 * width)) for part in (one, other)]
        return np.fft.irfft2(spectra[0] * spectra[1].conj())

    ones = np.ones_like(picture)
    energy = overlaps(known.contrast**2, ones) * overlaps(ones, picture**2)
    likeness = overlaps(known.contrast, picture) / np.sqrt(np.maximum(energy, 1e8))
    return float(likeness[:, overlaps(ones, ones) >= ones.size / 2].max())


def _units(contrast: Float[np.ndarray, "view down across"]) -> Float[np.ndarray, "view cell"]:
    flat = contrast.reshape(len(contrast), -1)
    return flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1)

"""Scores and boxes on disk, in the field's formats: ours, and anyone's."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from vadjax.core.errors import InputError, some
from vadjax.core.storage import atomic, user_path
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.inputs import folded
from vadjax.datasets.labels import check_boxes, read_array
from vadjax.datasets.layout import files_in
from vadjax.datasets.masks import read_npz
from vadjax.metrics.events import Alarms
from vadjax.metrics.frames import floor_under, frame_scores, smooth
from vadjax.regions import Heat, Regions
from vadjax.tables import read_table
from vadjax.tracks.columns import meaning_of

COLUMNS = ("frame", "x_min", "y_min", "x_max", "y_max", "score")
# The subfolder for what the field's formats cannot hold: unsmoothed scores and heat.
DETAILS = "details"


class Prediction(NamedTuple):
    """What was found in one clip: `score` is the smoothed form of `raw`."""

    score: Float[np.ndarray, " frame"]
    raw: Float[np.ndarray, " frame"]
    regions: Regions | None = None
    heat: Heat | None = None
    alarms: Alarms | None = None


def write_predictions(folder: Path, name: str, prediction: Prediction) -> None:
    """Writes `<name>.txt`, `details/<name>.npz` and, last, `<name>.npy`."""
    score, raw, regions, heat, _ = prediction
    (folder / f"{name}.npy").unlink(missing_ok=True)
    if regions is None:
        (folder / f"{name}.txt").unlink(missing_ok=True)
    else:
        digits = 9 if regions.score.dtype == np.float32 else 17
        rows = np.column_stack([regions.frame, regions.box, regions.score])
        with atomic(folder / f"{name}.txt") as partial:
            np.savetxt(partial, rows, f"%d,%.9g,%.9g,%.9g,%.9g,%.{digits}g")
    heat = Heat.empty() if heat is None else heat
    with atomic(folder / DETAILS / f"{name}.npz") as partial:
        np.savez_compressed(partial, raw=raw, heat_frame=heat.frame, heat_score=heat.score)
    with atomic(folder / f"{name}.npy") as partial:
        np.save(partial, score)


def read_predictions(
    folder: Path, dataset: Dataset, smoothing_seconds: float, smooth_scores: bool = False
) -> tuple[dict[str, Prediction], dict[str, Any]]:
    """The predictions by clip, and the entries of `protocol` that say what was done to them.

    `folder` holds `<clip>.npy` scores, `<clip>.txt` boxes or both, or is one `.npz` file with an
    array of scores for each clip. Scores are taken as they are, unless `smooth_scores`. Without
    them, they come from the boxes, and are smoothed.
    """
    folder = user_path(folder)
    scores = {
        name: _checked_scores(array, source, dataset.truth[name].frames)
        for name, (source, array) in _by_clip(_score_arrays(folder), dataset, folder).items()
    }
    boxes = {
        name: _read_boxes(path, dataset.truth[name].frames)
        for name, path in _by_clip(files_in(folder, ".txt", ".csv"), dataset, folder).items()
    }
    if not scores and not boxes:
        raise InputError(f"{folder} holds no <clip>.txt or <clip>.npy for a labelled clip")
    if scores and (unscored := [name for name in boxes if name not in scores]):
        raise InputError(f"{folder} has .npy scores for some clips, but not for {some(unscored)}")
    if boxes and (unboxed := [name for name in scores if name not in boxes]):
        raise InputError(
            f"{folder} has boxes for some clips, but not for {some(unboxed)}; "
            "add an empty .txt file for a clip with no detections"
        )
    details = files_in(folder / DETAILS, ".npz") if scores else {}
    if scores:
        predictions = {
            name: _with_details(Prediction(score, score, boxes.get(name)), details.get(name))
            for name, score in scores.items()
        }
        origin = "as a run of vadjax saved them" if details else "as given"
    else:
        predictions, origin = _from_boxes(boxes, dataset)
    protocol: dict[str, Any] = {
        "frame_scores": origin,
        "smoothing": "the run's own" if details else "none added",
        "scaling": "none added",
    }
    if smooth_scores or not scores:
        rates = {clip.name: clip.fps for clip in dataset.test}
        for name, found in predictions.items():
            sigma = smoothing_seconds * rates.get(name, dataset.fps)
            predictions[name] = found._replace(score=smooth(found.raw, sigma))
        protocol["smoothing"] = f"Gaussian of {smoothing_seconds:g} s"
    if details:
        return predictions, protocol
    # Which videos are at hand says nothing about predictions that were made elsewhere.
    return predictions, protocol | {"partial": len(predictions) < dataset.test_clips, "notes": []}


def _score_arrays(folder: Path) -> dict[str, tuple[str, np.ndarray]]:
    if folder.is_dir():
        return {name: (str(p), read_array(p)) for name, p in files_in(folder, ".npy").items()}
    if not folder.exists():
        raise InputError(f"{folder} does not exist")
    return {name: (f"{name} in {folder}", array) for name, array in read_npz(folder).items()}


def _by_clip(files: Mapping[str, Any], dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Keys the files by the clips' own names, less those of clips that have no labels."""
    if not dataset.truth:
        raise InputError(f"data set {dataset.name} has no labels here; see --config.data.name")
    names = {folded(name): name for name in [*dataset.truth, *(c.name for c in dataset.test)]}
    if strays := [name for name in files if folded(name) not in names]:
        raise InputError(
            f"{folder}: {strays[0]} matches no test clip of {dataset.name}, "
            f"whose clips are {some(list(dataset.truth), 3)}"
        )
    matched = {names[folded(name)]: file for name, file in files.items()}
    if len(matched) < len(files):
        raise InputError(f"{folder} has two files for one clip, which differ in letter case alone")
    return {name: matched[name] for name in dataset.truth if name in matched}


def _checked_scores(array: np.ndarray, source: str, frames: int) -> Float[np.ndarray, " frame"]:
    if array.dtype.kind not in "biuf" or array.size != max(array.shape, default=1):
        raise InputError(f"{source} is {array.dtype} of shape {array.shape}, not a score a frame")
    if array.size != frames:
        raise InputError(f"{source} has {array.size} scores, but the clip has {frames} labels")
    scores = np.array(array, float).ravel()
    if not np.isfinite(scores).all():
        raise InputError(f"{source} is NaN or infinite at frame {np.isfinite(scores).argmin()}")
    return scores


def _read_boxes(path: Path, frames: int) -> Regions:
    table = read_table(path)
    # A header may give the corners other names, and the columns another order.
    header = ["score" if name.lower() == "score" else meaning_of(name) for name in table.header]
    if {"width", "centre_x"} & set(header) and "right" not in header:
        raise InputError(f"{path}: boxes are two corners, not a width and a height")
    meanings = ("frame", "left", "top", "right", "bottom", "score" if "score" in header else "flag")
    named = set(meanings) <= set(header)
    rows = table.numbers(list(map(header.index, meanings)) if named else table.positions(COLUMNS))
    if not table.header and len(table.first_fields()) > len(COLUMNS):
        raise table.error(0, f"the columns must be {','.join(COLUMNS)}, or named in a header")
    if rows[:, 1:5].any() and rows[:, 1:5].max() <= 1.5:
        raise InputError(f"{path}: boxes are in pixels, not shares of the frame")
    check_boxes(table, rows[:, 0], rows[:, 1:5], frames)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    # Scores keep their precision: rounding them would make ties.
    return replace(Regions.of(rows[:, 0], rows[:, 1:5], 0, ""), score=rows[:, 5])


def _with_details(prediction: Prediction, path: Path | None) -> Prediction:
    if path is None:
        return prediction
    arrays = read_npz(path)
    if set(arrays) != {"raw", "heat_frame", "heat_score"}:
        raise InputError(f"{path} was not written by vadjax; move it out of {path.parent}")
    raw = _checked_scores(arrays["raw"], str(path), len(prediction.score))
    return prediction._replace(raw=raw, heat=Heat(arrays["heat_frame"], arrays["heat_score"]))


def _from_boxes(
    boxes: Mapping[str, Regions], dataset: Dataset
) -> tuple[dict[str, Prediction], str]:
    floor = floor_under(np.concatenate([regions.score for regions in boxes.values()]))
    predictions = {}
    for name, regions in boxes.items():
        raw = frame_scores(regions, dataset.truth[name].frames, floor)
        predictions[name] = Prediction(raw, raw, regions)
    return predictions, f"the highest box, or {floor:.6g} in a frame with none"

"""What was found in each clip: saved by a run, or made from anyone's scores and boxes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from vadjax.config.detector import RANGES
from vadjax.core.errors import InputError, some
from vadjax.core.storage import atomic
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.layout import files_in
from vadjax.datasets.masks import read_npz
from vadjax.evaluation.dumps import Dump, Series, lacking, read_boxes, read_dump, series
from vadjax.metrics.events import Alarms
from vadjax.metrics.frames import floor_under, frame_scores, min_max, smooth
from vadjax.regions import Heat, Regions

PREDICTIONS = "predictions"  # A run's folder of them.
# The subfolder for what the field's formats cannot hold: unsmoothed scores, times and heat.
DETAILS = "details"


class Prediction(NamedTuple):
    """What was found in one clip: `score` is the smoothed form of `raw`.

    The frames before `first` do not count, and their scores mean nothing.
    """

    score: Float[np.ndarray, " frame"]
    raw: Float[np.ndarray, " frame"]
    regions: Regions | None = None
    heat: Heat | None = None
    alarms: Alarms | None = None
    first: int = 0


# The predictions by clip, and the entries of `protocol` that say how they were made.
Predicted = tuple[dict[str, Prediction], dict[str, Any]]


@dataclass(frozen=True)
class Treatment:
    """What is done to scores before they are measured, in this order.

    Attributes:
        skip_first: The frames at the start of each clip that do not count, and need no score.
        smoothing: A Gaussian's sigma in seconds, for the unsmoothed scores; None adds none.
        min_max: Whether each clip's frame scores are stretched to run from 0 to 1.
    """

    skip_first: int = 0
    higher_is_normal: bool = False
    smoothing: float | None = None
    min_max: bool = False

    def __post_init__(self) -> None:
        least, most = RANGES["score.smoothing"]
        if not least <= (self.smoothing or 0) <= most:
            raise InputError(f"smoothing is {least} to {most} seconds, not {self.smoothing}")
        if not isinstance(self.skip_first, int | np.integer) or self.skip_first < 0:
            raise InputError(f"--skip-first takes a whole number from 0, not {self.skip_first}")


UNTREATED = Treatment()


def write_predictions(folder: Path, name: str, prediction: Prediction) -> None:
    """Writes `<name>.txt`, `details/<name>.npz` and, last, `<name>.npy`."""
    score, raw, regions, heat, alarms, _ = prediction
    (folder / f"{name}.npy").unlink(missing_ok=True)
    if regions is None:
        (folder / f"{name}.txt").unlink(missing_ok=True)
    else:
        digits = 9 if regions.score.dtype == np.float32 else 17
        rows = np.column_stack([regions.frame, regions.box, regions.score])
        with atomic(folder / f"{name}.txt") as partial:
            np.savetxt(partial, rows, f"%d,%.9g,%.9g,%.9g,%.9g,%.{digits}g")
    heat = Heat.empty() if heat is None else heat
    timed: dict[str, Any] = {"time": alarms.time} if alarms else {}
    with atomic(folder / DETAILS / f"{name}.npz") as partial:
        np.savez_compressed(partial, raw=raw, heat_frame=heat.frame, heat_score=heat.score, **timed)
    with atomic(folder / f"{name}.npy") as partial:
        np.save(partial, score)


def read_predictions(
    dump: Dump, dataset: Dataset, box_smoothing: float, treatment: Treatment = UNTREATED
) -> Predicted:
    """Where there are boxes alone, frame scores are made from them, and smoothed by default."""
    where = str(dump) if isinstance(dump, Path) else "the predictions"
    scores, tables = read_dump(dump, dataset, treatment.skip_first)
    if not scores and not tables:
        raise InputError(f"{where} holds no scores or boxes for a labelled clip")
    if scores and (unscored := [name for name in tables if name not in scores]):
        raise InputError(f"{where} has scores for some clips, but not for {some(unscored)}")
    if tables and (unboxed := [name for name in scores if name not in tables]):
        raise InputError(
            f"{where} has boxes for some clips, but not for {some(unboxed)}; "
            "add an empty .txt file for a clip with no detections"
        )
    saved = files_in(dump / DETAILS, ".npz") if scores and isinstance(dump, Path) else {}
    details = {name: _read_details(saved[name]) for name in scores if name in saved}
    if details and treatment.higher_is_normal:
        raise InputError(f"{where} is a run's, whose higher scores are never the normal ones")
    for name, given in scores.items():
        if (time := details.get(name, {}).get("time", given.time)) is not None:
            dataset.truth[name] = dataset.truth[name].timed(time)

    sign = -1 if treatment.higher_is_normal else 1
    boxes = {name: read_boxes(table, dataset.truth[name].frames) for name, table in tables.items()}
    boxes = {name: replace(regions, score=sign * regions.score) for name, regions in boxes.items()}
    if scores:
        _require_equal_lack(scores, dataset, treatment.skip_first)
        predictions, origin = {}, "as a run of vadjax saved them" if details else "as given"
        for name, given in scores.items():
            frames = dataset.truth[name].frames
            score, first = _padded(given, frames, treatment.skip_first)
            found = Prediction(sign * score, sign * score, boxes.get(name), first=first)
            if arrays := details.get(name):
                raw, _ = _padded(series(arrays["raw"], str(saved[name])), frames, 0)
                heat = Heat(arrays["heat_frame"], arrays["heat_score"])
                found = found._replace(raw=raw, heat=heat)
            predictions[name] = found
    else:
        predictions, origin = _from_boxes(boxes, dataset)
        if treatment.smoothing is None:
            treatment = replace(treatment, smoothing=box_smoothing)
    protocol: dict[str, Any] = {
        "frame_scores": origin,
        "smoothing": "the run's own" if details else "none added",
        "scaling": "none added",
    }
    if not details:
        protocol["negated"] = bool(treatment.higher_is_normal)
        # Which videos are at hand says nothing about predictions that were made elsewhere.
        protocol |= {"partial": len(predictions) < dataset.test_clips, "notes": []}
    return treated((predictions, protocol), dataset, treatment)


def treated(predicted: Predicted, dataset: Dataset, treatment: Treatment) -> Predicted:
    """Skips, smooths and stretches scores that are already higher for anomalies."""
    rates, predictions = {clip.name: clip.fps for clip in dataset.test}, {}
    for name, found in predicted[0].items():
        first = max(found.first, int(treatment.skip_first))
        if first >= len(found.score):
            raise InputError(f"--skip-first={first} leaves no frame of clip {name}")
        score, raw = found.score[first:], found.raw[first:]
        if treatment.smoothing is not None:
            score = smooth(raw, treatment.smoothing * rates.get(name, dataset.fps))
        if treatment.min_max:
            score, raw = min_max(score), min_max(raw)
        score, raw = (np.pad(part, (first, 0)) for part in (score, raw))
        predictions[name] = found._replace(score=score, raw=raw, first=first)
    protocol = predicted[1] | {"left_out": left_out(predictions)}
    if treatment.smoothing is not None:
        protocol["smoothing"] = f"Gaussian of {treatment.smoothing:g} s"
    if treatment.min_max:
        protocol["scaling"] = "min-max of each clip's frame scores, after any smoothing"
    return predictions, protocol


def left_out(predictions: Mapping[str, Prediction]) -> str:
    firsts = sorted({found.first for found in predictions.values()})
    count = f"{firsts[0]} to {firsts[-1]}" if firsts[1:] else str(firsts[0])
    return f"the first {count} of each clip's frames" if firsts[-1] else "no frames"


def _require_equal_lack(scores: Mapping[str, Series], dataset: Dataset, may_lack: int) -> None:
    """Bare arrays that lack different numbers of frames are more likely of other clips."""
    bare = {
        lacking(given, dataset.truth[name].frames, may_lack): given.origin
        for name, given in scores.items()
        if given.start is None
    }
    if len(bare) > 1:
        (few, one), (more, other), *_ = sorted(bare.items())
        raise InputError(f"{one} lacks {few} frames, but {other} {more}; all must lack the same")


def _padded(given: Series, frames: int, skipped: int) -> tuple[Float[np.ndarray, " frame"], int]:
    """A score for every frame, and the first frame that counts."""
    missing = lacking(given, frames, skipped)
    first, score = max(missing, skipped), np.pad(given.values, (missing, 0))
    score[:first] = 0
    if not np.isfinite(score).all():
        raise InputError(
            f"{given.origin} is NaN or infinite at frame {np.isfinite(score).argmin()}"
        )
    return score, first


def _read_details(path: Path) -> dict[str, np.ndarray]:
    arrays = read_npz(path)
    if set(arrays) - {"time"} != {"raw", "heat_frame", "heat_score"}:
        raise InputError(f"{path} was not written by vadjax; move it out of {path.parent}")
    return arrays


def _from_boxes(
    boxes: Mapping[str, Regions], dataset: Dataset
) -> tuple[dict[str, Prediction], str]:
    floor = floor_under(np.concatenate([regions.score for regions in boxes.values()]))
    predictions = {}
    for name, regions in boxes.items():
        raw = frame_scores(regions, dataset.truth[name].frames, floor)
        predictions[name] = Prediction(raw, raw, regions)
    return predictions, f"the highest box, or {floor:.6g} in a frame with none"

"""Predictions against a data set's truth: the content of metrics.json, and its curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from vadjax import metrics
from vadjax.core.errors import InputError
from vadjax.datasets.dataset import Dataset, Truth
from vadjax.evaluation.predictions import Prediction
from vadjax.metrics import Curve, Masks, PixelScores, TrueRegions, bootstrap
from vadjax.metrics.events import event_metrics, tally
from vadjax.regions import Heat, Regions


@dataclass(frozen=True, eq=False)
class _Case:
    """One clip's truth and prediction. A wholly normal clip needs no masks or regions."""

    truth: Truth
    prediction: Prediction
    size: tuple[int, int] | None
    official_size: tuple[int, int] | None

    @cached_property
    def masks(self) -> Masks | None:
        if self.truth.masks:
            return self.truth.masks()
        return None if self.truth.labels.any() else Masks.blank(self.truth.frames)

    @cached_property
    def true_regions(self) -> TrueRegions | None:
        if self.truth.regions:
            return self.truth.regions()
        return None if self.truth.labels.any() else TrueRegions.of([])

    @cached_property
    def boxes(self) -> Regions | None:
        """In the truth's pixels, as extracted frames are often resized."""
        regions, masks = self.prediction.regions, self.truth.masks
        true_size = masks().size if masks else self.official_size
        if regions is None or self.size is None or true_size is None:
            return regions
        return replace(regions, box=regions.box * np.tile(np.divide(true_size, self.size), 2))

    @cached_property
    def located(self) -> Heat | Regions | None:
        return self.prediction.heat or self.boxes

    @cached_property
    def pixels(self) -> PixelScores | None:
        if self.located is None or self.masks is None:
            return None
        return metrics.pixel_scores(self.located, self.masks)


# Each clip with the frames of it that count.
_Selection = Sequence[tuple[_Case, Bool[np.ndarray, " frame"]]]


def check_length(dataset: Dataset, clip_name: str, frames: int) -> None:
    """Refuses a test clip whose labels, if it has any, are for another number of frames."""
    truth = dataset.truth.get(clip_name)
    if truth and truth.frames != frames:
        raise InputError(
            f"test clip {clip_name} has {frames} frames, but its labels are for {truth.frames}"
        )


def evaluate(
    dataset: Dataset, predictions: Mapping[str, Prediction], protocol: Mapping[str, Any]
) -> dict[str, Any]:
    """Scores the clips that have both labels and a prediction.

    `protocol` says how the predictions were made, and overrides what the data set says. A frame
    metric is None if all frames are of one kind; the others are absent if they cannot be had.
    """
    cases = _cases(dataset, predictions)
    result = _metrics(_whole(cases))
    result["clip_auc"] = {
        name: _auc(case.truth.labels[keep], case.prediction.score[keep])
        for name, (case, keep) in zip(cases, _whole(cases), strict=True)
    }
    human = [
        (case, case.truth.keep)
        for case in cases.values()
        if case.truth.keep is not None and case.truth.keep.any()
    ]
    complete = human and all(case.truth.keep is not None for case in cases.values())
    result["hr"] = _metrics(human) if complete else None
    if tallies := [
        tally(case.truth.spans, case.prediction.alarms, clip.fps)
        for clip in dataset.test
        if (case := cases.get(clip.name))
        and case.truth.spans is not None
        and case.prediction.alarms
    ]:
        result["events"] = event_metrics(tallies)
    missing = [name for name in dataset.truth if name not in cases]
    stated = dataset.protocol | dict(protocol)
    result["protocol"] = stated | {
        "partial": stated["partial"] or bool(missing),
        **_rules(list(cases.values()), result),
        "evaluated_clips": list(cases),
        "missing_clips": missing,
    }
    return result


def curves(dataset: Dataset, predictions: Mapping[str, Prediction]) -> dict[str, Curve]:
    """Those of "roc", "regions" and "tracks" that can be had, thinned for drawing."""
    selection = _whole(_cases(dataset, predictions))
    labels = np.concatenate([case.truth.labels[keep] for case, keep in selection])
    scores = np.concatenate([case.prediction.score[keep] for case, keep in selection])
    found = {"roc": metrics.roc(labels, scores)} if _mixed(labels) else {}
    found |= zip(("regions", "tracks"), _detection_curves(selection), strict=False)
    return {name: curve.thinned() for name, curve in found.items()}


def _cases(dataset: Dataset, predictions: Mapping[str, Prediction]) -> dict[str, _Case]:
    sizes = {clip.name: clip.size for clip in dataset.test}
    cases = {}
    for name, truth in dataset.truth.items():
        if name not in predictions:
            continue
        prediction = predictions[name]
        check_length(dataset, name, len(prediction.score))
        if truth.masks and (count := len(truth.masks().window)) != truth.frames:
            raise InputError(f"test clip {name} has {truth.frames} frames, but {count} masks")
        if not np.isfinite(prediction.score).all():
            raise InputError(f"the scores of clip {name} hold NaN or infinity")
        cases[name] = _Case(truth, prediction, sizes.get(name), dataset.size)
    if not cases:
        raise InputError(f"none of the scored clips has labels in data set {dataset.name}")
    return cases


def _whole(cases: Mapping[str, _Case]) -> _Selection:
    return [(case, case.truth.counted) for case in cases.values()]


def _mixed(labels: Bool[np.ndarray, " frame"]) -> bool:
    return bool(labels.any() and not labels.all())


def _auc(labels: Bool[np.ndarray, " frame"], score: Float[np.ndarray, " frame"]) -> float | None:
    return metrics.auc(labels, score) if _mixed(labels) else None


def _metrics(selection: _Selection) -> dict[str, Any]:
    by_clip = [case.truth.labels[keep] for case, keep in selection]
    scores = [case.prediction.score[keep] for case, keep in selection]
    labels, score = np.concatenate(by_clip), np.concatenate(scores)
    raw = np.concatenate([case.prediction.raw[keep] for case, keep in selection])
    result: dict[str, Any] = dict.fromkeys(("auc", "auc_interval", "raw_auc", "macro_auc", "eer"))
    if _mixed(labels):
        drawn, _ = bootstrap.auc_and_eer(by_clip, scores, bootstrap.draw_clips(len(scores)))
        ends = bootstrap.interval(drawn, bootstrap.telling_clips(by_clip))
        result = {
            "auc": metrics.auc(labels, score),
            "auc_interval": ends and list(ends),
            "raw_auc": metrics.auc(labels, raw),
            "macro_auc": metrics.macro_auc(by_clip, scores),
            "eer": metrics.eer(labels, score),
        }
    result |= _pixel_metrics(selection)
    areas = [curve.area for curve in _detection_curves(selection)]
    result |= zip(("rbdc", "tbdc"), areas, strict=False)
    return result | {"frames": len(labels), "clips": len(selection)}


def _pixel_metrics(selection: _Selection) -> dict[str, float]:
    parts = [
        (case.masks.marked[keep], case.pixels.strict[keep], case.pixels.pixel[keep])
        for case, keep in selection
        if case.masks and case.pixels
    ]
    if not parts:
        return {}
    labels, strict, pixel = map(np.concatenate, zip(*parts, strict=True))
    if not _mixed(labels):
        return {}
    return {"strict_eer": metrics.eer(labels, strict), "pixel_eer": metrics.eer(labels, pixel)}


def _detection_curves(selection: _Selection) -> tuple[Curve, ...]:
    matches, frames = [], 0
    for case, keep in selection:
        if (boxes := case.boxes) is None or (truth := case.true_regions) is None:
            continue
        kept = keep[boxes.frame]
        columns = boxes.frame[kept], boxes.box[kept], boxes.score[kept]
        matches.append(metrics.match_regions(*columns, truth[keep[truth.frame]]))
        frames += int(keep.sum())
    if not any(len(match.regions) for match in matches):
        return ()
    return metrics.detection_curves(matches, frames)


def _rules(cases: Sequence[_Case], result: Mapping[str, Any]) -> dict[str, str]:
    """How each number was computed, and on how many clips."""
    total, single = len(cases), sum(not _mixed(case.truth.labels) for case in cases)
    rules = {
        "auc": "all frames of all clips joined; ties earn half",
        "auc_interval": f"95%, from {bootstrap.DRAWS:,} draws of whole clips with replacement",
        "macro_auc": "the mean over clips, each padded with a lowest normal and a highest "
        f"anomalous frame; {single} of {total} clips have one kind of frame, and so score 1",
        "eer": "interpolated on the ROC curve of auc",
    }
    if "pixel_eer" in result:
        used = [case for case in cases if case.pixels]
        heat = any(isinstance(case.located, Heat) for case in used)
        rules["pixel_eer"] = (
            f"unsmoothed {'block scores' if heat else 'boxes'} against the masks of {len(used)} "
            f"of {total} clips; an anomalous frame needs 40% of its mask flagged (strict_eer: one "
            "pixel of it); frames never flagged close the curve with a straight line"
        )
    if "rbdc" in result:
        used = [case for case in cases if case.boxes is not None and case.true_regions is not None]
        derived = sum(case.truth.derived for case in used)
        rules["regions"] = "official" if not derived else "derived"
        rules["rbdc"] = (
            f"as Georgescu et al., with equal scores as one threshold, on {len(used)} of {total} "
            f"clips; the regions of {derived} are derived, and not the benchmark's own"
        )
    return rules

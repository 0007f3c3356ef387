"""Raw scores as tail probabilities on normal footage, so that cues and scenes compare."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from vadjax.regions import Findings, Heat, Regions

ANY = "*"
# A scene or class with fewer held-out frames than this shares the pooled tail.
MIN_FRAMES = 200
# The table stops here and a fitted curve goes on, so that a few anomalies in the "normal"
# footage cannot pass for its tail.
_EXCEEDANCES = np.geomspace(1, 0.05, 24)
_CURVE_FROM = 0.25


class Tail(NamedTuple):
    """A table of normal scores, continued by a Pareto curve: a line in `_stretched` scores."""

    knots: Float[np.ndarray, " knot"]
    surprises: Float[np.ndarray, " knot"]
    centre: float
    spread: float
    slope: float


# By cue, then by scene, then by class; `ANY` pools them.
Tails = dict[str, dict[str, dict[str, Tail]]]


def fit_tail(scores: Float[np.ndarray, " frame"]) -> Tail:
    scores = scores.astype(np.float64)
    knots, first = np.unique(np.quantile(scores, 1 - _EXCEEDANCES), return_index=True)
    centre, start, end = np.quantile(scores, [0.5, 1 - _CURVE_FROM, 1 - _EXCEEDANCES[-1]])
    spread = (end - centre) or (scores.max() - centre) or abs(centre) or 1.0
    rise = np.diff(_stretched(np.array([start, end]), centre, spread))[0]
    decades = np.log10(_CURVE_FROM / _EXCEEDANCES[-1])
    slope = decades / max(rise, 0.2)
    return Tail(knots, -np.log10(_EXCEEDANCES[first]), float(centre), float(spread), float(slope))


def surprise(tail: Tail, scores: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """-log10 of the chance that a normal frame scores this high. It rises without bound."""
    end = _stretched(tail.knots[-1], tail.centre, tail.spread)
    beyond = np.maximum(_stretched(scores.astype(np.float64), tail.centre, tail.spread) - end, 0)
    return (np.interp(scores, tail.knots, tail.surprises) + tail.slope * beyond).astype(np.float32)


def fit_tails(held_out: Iterable[tuple[str, Regions]]) -> Tails:
    """Fits the tail of each frame's highest score, from (scene, regions) of normal stretches."""
    samples = defaultdict(list)
    for scene, regions in held_out:
        for cue, category, rows in _groups(regions):
            highest = _frame_maxima(regions.frame[rows], regions.score[rows])
            for key in ((cue, scene, category), (cue, ANY, category), (cue, ANY, ANY)):
                samples[key].append(highest)
    tails: Tails = {}
    for (cue, scene, category), parts in samples.items():
        scores = np.concatenate(parts)
        if len(scores) >= MIN_FRAMES or category == ANY:
            tails.setdefault(cue, {}).setdefault(scene, {})[category] = fit_tail(scores)
    return tails


def calibrated(tails: Tails, scene: str, findings: Findings) -> Findings:
    """Scores become surprises. A cue that held-out footage never showed is dropped."""
    regions, heat = findings
    scores = np.full(len(regions), np.nan, np.float32)
    for cue, category, rows in _groups(regions):
        if cue in tails:
            scores[rows] = _surprise_in(tails[cue], scene, category, regions.score[rows])
    regions, known = replace(regions, score=scores), ~np.isnan(scores)
    if len(heat) and "motion" in tails:
        heat = replace(heat, score=_surprise_in(tails["motion"], scene, "object", heat.score))
    else:
        heat = Heat.empty()
    return Findings(regions if known.all() else regions[known], heat)


def _surprise_in(
    tails: dict[str, dict[str, Tail]], scene: str, category: str, scores: np.ndarray
) -> np.ndarray:
    """One scene's footage is short and may be unusually calm, so all scenes have half the say."""
    pooled = tails[ANY].get(category) or tails[ANY][ANY]
    own = tails.get(scene, {}).get(category) or pooled
    return (surprise(own, scores) + surprise(pooled, scores)) / 2


def _stretched(scores: np.ndarray, centre: float, spread: float) -> np.ndarray:
    return np.arcsinh((scores - centre) / spread)


def _groups(regions: Regions) -> Iterator[tuple[str, str, Bool[np.ndarray, " row"]]]:
    for cue in np.unique(regions.cue):
        of_cue = regions.cue == cue
        for category in np.unique(regions.category[of_cue]):
            yield str(cue), str(category), of_cue & (regions.category == category)


def _frame_maxima(frame: np.ndarray, score: np.ndarray) -> np.ndarray:
    frames, index = np.unique(frame, return_inverse=True)
    highest = np.full(len(frames), -np.inf, np.float32)
    np.maximum.at(highest, index, score)
    return highest

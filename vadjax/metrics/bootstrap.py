"""How sure a figure is: the same figure on test sets drawn from the clips, with replacement.

Frames of one clip are alike, so whole clips are drawn. A draw only changes how often each clip
counts, so the scores are ranked once, and each draw's curve is a weighted running sum.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from vadjax.metrics.regions import Matches

DRAWS = 1000
_POINTS_AT_ONCE = 2**17  # Curves are made a few at a time, so that they stay in the CPU's cache.

# How often each clip counts in each draw. A figure that a draw does not have is NaN.
Counts = Float[np.ndarray, "draw clip"]
Drawn = Float[np.ndarray, " draw"]
_Curves = Float[np.ndarray, "draw point"]


def draw_clips(clips: int, draws: int = DRAWS) -> Float[np.ndarray, "draw clip"]:
    """The test set as it is, and then `draws` drawn ones: the same for all who ask, so paired."""
    drawn = np.random.default_rng(0).multinomial(clips, np.full(clips, 1 / clips), draws)
    return np.vstack([np.ones(clips), drawn])


def telling_clips(labels: Sequence[Bool[np.ndarray, " _frame"]]) -> int:
    """The clips with anomalous frames, or those with normal ones if they are fewer."""
    return int(min(sum(clip.any() for clip in labels), sum(not clip.all() for clip in labels)))


def interval(figure: Drawn, clips: int, least: float = 0.0) -> tuple[float, float] | None:
    """The 95% interval of a figure over `draw_clips`, with `clips` from `telling_clips`.

    The middle 95% of the draws is too narrow for few clips. It is widened about the figure as
    Student's interval is wider than the normal one: by 2% for 107 clips, and 44% for 6.
    """
    drawn = figure[1:][~np.isnan(figure[1:])]
    if clips < 2 or not len(drawn):
        return None
    widening = np.sqrt(clips / (clips - 1)) * stdtrit(clips - 1, 0.975) / ndtri(0.975)
    ends = figure[0] + widening * (np.quantile(drawn, (0.025, 0.975)) - figure[0])
    low, high = np.clip(ends, least, 1).tolist()
    return low, high


def mean(by_clip: Float[np.ndarray, " clip"], counts: Counts) -> Drawn:
    with np.errstate(invalid="ignore"):
        return counts @ by_clip / counts.sum(axis=1)


def auc_and_eer(
    labels: Sequence[Bool[np.ndarray, " _frame"]],
    scores: Sequence[Float[np.ndarray, " _frame"]],
    counts: Counts,
) -> tuple[Drawn, Drawn]:
    """What `auc` and `eer` give for the joined clips of each draw."""
    true = [score[marked] for marked, score in zip(labels, scores, strict=True)]
    false = [score[~marked] for marked, score in zip(labels, scores, strict=True)]
    curves = _curves(true, false, _sizes(true), _sizes(false), counts)
    auc, eer = np.hstack([(np.trapezoid(y, x), _reaching_one(x + y, x)) for x, y in curves])
    return auc, np.where(np.isnan(auc), np.nan, eer)


def rbdc_and_tbdc(
    clips: Sequence[Matches], frames: Sequence[int], counts: Counts
) -> tuple[Drawn, Drawn]:
    """The areas of `detection_curves` for each draw."""

    def areas(true: list[np.ndarray]) -> np.ndarray:
        found, false = [scores[scores > -np.inf] for scores in true], [c.false for c in clips]
        curves = _curves(found, false, _sizes(true), frames, counts)
        return np.concatenate([_area_up_to_one(x, y) for x, y in curves])

    return areas([clip.regions for clip in clips]), areas([clip.tracks for clip in clips])


def _sizes(by_clip: Sequence[np.ndarray]) -> list[int]:
    return [len(scores) for scores in by_clip]


def _curves(
    true: Sequence[np.ndarray],
    false: Sequence[np.ndarray],
    true_total: Sequence[int],
    false_total: Sequence[int],
    counts: Counts,
) -> Iterator[tuple[_Curves, _Curves]]:
    """The shares of each clip's total that its false and its true scores reach, from (0, 0)."""
    scores = np.concatenate([*true, *false])
    clip = np.repeat(np.tile(np.arange(len(true)), 2), _sizes([*true, *false]))
    is_true = np.arange(len(scores)) < sum(_sizes(true))
    thresholds, rank = np.unique(-scores, return_inverse=True)
    rises, runs = (np.bincount(rank[m], minlength=len(thresholds)) > 0 for m in (is_true, ~is_true))
    # Thresholds in a row that only rise, or only run, are one straight line in every draw.
    direction = rises + 2 * runs
    point = np.cumsum((np.diff(direction, prepend=0) != 0) | (rises & runs))[rank]
    shape = (point.max(initial=0) + 1, len(true))
    steps = [csr_array((np.ones(m.sum()), (point[m], clip[m])), shape) for m in (~is_true, is_true)]
    at_once = max(_POINTS_AT_ONCE // shape[0], 1)
    for some in np.split(counts, range(at_once, len(counts), at_once)):
        with np.errstate(invalid="ignore"):
            x, y = (
                np.cumsum((step @ some.T).T.copy(), axis=1) / (some @ total)[:, None]
                for step, total in zip(steps, (false_total, true_total), strict=True)
            )
        yield x, y


def _reaching_one(rising: _Curves, value: _Curves) -> Drawn:
    """`value` where `rising` passes 1, on the line between two points; or else its last."""
    draw, before = np.arange(len(value)), np.maximum((rising <= 1).sum(axis=1) - 1, 0)
    after = np.minimum(before + 1, value.shape[1] - 1)
    start, step = rising[draw, before], rising[draw, after] - rising[draw, before]
    share = (1 - start) / np.where(step > 0, step, 1)
    return value[draw, before] + share * (value[draw, after] - value[draw, before])


def _area_up_to_one(x: _Curves, y: _Curves) -> Drawn:
    """A curve that ends before x = 1 goes on level."""
    end, x_inside = _reaching_one(x, y), np.minimum(x, 1)
    return np.trapezoid(np.minimum(y, end[:, None]), x_inside) + (1 - x_inside[:, -1]) * end

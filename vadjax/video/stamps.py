"""What a run of timestamps says of a camera's rate, and whether to believe them one by one."""

import itertools

import numpy as np
from jaxtyping import Float

# A header that states more gives its clock's resolution, and stamps any closer are a burst.
USUAL_MAX_FPS = 240
# Steps that differ by less than this share, or by a millisecond's rounding, are even.
_EVEN_SHARE, _ROUNDING = 0.1, 0.0011
GAP_SECONDS = 0.55  # A shorter step is no gap.
_LONGEST_BURST_SECONDS = 2.6
_SUSTAINED_SECONDS = 1.5
# Change grows with time to the power of 0.5 to 1; with false stamps it does not grow at all.
_TRUE_POWER, _LEAST_EVIDENCE = 0.3, 5

Series = Float[np.ndarray, " _"]


def is_even(step: float, period: float) -> bool:
    return abs(step - period) <= max(_EVEN_SHARE * period, _ROUNDING)


def even_period(steps: Series) -> float | None:
    """The period of a few steps or more, if they are all alike."""
    period = float(steps.mean()) if len(steps) > 2 else 0.0
    alike = period * USUAL_MAX_FPS >= 1 and is_even(steps.min(), period)
    return period if alike and is_even(steps.max(), period) else None


def mean_period(steps: Series, least: int = 1) -> float | None:
    """The mean over whole bursts, less gaps: long steps that no burst beside them makes up for."""
    steps = steps[steps < _LONGEST_BURST_SECONDS]
    if not len(steps):
        return None
    long = np.flatnonzero(steps > steps.mean() / 3)
    if len(long) < 2 or long[-1] - long[0] < least:
        return None
    owed = np.r_[long[1:], len(steps)] - np.r_[-1, long[:-1]] - 1
    gaps = long[steps[long] > np.maximum((owed + 1.5) * steps.mean(), GAP_SECONDS)]
    if len(gaps):
        return mean_period(np.delete(steps, gaps), least)
    period = float(steps[long[0] : long[-1]].mean())
    return period if period * USUAL_MAX_FPS >= 1 else None


def sustained_period(steps: Series) -> float | None:
    """The shortest period that the camera keeps up for a while, or else the mean."""
    breaks = [n for n in range(1, len(steps)) if not is_even(steps[n], steps[n - 1])]
    runs = (steps[start:stop] for start, stop in itertools.pairwise([0, *breaks, len(steps)]))
    lasting = (even_period(run) for run in runs if run.sum() >= _SUSTAINED_SECONDS)
    if periods := list(filter(None, lasting)):
        return min(periods)
    mean = mean_period(steps)
    # A camera that loses a frame now and then has the rate of its usual step.
    if mean and is_even(steps.min(), usual := float(np.median(steps))) and mean < 1.5 * usual:
        return even_period(steps[steps < 1.5 * usual]) or mean
    return mean


def are_true(steps: Series, amounts: Series, period: float) -> bool:
    """Whether uneven steps are the camera's own: then more changes in the longer ones.

    `amounts` is how much changes in each step, or 0 where nothing moves. `period` is the
    usual step so far.
    """
    if steps.min() * USUAL_MAX_FPS < 1:
        return False
    longer = np.diff(np.log(steps)).clip(-1, 1)
    telling = (np.abs(longer) > 2 * _EVEN_SHARE) & (amounts[1:] > 0) & (amounts[:-1] > 0)
    if telling.sum() < _LEAST_EVIDENCE:
        # Long steps are lost frames, unless short ones make up for them.
        return bool(steps.min() > period / 2 or not telling.any())
    more = np.log(amounts[1:][telling] / amounts[:-1][telling])
    return bool(np.median(more / longer[telling]) > _TRUE_POWER)

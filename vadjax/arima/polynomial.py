"""Lag polynomials `1 - c[0] B - c[1] B^2 - ...` and their partial autocorrelations.

A polynomial has its roots outside the unit circle exactly when all its partials lie in (-1, 1).
Coefficients are lists of arrays, one for each lag, so that every sum over lags is unrolled into
elementwise arithmetic: it vectorises over the batch and involves no low-precision matmul.
"""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
from jax import Array

Lags = list[Array]


def total(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def dot(weights: Iterable[Array], values: Iterable[Array]) -> Any:
    """The sum of products, as far as the shorter argument goes."""
    return total([weight * value for weight, value in zip(weights, values, strict=False)] or [0])


def pushed(newest: Array, lags: Lags) -> Lags:
    return [newest, *lags[:-1]]


def predictors(partials: Lags) -> list[Lags]:
    """Levinson's recursion: the coefficients of the best predictor from 0, 1, 2, ... lags."""
    stages: list[Lags] = [[]]
    for partial in partials:
        last = stages[-1]
        stages.append([a - partial * b for a, b in zip(last, last[::-1], strict=True)] + [partial])
    return stages


def precisions(partials: Lags) -> Lags:
    """The noise variance over the error variance of each predictor but the last."""
    shares = [(1 - partial) * (1 + partial) for partial in reversed(partials)]
    return list(itertools.accumulate(shares, operator.mul))[::-1]


def partials_of(coefficients: Lags) -> Lags:
    """Levinson's recursion backwards, in a form that does not cancel near a unit root.

    A partial that lies outside (-1, 1) becomes the nearest float inside.
    """
    if not coefficients:
        return []
    *rest, last = coefficients
    edge = 1 - jnp.finfo(last.dtype).epsneg
    last = jnp.clip(last, -edge, edge)
    pairs = zip(rest, rest[::-1], strict=True)
    shorter = [((a + b) / (1 - last) + (a - b) / (1 + last)) / 2 for a, b in pairs]
    return [*partials_of(shorter), last]


def coloured(stages: list[Lags], shocks: Iterable[Array]) -> Lags:
    """The values, newest first, whose errors under the successive predictors are `shocks`."""
    values: Lags = []
    for stage, shock in zip(stages, shocks, strict=False):
        values = [dot(stage, values) + shock, *values]
    return values


def whitened(stages: list[Lags], values: Lags) -> Lags:
    """The inverse of `coloured`: each value's error under its predictor, oldest first."""
    ages = reversed(range(len(values)))
    return [values[k] - dot(stage, values[k + 1 :]) for k, stage in zip(ages, stages, strict=False)]

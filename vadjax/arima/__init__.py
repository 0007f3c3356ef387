"""Batched ARIMA in JAX: exact likelihood, fits and the search over orders."""

from vadjax.arima.estimate import Fit, fit, search

__all__ = ["Fit", "fit", "search"]

"""ARIMA for batches of series, in JAX: exact likelihood, fits, order search and forecasts."""

from vadjax.arima.candidates import CRITERIA, Fit
from vadjax.arima.estimate import fit, search
from vadjax.arima.predict import Forecast, difference, forecast, loglik, residuals

__all__ = [
    "CRITERIA",
    "Fit",
    "Forecast",
    "difference",
    "fit",
    "forecast",
    "loglik",
    "residuals",
    "search",
]

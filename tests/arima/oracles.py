"""Independent answers for the ARIMA tests, and series to ask about."""

import warnings

import numpy as np
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA


def simulate(seed, shape, ar=(0.6, -0.3), ma=(0.4,), d=0, mean=0.5):
    noise = np.random.default_rng(seed).normal(size=(*shape[:-1], 100 + shape[-1]))
    series = lfilter([1, *ma], [1, *(-a for a in ar)], noise)[..., 100:] + mean
    for _ in range(d):
        series = series.cumsum(-1)
    return series.astype(np.float32)


def statsmodels_at(series, ar, ma, mean, variance, d=0):
    """statsmodels' exact filter on the d-th difference, at the given parameters."""
    model = ARIMA(
        np.diff(np.float64(series), d), order=(len(ar), 0, len(ma)), enforce_invertibility=False
    )
    return model.filter(np.float64([mean, *ar, *ma, variance]), cov_type="none", tolerance=0)


def statsmodels_optimum(series, order):
    p, d, q = order
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ARIMA(np.diff(np.float64(series), d), order=(p, 0, q)).fit(cov_type="none")

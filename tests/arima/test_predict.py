import jax
import numpy as np
import pytest
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acovf

from tests.arima.oracles import simulate, statsmodels_at
from vadjax import arima

SERIES = np.stack([simulate(seed, (30,), d=seed % 3) for seed in range(9)])
LENGTHS = np.array([30, 30, 30, 21, 21, 21, 12, 12, 12])
STEPS = 4


@pytest.fixture(scope="module")
def fits():
    fits = jax.device_get(arima.search(SERIES, lengths=LENGTHS))
    assert set(fits.order[:, 1]) == {0, 1, 2}
    return fits


def test_residuals_are_the_innovations_of_statsmodels(fits):
    residuals = np.asarray(arima.residuals(SERIES, fits, lengths=LENGTHS))
    for i, length in enumerate(LENGTHS):
        model = fits.ar[i], fits.ma[i], fits.mean[i], fits.variance[i], fits.order[i, 1]
        expected = statsmodels_at(SERIES[i, fits.skipped[i] : length], *model).resid
        np.testing.assert_allclose(residuals[i], np.pad(expected, (2, 30 - length)), atol=2e-3)


def test_forecasts_are_those_of_a_dense_gaussian(fits):
    forecast = jax.device_get(arima.forecast(SERIES, fits, STEPS, lengths=LENGTHS))
    np.testing.assert_allclose(forecast.mean[:, 0], fits.forecast, rtol=1e-4, atol=1e-4)
    for i, length in enumerate(LENGTHS):
        series, d, n = np.float64(SERIES[i, :length]), fits.order[i, 1], length - 2
        ar, ma = np.r_[1, -np.float64(fits.ar[i])], np.r_[1, np.float64(fits.ma[i])]
        joint = toeplitz(arma_acovf(ar, ma, n + STEPS, fits.variance[i]))
        weights = np.linalg.solve(joint[:n, :n], joint[:n, n:]).T
        mean = fits.mean[i] + weights @ (np.diff(series, d)[-n:] - fits.mean[i])
        covariance = joint[n:, n:] - weights @ joint[:n, n:]
        for k in reversed(range(d)):
            mean, covariance = (
                np.diff(series, k)[-1] + mean.cumsum(),
                covariance.cumsum(0).cumsum(1),
            )
        np.testing.assert_allclose(forecast.mean[i], mean, rtol=1e-4, atol=2e-3)
        np.testing.assert_allclose(forecast.std[i], np.sqrt(covariance.diagonal()), rtol=2e-3)

import jax
import numpy as np
import pytest
from statsmodels.tsa.statespace.sarimax import SARIMAX

from tests.arima.oracles import simulate
from vadjax import arima

GAPS = [0, 2, 3, 11, 20, 21, 22, 23, 30, 32, 39]
SERIES = np.stack([simulate(d, (40,), d=d) for d in range(3)])
GAPPED = np.where(np.isin(np.arange(40), GAPS), np.nan, SERIES)


def statsmodels_at(series, d, ar, ma, mean, variance, skipped=0, steps=3):
    """The log-likelihood given the first d values, the errors, and the forecast with its spread."""
    series, present = np.float64(series), np.flatnonzero(~np.isnan(series))
    series[present[:skipped]] = np.nan
    trend = np.full(len(series) + steps, float(mean))
    for _ in range(d):
        trend = trend.cumsum()
    options = {"use_exact_diffuse": True, "enforce_invertibility": False, "tolerance": 0}
    model = SARIMAX(series - trend[:-steps], order=(len(ar), d, len(ma)), **options)
    result, counted = model.filter(np.float64([*ar, *ma, variance])), present[skipped + d :]
    ahead, errors = result.get_forecast(steps), np.zeros(len(series))
    errors[counted] = result.resid[counted]
    return (
        result.llf_obs[counted].sum(),
        errors,
        ahead.predicted_mean + trend[-steps:],
        ahead.se_mean,
    )


def model(d, ar=(0.5, -0.3), ma=(0.4, 0.2), skipped=0):
    blank = arima.Fit(*[None] * 12)
    order = np.array([2, d, 2])
    return blank._replace(order=order, ar=ar, ma=ma, mean=0.5, variance=1.3, skipped=skipped)


@pytest.mark.parametrize("ma", [(0.4, 0.2), (0.0, 0.0), (-2.0, 1.0)])
@pytest.mark.parametrize("d", [0, 2])
def test_gaps_are_skipped_as_by_statsmodels(d, ma):
    fit, masked = (
        model(d, ma=ma),
        np.ma.array(np.nan_to_num(GAPPED[d], nan=-999), mask=np.isnan(GAPPED[d])),
    )
    loglik, errors, mean, std = statsmodels_at(GAPPED[d], d, *fit[1:5])
    assert arima.loglik(masked, *fit[1:5], d=d) == pytest.approx(loglik, rel=1e-4)
    np.testing.assert_allclose(arima.residuals(masked, fit), errors, atol=5e-3)
    np.testing.assert_allclose(arima.forecast(masked, fit, 3), [mean, std], rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_a_search_with_gaps_reaches_the_optimum_of_statsmodels_and_spares_other_series():
    rows = [np.ma.array(row, mask=np.isnan(gaps)) for row, gaps in zip(SERIES, GAPPED, strict=True)]
    awkward = [np.full(40, np.nan), 7 + 0 * GAPPED[0], np.arange(40) + 0 * GAPPED[0]]
    fits = jax.device_get(arima.search([SERIES[0], *rows, *awkward], table=True))
    alone = arima.search(SERIES[0], table=True)
    assert (fits.aic[0], fits.forecast[0]) == (alone.aic, alone.forecast)
    assert fits.ok.tolist() == [True] * 4 + [False, True, True]
    np.testing.assert_allclose(fits.forecast[4:], [np.nan, 7, 40], rtol=1e-5)
    for index, series in enumerate(GAPPED, 1):
        fit = jax.tree.map(lambda x, index=index: x[index], fits._replace(table=None))
        loglik, _, mean, _ = statsmodels_at(series, fit.order[1], *fit[1:5], fit.skipped)
        assert (fit.loglik, fit.forecast) == pytest.approx((loglik, mean[0]), abs=0.02)
        np.testing.assert_allclose(arima.forecast(series, fit, 3).mean, mean, atol=0.02)
    # At d = 0 the search skips the first two values, which are those at 1 and 4.
    for p, q in [(1, 0), (0, 2), (2, 1)]:
        theirs = SARIMAX(np.float64(GAPPED[0, 5:]), order=(p, 0, q), trend="c")
        best = theirs.fit([0.3] + [0.0] * (p + q) + [1.0], disp=False, maxiter=500)
        assert fits.table.loglik[1, p, 0, q] > best.llf - 0.05


@pytest.mark.slow
def test_gradients_for_the_series_equal_differences_of_statsmodels():
    fit = model(1, ma=(0.0, 0.0))

    def ours(series, ma):
        series, own = jax.numpy.append(series, np.nan), fit._replace(ma=ma)
        loglik = arima.loglik(series, *own[1:5], d=1, lengths=40)
        errors, ahead = (
            arima.residuals(series, own, lengths=40),
            arima.forecast(series, own, 3, lengths=40),
        )
        return jax.numpy.stack([loglik, (errors**2).sum(), ahead.mean.sum()])

    def theirs(point):
        loglik, errors, mean, _ = statsmodels_at(point[:40], 1, fit.ar, point[40:], 0.5, 1.3)
        return np.array([loglik, (errors**2).sum(), mean.sum()])

    jacobian = jax.jit(jax.jacrev(ours, (0, 1)))
    for series in (SERIES[1], GAPPED[1]):
        found, point = jacobian(series, np.zeros(2, np.float32)), np.r_[np.float64(series), 0, 0]
        slopes = [(theirs(point + h) - theirs(point - h)) / 2e-4 for h in 1e-4 * np.eye(42)]
        np.testing.assert_allclose(np.hstack(found).T, slopes, rtol=2e-3, atol=2e-3)


@pytest.mark.slow
def test_vmap_finds_gaps_by_itself_and_jit_is_told_of_them():
    def fit(series, **options):
        return arima.fit(series, (1, 0, 0), **options).loglik

    series = np.stack([GAPPED[0], SERIES[0]])
    np.testing.assert_array_equal(jax.vmap(fit)(series), fit(series))
    np.testing.assert_allclose(jax.jit(lambda x: fit(x, gaps=True))(series), fit(series), atol=0.01)
    np.testing.assert_allclose(jax.vmap(arima.loglik)(series), arima.loglik(series), rtol=1e-5)

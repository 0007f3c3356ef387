import numpy as np
import pytest

from vadjax import arima
from vadjax.config import load_config
from vadjax.methods.differencing.predictor import (
    forecast,
    forecast_filters,
    searched_filters,
)


@pytest.mark.parametrize("d", [0, 1, 2])
@pytest.mark.parametrize(
    ("ar", "ma"), [((), ()), ((0.9,), ()), ((), (-0.99,)), ((0.5, -0.3), (0.4, 0.2))]
)
def test_filters_forecast_as_statsmodels_does(d, ar, ma):
    from statsmodels.tsa.arima.model import ARIMA

    values, mean = np.random.default_rng(d).normal(size=10).cumsum(), 0.3
    model = ARIMA(np.diff(values, d), order=(len(ar), 0, len(ma)), trend="c")
    step = model.filter([mean, *ar, *ma, 1.0]).forecast()[0]
    oracle = step + sum(np.diff(values, k)[-1] for k in range(d))
    filters = forecast_filters(np.array([d]), np.array([ar]), np.array([ma]), np.array([mean]), 10)
    assert forecast(filters, values[None])[0] == pytest.approx(oracle, abs=1e-6)


def test_searched_filters_give_the_searchs_own_forecast():
    config = load_config(None, {"arima.max_order": (1, 1, 0)})
    history = np.random.default_rng(0).normal(size=(30, 24)).cumsum(axis=1)
    lengths = np.resize([24, 12, 2], len(history))
    filters, ok = searched_filters(history, lengths, config)
    np.testing.assert_array_equal(ok, lengths > 2)
    series = np.array([np.roll(row, n) for row, n in zip(history, lengths, strict=True)], "float32")
    fits = arima.search(series[ok], (1, 1, 0), lengths=lengths[ok], criterion="aicc")
    assert set(np.asarray(fits.order)[:, 1]) == {0, 1}
    np.testing.assert_allclose(forecast(filters, history)[ok], fits.forecast, atol=1e-3)

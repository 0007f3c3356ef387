import jax
import numpy as np
import pytest

from tests.arima.oracles import simulate, statsmodels_at, statsmodels_optimum
from vadjax import arima
from vadjax.arima import lanes
from vadjax.arima.inputs import MAX_LENGTH
from vadjax.core.errors import InputError

ORDERS = list(np.ndindex(3, 3, 3))
SERIES = np.concatenate([simulate(d, (8, 40), d=d) for d in range(3)])


def assert_same(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


def assert_alike(first, second):
    """Another compiled program rounds differently, which may rarely lead to another peak."""
    assert np.mean(abs(first.aic - second.aic) < 0.02) > 0.9
    assert np.mean(abs(first.forecast - second.forecast) < 0.02) > 0.9


def rows(fit, index):
    return jax.tree.map(lambda x: np.asarray(x)[index], fit)


def assert_matches_statsmodels(series, fit, tolerance=0.01):
    p, d, q = fit.order
    expected = statsmodels_at(
        series[fit.skipped :], fit.ar[:p], fit.ma[:q], fit.mean, fit.variance, d
    )
    assert fit.loglik == pytest.approx(expected.llf, abs=tolerance)
    for name in arima.CRITERIA:
        assert getattr(fit, name) == pytest.approx(getattr(expected, name), abs=2 * tolerance)
    assert not fit.ar[p:].any() and not fit.ma[q:].any()
    return expected


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_a_fit_reports_the_exact_likelihood_of_a_stationary_invertible_model(order):
    fits = arima.fit(SERIES[:16], order)
    assert fits.ok.tolist() == [True] * 16
    for index in (0, 8):
        assert_matches_statsmodels(SERIES[index], rows(fits, index))
    for polynomial in (*-np.float64(fits.ar), *np.float64(fits.ma)):
        assert (abs(np.roots([1, *polynomial])) < 1).all()


@pytest.mark.parametrize("length", [10, 64, pytest.param(256, marks=pytest.mark.slow)])
def test_fits_reach_the_optimum_of_statsmodels(length):
    series, gaps = simulate(length, (5, length)), []
    for order in [(2, 0, 0), (0, 1, 2), (1, 0, 1), (2, 0, 2)]:
        theirs = [statsmodels_optimum(row, order).llf for row in series]
        gaps += list(theirs - np.asarray(arima.fit(series, order).loglik))
    assert np.mean(np.array(gaps) <= 0.05) >= 0.95


@pytest.mark.parametrize("criterion", arima.CRITERIA)
def test_search_is_the_best_fit_on_the_same_steps(criterion):
    fits = [jax.device_get(arima.fit(SERIES[:, 2 - d :], (p, d, q))) for p, d, q in ORDERS]
    scores = np.array([getattr(fit, criterion) for fit in fits])
    best = arima.search(SERIES, criterion=criterion)
    np.testing.assert_array_equal(getattr(best, criterion), scores.min(0))
    np.testing.assert_array_equal(best.order, np.array(ORDERS)[scores.argmin(0)])
    for index, winner in enumerate(scores.argmin(0)):
        assert rows(best, index).forecast == fits[winner].forecast[index]


def test_a_larger_order_never_fits_worse_than_one_nested_in_it():
    table = np.array([arima.fit(SERIES[:8], (p, 0, q)).loglik for p, q in np.ndindex(3, 3)])
    for axis in (0, 1):
        assert np.diff(table.reshape(3, 3, -1), axis=axis).min() > -1e-3


def test_the_grid_can_be_restricted():
    orders = np.asarray(arima.search(SERIES, (2, 1, 1), min_order=(1, 1, 0)).order)
    assert {tuple(order) for order in orders} <= {(p, 1, q) for p in (1, 2) for q in (0, 1)}
    assert_same(arima.search(SERIES, (1, 1, 2), min_order=(1, 1, 2)), arima.fit(SERIES, (1, 1, 2)))


def test_a_series_does_not_depend_on_its_padding_its_neighbours_or_the_batch_shape():
    lengths = np.random.default_rng(0).integers(6, 41, (50, 24))
    padded = np.where(np.arange(40) < lengths[..., None], SERIES, np.nan)
    fits = arima.search(padded, lengths=lengths)
    for index in [(0, 0), (17, 9), (49, 23)]:
        assert_same(rows(fits, index), arima.search(SERIES[index[1], : lengths[index]]))
    assert arima.search(np.zeros((0, 40))).ar.shape == (0, 2)


@pytest.mark.parametrize("bad", [-np.inf, np.inf])
@pytest.mark.parametrize("time", [0, 20, 39])
def test_a_bad_value_fails_its_own_series_alone(bad, time):
    series = SERIES.copy()
    series[0, time] = bad
    fits = arima.search(series)
    assert not rows(fits, 0).ok and rows(fits, 0).aic == np.inf
    assert_same(rows(fits, np.s_[1:]), arima.search(SERIES[1:]))


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
@pytest.mark.parametrize(
    ("shape", "d"),
    [
        (lambda t: 0 * t, 0),
        (lambda t: 7 + 0 * t, 0),
        (lambda t: 3 - 0.1 * t, 1),
        (lambda t: t * t / 3, 2),
    ],
)
def test_exact_shapes_are_continued(shape, d, scale):
    values = scale * shape(np.arange(21.0))
    fit = arima.search(values[:-1])
    assert fit.order.tolist() == [0, d, 0] and fit.ok and np.isfinite(fit.loglik)
    assert fit.forecast == pytest.approx(values[-1], rel=1e-5, abs=0)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_do_not_matter(scale):
    plain, scaled = (jax.device_get(arima.fit(SERIES[:8] * s, (1, 0, 1))) for s in (1, scale))
    np.testing.assert_allclose(scaled.forecast / scale, plain.forecast, atol=0.02)
    np.testing.assert_allclose(scaled.loglik + 40 * np.log(scale), plain.loglik, atol=0.01)


def test_series_too_short_to_fit_say_so_and_still_forecast():
    series, lengths = np.tile([5.0, 5.5, 4.5, 5.2, 4.9, 5.1], (6, 1)), np.arange(1, 7)
    for fits, shortest in [
        (arima.search(series, lengths=lengths), 5),
        (arima.fit(series, (1, 1, 0), lengths=lengths), 5),
        (arima.fit(series, (2, 0, 2), lengths=lengths), 7),
    ]:
        np.testing.assert_array_equal(fits.ok, lengths >= shortest)
        np.testing.assert_array_equal(np.isfinite(fits.aic), lengths >= shortest)
        assert fits.forecast.tolist()[0] == 5 and (abs(np.asarray(fits.forecast) - 5) < 2).all()


def test_vmap_equals_a_batch():
    series, lengths = SERIES.reshape(4, 6, 40), np.arange(30, 36)
    inner = jax.vmap(lambda row, length: arima.search(row, lengths=length))
    assert_same(jax.vmap(inner, (0, None))(series, lengths), arima.search(series, lengths=lengths))


@pytest.fixture
def compilations():
    events = []

    def listen(name, *_, **__):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield lambda: sum("backend_compile" in name for name in events)
    jax.monitoring.unregister_event_duration_listener(listen)


def test_new_orders_lengths_and_batch_sizes_compile_nothing(compilations):
    arima.search(SERIES)
    before = compilations()
    arima.search(SERIES[:5, :17], (1, 2, 1), criterion="bic")
    arima.fit(SERIES[0, :33], (0, 1, 1))
    assert compilations() == before
    jax.jit(lambda x: x + 1)(0)
    assert compilations() == before + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_order": (2, 2)}, "three numbers"),
        ({"max_order": (13, 0, 0)}, "p must be .* 0 to 12"),
        ({"max_order": (1, 0.5, 0)}, "d must be a whole number"),
        ({"min_order": (3, 0, 0)}, "lies above"),
        ({"criterion": "hqic"}, "aic, aicc, bic"),
        ({"lengths": 41}, "0 to 40"),
        ({"lengths": 3.5}, "whole numbers"),
        ({"lengths": [4, 5]}, "does not suit"),
        ({"series": 3.0}, "time axis"),
        ({"series": []}, "length of a series"),
        ({"series": np.zeros(MAX_LENGTH + 1)}, "length of a series"),
        ({"series": [[1, 2], [3]]}, "ragged"),
        ({"series": ["a"]}, "real numbers"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        arima.search(**{"series": SERIES, **arguments})


@pytest.mark.slow
def test_a_callers_jit_equals_a_batch_whichever_fields_it_keeps():
    series = np.tile(SERIES, (15, 1))
    assert_alike(jax.jit(jax.vmap(arima.search))(series), arima.search(series))
    skipped = jax.jit(lambda n: arima.search(SERIES, lengths=n).skipped)(30)
    np.testing.assert_array_equal(skipped, arima.search(SERIES, lengths=30).skipped)


@pytest.mark.slow
def test_the_accelerators_form_agrees_and_compiles_for_two_sizes_only(monkeypatch, compilations):
    expected = arima.search(SERIES)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(lanes, "ACCELERATOR_LANES", (8, 64))
    jax.clear_caches()
    before, found = compilations(), arima.search(SERIES)
    for count in (1, 2, 5, 6, 13):
        arima.search(jax.device_put(SERIES[:count, : 9 + count]), (1, 2, 1))
    jax.clear_caches()
    assert compilations() == before + 2
    assert_alike(found, expected)


@pytest.mark.slow
def test_the_table_holds_every_candidate_and_warms_the_next_search():
    first = arima.search(SERIES, min_order=(0, 0, 1), table=True)
    for p, d, q in [(0, 0, 1), (2, 1, 1), (1, 2, 2)]:
        cell, alone = (
            rows(first.table, np.s_[:, p, d, q - 1]),
            arima.fit(SERIES[:, 2 - d :], (p, d, q)),
        )
        np.testing.assert_array_equal(cell.order, alone.order)
        np.testing.assert_allclose(cell.aic, alone.aic, atol=1e-3)
    np.testing.assert_array_equal(first.aic, first.table.aic.min((1, 2, 3)))
    again = arima.search(SERIES, min_order=(0, 0, 1), table=True, start=first)
    assert (again.table.loglik - first.table.loglik)[:16].min() > -0.02
    with pytest.raises(InputError, match="same orders"):
        arima.search(SERIES, start=first)


@pytest.mark.slow
def test_a_warm_fit_climbs_the_peak_that_it_is_given():
    series = simulate(5, (64, 40), ar=(), ma=())
    cold = arima.fit(series, (1, 0, 1))
    starts = [cold._replace(ar=[sign * 0.8], ma=[sign * -0.9]) for sign in (1, -1)]
    up, down = (arima.fit(series, (1, 0, 1), start=start) for start in starts)
    assert np.median(up.ar) > 0.3 and np.median(down.ar) < -0.3
    assert (arima.fit(series, (1, 0, 1), start=cold).loglik - cold.loglik).min() > -0.01
    smaller = arima.fit(series, (1, 0, 0), start=cold._replace(ar=[0.2, 0.5], ma=[0.3, 0.3]))
    assert_matches_statsmodels(series[0], rows(smaller, 0))


@pytest.mark.slow
def test_a_high_order_on_a_long_series_beats_the_true_parameters():
    # Its roots nearly cancel, so the pure AR fit is a stationary point that one start stays on.
    ar, ma = (0.5, -0.3, 0.0, 0.4), (0.6,)
    series = simulate(7, (20_000,), ar, ma, d=1, mean=0.1)
    fit = jax.device_get(arima.fit(series, (4, 1, 1)))
    assert fit.loglik > statsmodels_at(series, ar, ma, 0.1, 1, d=1).llf
    assert_matches_statsmodels(series, fit, tolerance=0.03)


@pytest.mark.slow
def test_float64_is_kept_where_jax_has_it():
    series = 1e9 + np.float64(SERIES[0])
    with jax.enable_x64():
        fit = jax.device_get(arima.search(series))
    assert fit.mean.dtype == np.float64
    assert_matches_statsmodels(series, fit, tolerance=1e-4)

import sys

import jax
import numpy as np
import pytest
from scipy.signal import lfilter

from tests.scale.processes import free_address, succeed
from vadjax import InputError, arima, cluster, parallel

FIELDS = ("order", "ok", "skipped", "aic", "forecast")
MAX_ORDER = (2, 1, 1)


def problem():
    """A ragged batch that no device count divides, with a broken, a gapped and a short series."""
    rng = np.random.default_rng(0)
    series = lfilter([1, 0.4], [1, -0.6], rng.normal(size=(3, 7, 50)))
    series[1] = series[1].cumsum(-1)
    lengths = rng.integers(30, 51, (3, 7))
    series[0, :2, 5], lengths[2, 6] = (np.inf, np.nan), 2
    return series, lengths


def search_and_save(path, address=None, index=None):
    if address:
        cluster.join(address, (int(index), 2))
        assert cluster.gathered(list(cluster.share("abcde"))) == [list("ab"), list("cde")]
        with pytest.raises(InputError, match="same series"):
            parallel.search(np.full(9, int(index)))
    assert jax.device_count() == 4
    series, lengths = problem()
    fit = parallel.search(series, MAX_ORDER, lengths=lengths, criterion="bic")
    np.savez(path, **{name: getattr(fit, name) for name in FIELDS})


@pytest.fixture(scope="module")
def on_one_device():
    series, lengths = problem()
    fit = arima.search(series, MAX_ORDER, lengths=lengths, criterion="bic")
    assert np.count_nonzero(~fit.ok) == 2 and len(np.unique(fit.order.reshape(-1, 3), axis=0)) > 3
    return fit


def assert_same(path, expected):
    with np.load(path) as found:
        for name in FIELDS:
            wanted = np.asarray(getattr(expected, name))
            np.testing.assert_allclose(found[name], wanted, rtol=1e-4, atol=5e-3, strict=True)


@pytest.mark.slow
def test_four_devices_give_what_one_gives(on_one_device, tmp_path):
    succeed(["tests.scale.test_search", tmp_path / "fit.npz"], devices=4)
    assert_same(tmp_path / "fit.npz", on_one_device)


@pytest.mark.slow
def test_each_of_two_hosts_gets_what_one_device_gives(on_one_device, tmp_path):
    address, paths = free_address(), [tmp_path / "0.npz", tmp_path / "1.npz"]
    succeed(*(["tests.scale.test_search", path, address, path.stem] for path in paths), devices=2)
    for path in paths:
        assert_same(path, on_one_device)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": 99}, "lengths must be from 0 to 20"),
        ({"max_order": (1, 1)}, "three numbers"),
        ({"criterion": "best"}, "criterion must be"),
    ],
)
def test_bad_arguments_are_refused_as_on_one_device(options, message):
    with pytest.raises(InputError, match=message):
        parallel.search(np.zeros((2, 20)), **options)


if __name__ == "__main__":
    search_and_save(*sys.argv[1:])

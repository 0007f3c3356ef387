"""The paths that an accelerator takes, forced on the CPU, and the verdicts of its benchmark."""

import jax
import numpy as np
import pytest

from benchmarks.accelerator import Outcome, compared
from benchmarks.accelerator_trials import Trial, against_spread, relative, share_apart
from tests.contour.figures import configured, scored, walkers
from tests.contour.test_contract import compilations
from vadjax import arima
from vadjax.arima import lanes
from vadjax.methods import build_method
from vadjax.methods.differencing.predictor import searched_filters
from vadjax.models import cpu

TINY = {
    "train__max_steps": 1,
    "train__batch_size": 2,
    "contour__tae_widths": (2,),
    "contour__vae_channels": (2,),
    "contour__vae_latent": 2,
    "contour__clusters": 2,
    "contour__samples": 50,
}


@pytest.fixture
def as_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    cpu.jit.cache_clear()
    yield
    cpu.jit.cache_clear()


# The LAE is scored as the VAE is. The search's own test is in tests/arima.
@pytest.mark.slow
@pytest.mark.parametrize("name", ["tae", "rrnn", "crnn", "vae", "kinematics"])
def test_new_amounts_of_data_compile_nothing(as_on_an_accelerator, name):
    method = build_method(configured(method=name, **TINY))
    with compilations() as first:
        state = method.fit([walkers()], None)
        scored(method, state, walkers(count=2, length=9))
        scored(method, state, walkers(count=8, length=40))
    with compilations() as later:
        state = method.fit([walkers(count=5), walkers(count=3, length=61)], None)
        scored(method, state, walkers(count=11, length=9), 13)
        scored(method, state, walkers(count=9, length=50))
    assert not later and (first or name == "kinematics")


def test_likelihoods_compile_for_few_batch_sizes_and_padding_changes_nothing():
    series = np.random.default_rng(0).normal(size=(32, 20))
    whole = np.asarray(arima.loglik(series, [0.5]))
    with compilations() as seen:
        for count in (17, 23, 31):
            np.testing.assert_array_equal(arima.loglik(series[:count], [0.5]), whole[:count])
    assert not seen


def test_the_detector_searches_on_the_cpu_beside_an_accelerator(as_on_an_accelerator, monkeypatch):
    def search(*_, **__):
        raise LookupError(lanes._plain_lanes())

    monkeypatch.setattr(arima, "search", search)
    assert lanes._plain_lanes() == lanes.ACCELERATOR_LANES
    with pytest.raises(LookupError) as caught:
        searched_filters(np.ones((1, 24)), np.array([24]), configured())
    assert caught.value.args == (lanes.PLAIN_CPU_LANES,)


@pytest.mark.parametrize("error", [relative, against_spread, share_apart])
def test_the_benchmark_passes_rounding_and_nothing_else(error):
    answer, trial = np.random.default_rng(0).normal(0, 10, 1000), Trial("", None, error)
    answers = answer.astype("f4"), answer.astype("f2"), np.r_[np.nan, answer[1:]], None
    verdicts = [compared("", Outcome(trial, answer), Outcome(trial, one))[-1] for one in answers]
    assert verdicts == ["ok", "MISMATCH", "MISMATCH", "FAILED"]

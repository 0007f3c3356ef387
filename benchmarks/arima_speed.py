"""Series a second on the 27-order grid: vadjax.arima beside statsforecast and statsmodels.

VADJAX_DATA=... python benchmarks/arima_speed.py

The libraries fit one series at a time on one core, so the fair figure is the rate for each
core-second. It is also the one that other work on the machine disturbs least.
"""

import contextlib
import functools
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from arima_series import SOURCES
from statsforecast.arima import arima as statsforecast_fit
from statsforecast.models import AutoARIMA
from statsmodels.tsa.arima.model import ARIMA

from vadjax import arima

BATCH, LIBRARY_SERIES, MANY = 2048, 3, 100_000


def seconds(function: Callable[[], Any], repeats: int = 1) -> np.ndarray:
    """The least wall time and the least processor time of a call."""
    times = []
    for _ in range(repeats):
        before = time.perf_counter(), time.process_time()
        jax.block_until_ready(function())
        times.append(np.subtract((time.perf_counter(), time.process_time()), before))
    return np.min(times, axis=0)


def over_grid(fit: Callable[[np.ndarray, tuple], Any], series: np.ndarray) -> None:
    for row in np.float64(series):
        for p, d, q in np.ndindex(3, 3, 3):
            with contextlib.suppress(ValueError, np.linalg.LinAlgError):
                fit(np.diff(row[2 - d :], d), (p, 0, q))


def stepwise(series: np.ndarray) -> None:
    for row in np.float64(series):
        AutoARIMA(max_p=2, max_d=2, max_q=2, seasonal=False, ic="aic").fit(row)


LIBRARIES = {
    "statsforecast, grid": functools.partial(
        over_grid, lambda x, order: statsforecast_fit(x, order, method="ML")
    ),
    "statsforecast, stepwise": stepwise,
    "statsmodels, grid": functools.partial(
        over_grid, lambda x, order: ARIMA(x, order=order).fit(cov_type="none")
    ),
}


def compare(series: np.ndarray) -> dict[str, np.ndarray]:
    """Series a second, and a core-second. Each function runs once before it is timed."""
    earlier = arima.search(np.roll(series, 1, -1), table=True)
    ours = {
        "search": arima.search,
        "vmap(search)": jax.vmap(arima.search),
        "jit(vmap(search))": jitted,
        "search, warm start": functools.partial(arima.search, start=earlier, table=True),
    }
    rates = {
        name: len(series) / seconds(functools.partial(run, series), 3) for name, run in ours.items()
    }
    for name, run in LIBRARIES.items():
        run(series[:1])
        rates[name] = LIBRARY_SERIES / seconds(functools.partial(run, series[:LIBRARY_SERIES]))
    return rates


jitted = jax.jit(jax.vmap(arima.search))


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Call | Seconds | Core-seconds |\n|---|---|---|")
    one = SOURCES["simulated"](1, 64, seed=3)
    many = np.resize(SOURCES["blocks"](BATCH, 10, seed=3), (MANY, 10))
    for name, call, repeats in [
        ("first search, (2, 2, 2)", lambda: arima.search(one), 1),
        ("1 series of 64", lambda: arima.search(one), 5),
        (f"{MANY} series of 10", lambda: arima.search(many), 1),
        ("first search, (5, 2, 5)", lambda: arima.search(one, (5, 2, 5)), 1),
        ("1 series of 64, (5, 2, 5)", lambda: arima.search(one, (5, 2, 5)), 3),
    ]:
        print("| {} | {:.3f} | {:.3f} |".format(name, *seconds(call, repeats)), flush=True)
    print(
        "\n| Series | Length | Call | A second | Ratio | A core-second | Ratio |\n"
        + "|---" * 7
        + "|"
    )
    for length in (10, 64):
        for source, draw in SOURCES.items():
            rates = compare(draw(BATCH, length, seed=3))
            for name, rate in rates.items():
                ratio = rate / rates["statsforecast, grid"]
                cells = " | ".join(f"{a:,.1f} | {b:,.1f}" for a, b in zip(rate, ratio, strict=True))
                print(f"| {source} | {length} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

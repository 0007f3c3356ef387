"""How often `vadjax.arima.search` comes within 0.05 of statsmodels' optimum, order by order.

VADJAX_DATA=... python benchmarks/arima_quality.py [--series 100]
"""

import argparse
import contextlib
import warnings

import jax
import numpy as np
from arima_series import SOURCES
from statsmodels.tsa.arima.model import ARIMA

from vadjax import arima

MARGIN = 0.05
GRID = (3, 3, 3)
# statsmodels is slow, so only the hard orders, those with both p and q, get every series.
EASY_SERIES, SAME_PARAMETER_SERIES = 30, 10


def model_of(series: np.ndarray, row: int, p: int, d: int, q: int) -> ARIMA:
    return ARIMA(np.diff(np.float64(series[row, 2 - d :]), d), order=(p, 0, q))


def optima(series: np.ndarray) -> np.ndarray:
    """statsmodels' best likelihood for each series and order; NaN where there is none."""
    logliks = np.full((len(series), *GRID), np.nan)
    for row, p, d, q in np.ndindex(logliks.shape):
        if p * q or (p + q and row < EASY_SERIES):
            with contextlib.suppress(np.linalg.LinAlgError):
                logliks[row, p, d, q] = model_of(series, row, p, d, q).fit(cov_type="none").llf
    return logliks


def disagreements(series: np.ndarray, table: arima.Fit) -> list[float]:
    """How far statsmodels' likelihood at our parameters lies from ours."""
    gaps = []
    for index in np.ndindex(min(len(series), SAME_PARAMETER_SERIES), *GRID):
        ar, ma = table.ar[index][: index[1]], table.ma[index][: index[3]]
        ours = np.float64([table.mean[index], *ar, *ma, table.variance[index]])
        gaps.append(abs(model_of(series, *index).loglike(ours) - table.loglik[index]))
    return gaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100, help="for each source and length")
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    orders = " | ".join(f"{p},{q}" for p, q in list(np.ndindex(3, 3))[1:])
    print(f"| Series | Length | Fits | All | {orders} | Ahead | Gap |\n{'|---' * 14}|")
    for name, source in SOURCES.items():
        for length in (10, 64, 256):
            series = source(flags.series, length, flags.seed)
            table = jax.device_get(arima.search(series, table=True).table)
            optimum = optima(series)
            known, near = np.isfinite(optimum), table.loglik >= optimum - MARGIN
            shares = [near.mean(where=known), *near.mean((0, 2), where=known).ravel()[1:]]
            shares.append((table.loglik > optimum + MARGIN).mean(where=known))
            cells = " | ".join(f"{100 * share:.1f}" for share in shares)
            gap = np.percentile(disagreements(series, table), 99)
            print(f"| {name} | {length} | {known.sum()} | {cells} | {gap:.4f} |", flush=True)


if __name__ == "__main__":
    main()

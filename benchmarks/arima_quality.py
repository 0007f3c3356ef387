"""How often `vadjax.arima.search` comes within 0.05 of statsmodels' optimum, order by order.

VADJAX_DATA=... python benchmarks/arima_quality.py [--series 30]
"""

import argparse
import warnings

import jax
import numpy as np
from arima_series import SOURCES
from statsmodels.tsa.arima.model import ARIMA

from vadjax import arima

MARGIN = 0.05
GRID = (3, 3, 3)


def statsmodels_logliks(series: np.ndarray, table: arima.Fit) -> np.ndarray:
    """For each series and order, its own optimum and its likelihood at our parameters."""
    logliks = np.full((2, len(series), *GRID), np.nan)
    for index in np.ndindex(len(series), *GRID):
        row, p, d, q = index
        model = ARIMA(np.diff(np.float64(series[row, 2 - d :]), d), order=(p, 0, q))
        ours = np.r_[
            table.mean[index], table.ar[index][:p], table.ma[index][:q], table.variance[index]
        ]
        try:
            logliks[1][index] = model.loglike(np.float64(ours))
            logliks[0][index] = model.fit(cov_type="none").llf
        except np.linalg.LinAlgError:
            continue
    return logliks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=30, help="for each source and length")
    parser.add_argument("--seed", type=int, default=2)
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    orders = " | ".join(f"{p},{q}" for p, q in np.ndindex(3, 3))
    print(f"| Series | Length | Fits | All | {orders} | Ahead | Same parameters |\n{'|---' * 15}|")
    for name, source in SOURCES.items():
        for length in (10, 64, 256):
            series = source(flags.series, length, flags.seed)
            table = jax.device_get(arima.search(series, table=True).table)
            optimum, at_ours = statsmodels_logliks(series, table)
            known = np.isfinite(optimum)
            near = table.loglik >= optimum - MARGIN
            shares = [near.mean(where=known), *near.mean((0, 2), where=known).ravel()]
            shares.append((table.loglik > optimum + MARGIN).mean(where=known))
            shares.append((abs(table.loglik - at_ours) < MARGIN).mean(where=known))
            cells = " | ".join(f"{100 * share:.1f}" for share in shares)
            print(f"| {name} | {length} | {known.sum()} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

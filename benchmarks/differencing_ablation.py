"""What each part of the differencing detector buys, on still and on moving cameras.

Run as `python -m benchmarks.differencing_ablation [GROUP ...]`; it needs `$VADJAX_DATA`.
"""

import sys
from typing import Any

from benchmarks.differencing_footage import configured, dataset, percent
from vadjax.evaluation.benchmarking import fit_and_evaluate

PED2, PED1, UMN = ("ped2", ""), ("ped1", ""), ("umn", "")
SHAKEN, HOVERING = ("ped2", "shaken"), ("ped2", "hovering")
FORECAST_ALONE = {"arima.trust": 1.0}
PREDICTORS = {
    "defaults": {},
    "no predictor": {"arima.trust": 0.0},
    "forecast alone": FORECAST_ALONE,
    "forecast alone, d = 0": FORECAST_ALONE | {"arima.max_order": (2, 0, 2)},
}

# Each group's footage, and its variants by name.
GROUPS: dict[str, tuple[tuple[tuple[str, str], ...], dict[str, dict[str, Any]]]] = {
    "predictor": ((PED2, SHAKEN, HOVERING), PREDICTORS),
    "scenes": ((PED1, UMN), PREDICTORS),
    "surge": ((PED2, UMN), {"no surge": {"arima.surge": 1.0}}),
    "compensation": ((SHAKEN,), {"no compensation": {"motion.compensate": False}}),
    "interval": ((PED2,), {"a search at every frame": {"arima.interval": 1}}),
    "foreground": (
        (PED2,),
        {
            "KNN matting": {"motion.foreground": "matting"},
            "background model": {"motion.foreground": "background"},
        },
    ),
    "feature": ((PED2,), {"magnitude": {"motion.feature": "vadjax.motion.features:magnitude"}}),
}


def main(groups: list[str]) -> None:
    for group in groups:
        footage, variants = GROUPS[group]
        print(f"\n| {group}: AUC / EER | {' | '.join(' '.join(one) for one in footage)} |")
        for variant, overrides in variants.items():
            results = (
                fit_and_evaluate(configured(name, **overrides), dataset(name, camera))
                for name, camera in footage
            )
            cells = (percent(metrics, "auc", "eer") for metrics in results)
            print(f"| {variant} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(GROUPS))

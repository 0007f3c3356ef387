"""What each part of the differencing detector buys, on still and on moving cameras.

Run as `python -m benchmarks.differencing_ablation [GROUP ...]`; it needs `$VADJAX_DATA`.
"""

import sys
from typing import Any

from benchmarks.differencing_footage import configured, dataset, percent
from vadjax.pipeline.training import fit_and_evaluate

PED2, PED1, UMN = ("ped2", ""), ("ped1", ""), ("umn", "")
MOVING = (("ped2", "shaken"), ("ped2", "hovering"))
FORECAST_ALONE = {"arima.trust": 1.0}

# Each group's footage, and its variants by name.
GROUPS: dict[str, tuple[tuple[tuple[str, str], ...], dict[str, dict[str, Any]]]] = {
    "predictor": (
        (PED2, PED1, UMN, *MOVING),
        {
            "defaults": {},
            "forecast alone": FORECAST_ALONE,
            "forecast alone, d = 0": FORECAST_ALONE | {"arima.max_order": (2, 0, 2)},
            "no predictor": {"arima.trust": 0.0},
            "no predictor, no surge": {"arima.trust": 0.0, "arima.surge": 1.0},
        },
    ),
    "compensation": (MOVING, {"on": {}, "off": {"motion.compensate": False}}),
    "interval": ((PED2,), {"every frame": {"arima.interval": 1}}),
    "sensor": (
        (PED2,),
        {
            "background model": {"motion.foreground": "background"},
            "KNN matting": {"motion.foreground": "matting"},
            "mean flow magnitude": {"motion.feature": "vadjax.motion.features:magnitude"},
        },
    ),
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

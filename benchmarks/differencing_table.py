"""The paper's Table III on Ped2: frame AUC / EER by threshold, F and N.

Run as `python -m benchmarks.differencing_table`; it needs `$VADJAX_DATA`. As in the paper, the
detector learns from F normal frames alone, and expects of each block what its forecast says.
"""

import numpy as np

from benchmarks.differencing_footage import configured, dataset
from vadjax import metrics
from vadjax.methods import build_method
from vadjax.regions import Findings
from vadjax.scoring.loop import MethodRun, highest
from vadjax.sensors.measuring import measure

PAPER = {"arima.trust": 1.0, "arima.surge": 1.0}
COLUMNS = {
    # In residual scales, spaced as the paper's thresholds are.
    "arima.threshold": (0.1, 0.5, 1.0, 10.0, 100.0),
    "arima.frames": (3, 5, 10, 15, 20),
    "motion.block": (5, 10, 20),
}


def cell(field: str, value: float) -> str:
    config, data = configured("ped2", **PAPER, **{field: value}), dataset("ped2")
    method, scores = build_method(config), []
    normal = measure(data.train[0], config, method.needs)
    state = method.fit([normal.between(0, config.arima.frames)], None)
    for clip in data.test:
        footage, run = measure(clip, config, method.needs), MethodRun(method, state, clip)
        regions = Findings.join([run.push(footage), run.flush()]).regions
        raw = highest(regions, 0, len(footage))
        scores.append(metrics.smooth(raw, config.score.smoothing * clip.fps))
    labels = np.concatenate([data.truth[clip.name].labels for clip in data.test])
    pairs = labels, np.concatenate(scores)
    return f"{100 * metrics.auc(*pairs):.1f} / {100 * metrics.eer(*pairs):.1f}"


if __name__ == "__main__":
    for field, values in COLUMNS.items():
        for value in values:
            print(f"| {field} | {value} | {cell(field, value)} |", flush=True)

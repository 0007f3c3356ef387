"""The differencing paper's own recipe: its results, and its Table III on Ped2.

    python -m benchmarks.differencing_paper [ped2 ped1 umn threshold frames block departures]

It needs `$VADJAX_DATA`. Only the start of each scene's first training clip is measured: the recipe
learns from F frames, so the rest would change the alarm threshold and none of these figures.
`departures` takes one of vadjax's settings at a time. Matting takes minutes for each data set and
block size, and is cached.
"""

import argparse
import time
from dataclasses import replace
from typing import Any

from benchmarks.differencing_footage import configured, dataset, percent
from vadjax.core.clip import by_scene
from vadjax.evaluation.benchmarking import fit_and_evaluate

TRAINING_FRAMES = 60
# Shorter histories cannot fit the recipe's largest orders.
ORDERS = {3: (0, 0, 0), 5: (1, 1, 1), 15: (4, 3, 4), 20: (4, 3, 4)}
VARIANTS: dict[str, list[dict[str, Any]]] = {
    "threshold": [{"arima.threshold": value} for value in (0.001, 0.005, 0.1, 1.0)],
    "frames": [
        {"arima.frames": count, "arima.history": count, "arima.max_order": order}
        for count, order in ORDERS.items()
    ],
    "block": [{"motion.block": side} for side in (5, 20)],
    "departures": [
        {"arima.trust": 0.0},
        {"arima.sides": "above"},
        {"arima.support": "lasting"},
        {"score.smoothing": 0.3},
    ],
}
DATA = ("ped2", "ped1", "umn")


def row(name: str, overrides: dict[str, Any]) -> str:
    start, data = time.process_time(), dataset(name)
    firsts = [clips[0] for clips in by_scene(data.train).values()]
    train = [replace(clip, stop=clip.start + TRAINING_FRAMES) for clip in firsts]
    metrics = fit_and_evaluate(configured(f"paper_{name}", **overrides), replace(data, train=train))
    changes = ", ".join(f"{key}={value}" for key, value in overrides.items())
    figures = percent(metrics, "auc", "eer", "pixel_eer")
    return f"| {name} | {changes} | {figures} | {time.process_time() - start:.0f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*DATA, *VARIANTS], default="ped2")
    parts = parser.parse_args().parts
    print("| Data | Changes | AUC / EER / pixel EER | Processor seconds |\n|---|---|---|---|")
    for part in [parts] if isinstance(parts, str) else parts:
        for overrides in VARIANTS.get(part, [{}]):
            print(row(part if part in DATA else "ped2", overrides), flush=True)

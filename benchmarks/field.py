"""The table of the field scenes in docs/results.md. It needs `$VADJAX_DATA/field`.

Run as `python -m benchmarks.field [SCENE ...] [SETTING=VALUE ...]`. `room` takes some minutes, and
is run only if it is named.
"""

import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from vadjax.config import load_config
from vadjax.datasets import load_dataset
from vadjax.evaluation.benchmarking import measure_model
from vadjax.runs.training import fit_dataset

LONG_SCENE = "room"
SUMMED = ("labelled", "found", "right_kind", "false_alarms", "false_seconds", "normal_seconds")


def row(name: str, events: Any, auc: float | None = None) -> str:
    counts = f"{events['found']} of {events['labelled']} | {events['right_kind']}"
    false = "{false_alarms} | {false_seconds:.0f} of {normal_seconds:.0f}".format(**events)
    return f"| {name} | {counts} | {false} | {'' if auc is None else f'{100 * auc:.1f}'} |"


def main() -> None:
    root = Path(os.environ["VADJAX_DATA"]) / "field"
    settings = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
    short = [path.name for path in sorted(root.iterdir()) if path.name != LONG_SCENE]
    total, kinds = Counter[str](), dict[str, Counter[str]]()
    print("| Scene | Found | Right kind | False alarms | Their seconds | AUC |")
    for name in [word for word in sys.argv[1:] if "=" not in word] or short:
        config = load_config(None, settings | {"data.root": root / name})
        model, dataset = fit_dataset(config, load_dataset(config))
        parts = {name: dataset.test}
        if name == LONG_SCENE:
            parts = {
                f"{name}, {label}": [
                    c for c in dataset.test if bool(dataset.truth[c.name].spans) == has
                ]
                for label, has in (("staged hour", True), ("plain hours", False))
            }
        for label, clips in parts.items():
            metrics = measure_model(model, replace(dataset, test=clips))
            print(row(label, metrics["events"], metrics["auc"]), flush=True)
        if name != LONG_SCENE:
            total.update({key: metrics["events"][key] for key in SUMMED})
            for kind, figures in metrics["events"]["kinds"].items():
                kinds.setdefault(kind, Counter()).update({key: figures[key] for key in SUMMED[:3]})
    print(row("All short scenes", total))
    print("; ".join(f"{kind} {own['found']} of {own['labelled']}" for kind, own in kinds.items()))


if __name__ == "__main__":
    main()

"""The contour paper's configs on Avenue's ready silhouettes, untuned, with what each costs.

    VADJAX_DATA=... python -m benchmarks.contours [MODEL ...] [--workdir=DIR] [--config.NAME=VALUE]

Each model is one run of a sweep; with --workdir the runs stay, for `vadjax compare`. The sideways
check needs no labels: it is the share of the test silhouettes that score higher when turned by a
quarter. So that tracing twice favours neither side, the upright ones are traced again too.
"""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from vadjax.cli import Parser
from vadjax.config import load_config
from vadjax.core.footage import Footage
from vadjax.datasets import load_dataset
from vadjax.evaluation.sweeps import sweep
from vadjax.methods.interface import Method, State
from vadjax.metrics import auc
from vadjax.regions import Findings
from vadjax.runs.folder import load_model
from vadjax.sensors.measuring import measure_all
from vadjax.tracks.tracing import Patch, trace


def turned(footage: Footage, quarters: int) -> Footage:
    tracks, patches = footage.tracks, []
    for outline in tracks.outline.astype(np.float32):
        points = np.rint(outline - outline.min(0)).astype(np.int32)
        mask = cv2.fillPoly(np.zeros(points.max(0)[::-1] + 1, np.uint8), [points], 1)
        patches.append(Patch(np.ascontiguousarray(np.rot90(mask, quarters))))
    outline, _ = trace(patches, np.zeros_like(tracks.box), Counter())
    return replace(footage, tracks=replace(tracks, outline=outline))


def scores(method: Method, state: State, footage: Footage) -> np.ndarray:
    carry, found = method.push(state, method.start(state, footage.clip), footage)
    return Findings.join([found, method.flush(state, carry)]).regions.score


def compare(method: Method, state: State, clips: Sequence[Footage]) -> tuple[float, float]:
    """The share that score higher when turned, and the AUC of turned against upright."""
    upright, sideways = (
        np.concatenate([scores(method, state, turned(clip, quarters)) for clip in clips])
        for quarters in (0, 1)
    )
    labels = np.repeat([False, True], len(upright))
    return float((sideways > upright).mean()), auc(labels, np.concatenate([upright, sideways]))


def report(name: str, settings: dict[str, str], folder: Path) -> None:
    tracks = Path(os.environ["VADJAX_DATA"]) / "avenue" / "silhouettes"
    config = load_config(f"{name}_avenue", {"data.tracks": tracks} | settings)
    dataset, start = load_dataset(config), time.process_time()
    run = sweep(config, dataset, folder)["runs"][0]
    seconds, metrics = time.process_time() - start, run["metrics"]
    model = load_model(folder / run["folder"])
    clips = list(measure_all(dataset.test, config, model.method.needs, "loading"))
    (scene,) = model.scenes.values()
    interval = " to ".join(f"{100 * end:.1f}" for end in metrics["auc_interval"] or ())
    print(
        f"{name}, {metrics['clips']} clips:",
        f"AUC {100 * metrics['auc']:.1f} ({interval or 'no interval'})",
        *(f"{key.upper()} {100 * metrics[key]:.1f}" for key in ("rbdc", "tbdc")),
        f"sideways {100 * compare(model.method, model.state, clips)[0]:.1f}",
        f"threshold {scene.threshold:.4g}",
        f"{seconds:.0f} s of processor time",
        sep="  ",
        flush=True,
    )


def main() -> None:
    parser = Parser("benchmarks.contours", __doc__)
    parser.add_argument("models", nargs="*", default=["tae", "rrnn", "crnn", "lae", "vae"])
    parser.add_argument("--workdir", type=Path)
    flags = parser.read(None)
    with tempfile.TemporaryDirectory() as scratch:
        for name in flags.models:
            report(name, flags.overrides, flags.workdir or Path(scratch))


if __name__ == "__main__":
    main()

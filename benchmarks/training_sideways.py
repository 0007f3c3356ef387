"""Whether trained contour models score held-back silhouettes higher when turned on their side.

    python benchmarks/training_sideways.py RUN_FOLDER ...

Every outline of the run's test clips is filled, turned by a quarter and traced again. So that
tracing twice favours neither side, the upright ones are filled and traced again too.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from vadjax.core.footage import Footage
from vadjax.datasets import load_dataset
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


def main() -> None:
    for folder in sys.argv[1:]:
        model = load_model(Path(folder))
        test = load_dataset(model.config).test
        clips = list(measure_all(test, model.config, model.method.needs, "loading"))
        share, area = compare(model.method, model.state, clips)
        print(f"{model.config.method}: {share:.1%} score higher when turned; AUC {100 * area:.1f}")


if __name__ == "__main__":
    main()

"""The offline HTML page over the clips' result folders."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader

from vadjax.metrics import Curve
from vadjax.report.overlay import POSTER, VIDEO
from vadjax.report.results import EVENTS, FACTS, SCORES
from vadjax.scoring.alarms import supported_rate
from vadjax.scoring.model import Model
from vadjax.storage import atomic

log = logging.getLogger(__name__)

# A longer clip's timeline shows the highest score of each step, so that no peak is lost.
_TIMELINE_POINTS = 1500


class Benchmark(NamedTuple):
    metrics: dict[str, Any]
    curves: dict[str, Curve]


def finished_clips(out: Path) -> list[Path]:
    return sorted(path.parent for path in out.glob(f"*/{FACTS}"))


def write_page(
    out: Path, folders: Iterable[Path], model: Model, benchmark: Benchmark | None = None
) -> Path:
    clips = [_clip(folder, out) for folder in folders]
    clips.sort(key=lambda clip: (not clip["events"], -clip["peak"] / (clip["threshold"] or 1)))
    data = {
        "method": model.config.method,
        "synthetic": model.config.data.name == "synthetic",
        "cues": sorted(model.tails),
        "perHour": model.config.alarm.per_hour,
        "supported": max(supported_rate(scene.peaks) for scene in model.scenes.values()),
        "oddMoments": model.odd_moments[:10],
        "clips": clips,
        "benchmark": benchmark and _benchmark(benchmark),
    }
    templates = Environment(loader=PackageLoader("vadjax.report"), autoescape=True)
    page = out / "report.html"
    with atomic(page) as partial:
        partial.write_text(templates.get_template("report.html").render(data=data), "utf-8")
    log.info("Report: %s", page.absolute().as_uri())
    return page


def _clip(folder: Path, out: Path) -> dict[str, Any]:
    facts = json.loads((folder / FACTS).read_bytes())
    time, score = np.loadtxt(folder / SCORES, delimiter=",", skiprows=1, usecols=(1, 2), ndmin=2).T
    starts = np.arange(0, len(score), -(-len(score) // _TIMELINE_POINTS))

    def link(name: str) -> str | None:
        path = folder / name
        return quote(bytes(path.relative_to(out))) if path.exists() else None

    return facts | {
        "step": int(starts[1]) if len(starts) > 1 else 1,
        "time": time[starts].round(2).tolist(),
        "score": [float(f"{value:.4g}") for value in np.maximum.reduceat(score, starts)],
        "peak": float(score.max()),
        "events": json.loads((folder / EVENTS).read_bytes()),
        "links": {name: link(name) for name in (VIDEO, POSTER, SCORES, EVENTS)},
    }


def _benchmark(benchmark: Benchmark) -> dict[str, Any]:
    curves = {name: np.round(curve[:2], 4).tolist() for name, curve in benchmark.curves.items()}
    return {"metrics": benchmark.metrics, "curves": curves, "published": []}

"""A trained model, or anyone's predictions, against a data set's labels."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from vadjax.clip import Clip
from vadjax.config import override
from vadjax.datasets import Dataset, load_dataset
from vadjax.errors import InputError
from vadjax.pipeline.evaluation import check_length, curves, evaluate
from vadjax.pipeline.measure import available_inputs, load_all
from vadjax.pipeline.predictions import Prediction, read_predictions, write_predictions
from vadjax.pipeline.selection import at_size, open_dataset
from vadjax.regions import Heat, Regions
from vadjax.report.options import ReportOptions
from vadjax.report.page import Benchmark, write_page
from vadjax.report.results import ClipResults
from vadjax.scoring.loop import FrameScores, Scored, score_footage
from vadjax.scoring.model import Model
from vadjax.storage import write_json

log = logging.getLogger(__name__)

METRICS = ("auc", "raw_auc", "macro_auc", "eer", "strict_eer", "pixel_eer", "rbdc", "tbdc")


def labelled_clips(dataset: Dataset) -> list[Clip]:
    return [clip for clip in dataset.test if clip.name in dataset.truth]


def measure_model(model: Model, dataset: Dataset) -> dict[str, Any]:
    """The metrics alone."""
    predictions = {clip.name: _prediction(parts) for clip, _, parts in _tested(model, dataset)}
    return evaluate(dataset, predictions, _protocol(model))


def evaluate_model(
    model: Model, dataset: Dataset, workdir: Path, options: ReportOptions
) -> dict[str, Any]:
    """Writes the predictions, `metrics.json` and the report."""
    predictions = {}
    for clip, damage, parts in _tested(model, dataset):
        with ClipResults(workdir / "results", model, clip, options) as results:
            results.truth = dataset.truth[clip.name].labels
            results.note(damage)
            predictions[clip.name] = _prediction(results.through(parts))
        write_predictions(workdir / "predictions", clip.name, predictions[clip.name])
    metrics = evaluate(dataset, predictions, _protocol(model))
    _publish(metrics, workdir)
    folders = [workdir / "results" / name for name in predictions]
    write_page(workdir, folders, model, Benchmark(metrics, curves(dataset, predictions)))
    return metrics


def evaluate_run(
    model: Model, overrides: Mapping[str, str], workdir: Path, options: ReportOptions
) -> dict[str, Any]:
    """`overrides` say where the data lies now. The training footage need not be there."""
    config = override(model.config, overrides)
    if bool(config.data.tracks) != bool(model.config.data.tracks):
        raise InputError("a run is tested on tracks from the same source as it learnt from")
    return evaluate_model(replace(model, config=config), open_dataset(config), workdir, options)


def evaluate_predictions(
    config: ConfigDict, source: Path, workdir: Path, smooth_scores: bool = False
) -> dict[str, Any]:
    dataset = load_dataset(config)
    found, protocol = read_predictions(source, dataset, config.score.smoothing, smooth_scores)
    log.info("Frame scores: %s; smoothing: %s", protocol["frame_scores"], protocol["smoothing"])
    metrics = evaluate(dataset, found, protocol)
    _publish(metrics, workdir)
    return metrics


def _tested(
    model: Model, dataset: Dataset
) -> Iterator[tuple[Clip, Sequence[str], Iterator[Scored]]]:
    """Each clip, its damage, and its results in its own pixels, whatever training's size was."""
    needs, sizes = model.method.needs, {name: scene.size for name, scene in model.scenes.items()}
    clips = [clip for clip in labelled_clips(dataset) if needs <= available_inputs(clip)]
    if not clips:
        raise InputError(f"{dataset.name} has no test clips with labels here; use vadjax detect")
    measured = [at_size(clip, sizes.get(clip.scene)) for clip in clips]
    for footage, clip in zip(
        load_all(measured, model.config, needs, "testing"), clips, strict=True
    ):
        check_length(dataset, clip.name, len(footage))
        in_source = partial(Scored.resized, old=footage.clip.size, new=clip.size)
        yield clip, footage.damage, map(in_source, score_footage(model, footage))


def _prediction(results: Iterable[Scored]) -> Prediction:
    frames, regions, heat = [], [], []
    for part in results:
        frames.append(part.frames)
        regions.append(part.regions.without_sketches())
        heat.append(part.heat)
    scores = FrameScores.join(frames)
    # The pixel criteria use block maps only where they tell the whole story.
    whole = Regions.join(regions)
    blocks = Heat.join(heat) if (whole.cue == "motion").all() else None
    return Prediction(scores.score, scores.raw, whole, blocks)


def _protocol(model: Model) -> dict[str, Any]:
    config, needs = model.config, model.method.needs
    extractor = "ready tracks" if config.data.tracks else config.extract.preset
    per_video = "outlines" in needs and config.contour.scale == "video"
    return {
        "method": config.method,
        "smoothing": f"Gaussian of {config.score.smoothing:g} s",
        "scaling": (
            "tail probabilities on held-out normal footage" if config.score.tails else "raw"
        )
        + ("; outlines scaled by each video's largest" if per_video else "; none by clip"),
        "extractor": extractor if needs - {"blocks"} else "none",
        "cues": sorted(model.tails),
        "training_clips": list(model.clips),
        "seed": config.seed,
    }


def _publish(metrics: dict[str, Any], workdir: Path) -> None:
    write_json(workdir / "metrics.json", metrics)
    protocol = metrics["protocol"]
    kinds = [kind for kind in ("synthetic", "partial") if protocol[kind]]
    title = protocol["dataset"] + (f" ({', '.join(kinds)} data)" if kinds else "")
    for name, part in ((title, metrics), ("human-related subset", metrics["hr"])):
        if part:
            figures = [
                f"{key} {100 * part[key]:.1f}" for key in METRICS if part.get(key) is not None
            ]
            log.info("%s, %d clips: %s", name, part["clips"], ", ".join(figures))
    log.info("Metrics: %s", workdir / "metrics.json")

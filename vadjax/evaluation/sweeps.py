"""One config over seeds, learning rates and cluster counts; or all the paper's configs."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, product
from pathlib import Path
from typing import Any, cast

import numpy as np
from ml_collections import ConfigDict

from vadjax import cluster
from vadjax.config import load_config, override
from vadjax.config.loading import anchored
from vadjax.config.methods import CONTOUR_MODELS
from vadjax.core.errors import InputError
from vadjax.core.storage import write_json
from vadjax.datasets import Dataset
from vadjax.evaluation.benchmarking import METRICS, fit_and_evaluate
from vadjax.methods import build_method
from vadjax.methods.contour.ensemble import members
from vadjax.methods.contour.method import ContourMethod
from vadjax.methods.interface import Method
from vadjax.models.trainer import Diverged
from vadjax.report import published
from vadjax.report.sweeps import Result
from vadjax.runs.record import check_record, record_of
from vadjax.runs.selection import open_dataset
from vadjax.video.fingerprint import fingerprint

log = logging.getLogger(__name__)

# The sweep's fields, and the setting that each one varies.
AXES = {"clusters": "contour.clusters", "learning_rates": "train.learning_rate", "seeds": "seed"}
MOST_RUNS = 256


def sweep(config: ConfigDict, dataset: Dataset, folder: Path) -> Result:
    """Runs every combination, and writes `<method>_<dataset>.json`; or reads it, if it is there."""
    config = anchored(config)
    if not dataset.labelled:
        raise InputError(f"a sweep needs test clips with labels, and {dataset.name} has none here")
    clips = [fingerprint(clip, clip.name) for clip in dataset.train + dataset.test]
    source = json.loads(json.dumps({"config": config.to_dict(), "clips": clips}))
    record = record_of(config, build_method(config))
    name = config.method.rpartition(":")[2]
    path = folder / f"{name}_{dataset.name.replace(' ', '_')}.json"
    cluster.require_same(json.dumps([source, record]).encode(), "settings, plug-ins and clips")
    stored = _stored(path, source, record) if path.exists() else None
    if all(cluster.gathered(bool(stored))) and stored:
        return stored
    planned = list(_plan(config))
    folder.mkdir(parents=True, exist_ok=True)
    runs = []
    for number, (settings, variant, method) in enumerate(planned, 1):
        log.info("%s on %s: run %d of %d", name, dataset.name, number, len(planned))
        try:
            runs.append(settings | {"metrics": fit_and_evaluate(variant, dataset, method)})
        except Diverged:
            log.warning("the loss is not finite, so run %d has no figures", number)
            runs.append(settings | {"metrics": None})
    runs = [run for part in cluster.gathered(runs) for run in part]
    if not any(run["metrics"] for run in runs):
        raise Diverged("the loss is not finite in any run; try lower learning rates")
    result = {"summary": summarise(runs), "runs": runs, "source": source, "record": record}
    write_json(path, result)  # On every host, since they need not share a disk.
    log.info("Results: %s", path)
    return result


def _stored(path: Path, source: Result, record: Result) -> Result:
    try:
        result = json.loads(path.read_bytes())
        same = result["source"] == source
    except (ValueError, KeyError, TypeError):
        same = False
    if not same:
        raise InputError(f"{path} is not from these settings and clips; choose another --workdir")
    check_record(result.get("record", {}), record, path)
    return result


def _plan(config: ConfigDict) -> Iterator[tuple[Result, ConfigDict, Method | None]]:
    """This host's runs: settings, config and method. Networks of one shape train together."""
    if config.sweep.clusters and config.method != "crnn":
        raise InputError(f"config.sweep.clusters is for crnn, not {config.method}")
    if config.sweep.at_once < 1:
        raise InputError("config.sweep.at_once must be at least 1")
    clusters, rates, seeds = (
        list(dict.fromkeys(override(config, {name: v})[name] for v in config.sweep[axis]))
        or [config[name]]
        for axis, name in AXES.items()
    )
    if len(clusters) * len(rates) * len(seeds) > MOST_RUNS:
        raise InputError(f"a sweep takes at most {MOST_RUNS} runs; split it")
    usual = build_method(override(config, {"train.learning_rate": 0}))
    if isinstance(usual, ContourMethod):  # No run is to be made twice, as 0 and by its number.
        rates = list(dict.fromkeys(rate or usual.recipe.learning_rate for rate in rates))
    own = cluster.share(list(product(clusters, rates, seeds)))
    for count, runs in groupby(own, lambda run: run[0]):
        base = override(config, {"contour.clusters": count})
        variants = [
            override(base, {"train.learning_rate": rate, "seed": seed}) for _, rate, seed in runs
        ]
        shown = {"clusters": count} if config.method == "crnn" else {}
        method = build_method(base)
        if not isinstance(method, ContourMethod):
            yield from (
                ({"learning_rate": v.train.learning_rate, "seed": v.seed}, v, None)
                for v in variants
            )
            continue
        by_recipe = {cast(ContourMethod, build_method(v)).recipe: v for v in variants}
        alone = list(by_recipe) == [method.recipe]
        methods = [method] if alone else members(method, list(by_recipe), config.sweep.at_once)
        for (recipe, variant), member in zip(by_recipe.items(), methods, strict=True):
            yield (
                shown | {"learning_rate": recipe.learning_rate, "seed": recipe.seed},
                variant,
                member,
            )


def summarise(runs: Sequence[Result]) -> list[Result]:
    """The mean and the sample standard deviation over the seeds of each setting."""
    groups: dict[tuple[Any, ...], list[Result]] = defaultdict(list)
    for run in runs:
        settings = tuple(item for item in run.items() if item[0] not in ("seed", "metrics"))
        groups[settings] += [run["metrics"]] if run["metrics"] else []
    return [
        {
            "settings": dict(settings),
            "seeds": len(results),
            "all": _spread(results),
            "hr": _spread([result["hr"] for result in results if result["hr"]]),
        }
        for settings, results in groups.items()
    ]


def _spread(results: Sequence[Result]) -> dict[str, dict[str, float | None]]:
    values = {name: [r[name] for r in results if r.get(name) is not None] for name in METRICS}
    return {
        name: {"mean": float(np.mean(v)), "std": float(np.std(v, ddof=1)) if len(v) > 1 else None}
        for name, v in values.items()
        if v
    }


def sweep_paper(overrides: Mapping[str, str], folder: Path) -> dict[tuple[str, str], Result]:
    """Every model's paper config on every data set at hand, unless `overrides` name one."""
    given = load_config(None, overrides)
    if "data.name" not in overrides and (given.data.root or given.data.tracks):
        raise InputError("say with --config.data.name which data set the root or tracks are of")
    if len(given.sweep.learning_rates) > 1 or len(given.sweep.clusters) > 1:
        raise InputError("the tables show one setting of each model; sweep only seeds with them")
    models = _chosen(overrides, "method", CONTOUR_MODELS)
    results, reasons = {}, []
    for name in _chosen(overrides, "data.name", published.CONTOUR_DATASETS):
        try:
            dataset = open_dataset(load_config(f"{models[0]}_{name}", overrides))
            if not (dataset.train and dataset.labelled):
                raise InputError(f"{name} lacks training videos or labelled test videos here")
        except InputError as error:
            reasons.append(str(error))
            continue
        for model in models:
            results[model, name] = sweep(load_config(f"{model}_{name}", overrides), dataset, folder)
    if not results:
        raise InputError(reasons[0])
    for reason in reasons:
        log.info("Left out: %s", reason)
    return results


def _chosen(overrides: Mapping[str, str], field: str, choices: Sequence[str]) -> Sequence[str]:
    if field in overrides and overrides[field] not in choices:
        raise InputError(f"in the paper's tables, config.{field} is one of {', '.join(choices)}")
    return [overrides[field]] if field in overrides else choices

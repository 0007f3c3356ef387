"""From a config to a trained run folder."""

import logging
import shlex
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from vadjax.config.loading import anchored
from vadjax.datasets import Dataset
from vadjax.errors import InputError
from vadjax.footage import Footage
from vadjax.methods.interface import Method, TooLittleData
from vadjax.pipeline import runs
from vadjax.pipeline.benchmarking import evaluate_model, labelled_clips, measure_model
from vadjax.pipeline.fitting import fit_model, footage_digest
from vadjax.pipeline.measure import load_all
from vadjax.pipeline.selection import Selection, open_dataset, select
from vadjax.report.options import ReportOptions
from vadjax.scoring.alarms import supported_rate
from vadjax.scoring.model import Model

log = logging.getLogger(__name__)


def train(
    config: ConfigDict, workdir: Path, options: ReportOptions | None = None
) -> dict[str, Any] | None:
    """Fits or resumes a run; where there are test labels, evaluates it and returns the metrics."""
    config = anchored(config)
    runs.check_config(workdir, config)
    selection = select(config, open_dataset(config))
    with runs.locked(workdir):
        runs.check_config(workdir, config)
        normal = normal_footage(config, selection)
        runs.claim(workdir, config, footage_digest(normal))
        if runs.is_trained(workdir):
            log.info("%s is trained already", workdir)
            model = runs.load_model(workdir)
        else:
            try:
                model = fit_model(config, selection.method, selection.inputs, normal, workdir)
            except Exception:
                runs.release_unused(workdir)
                raise
            runs.save_model(workdir, model)
        del normal
        summarise(model)
        if labelled_clips(selection.dataset):
            return evaluate_model(model, selection.dataset, workdir, options or ReportOptions())
    log.info("Next: vadjax detect --workdir=%s --out=OUT VIDEO", shlex.quote(str(workdir)))
    if unread := len(selection.dataset.unreadable):
        raise InputError(f"the run is trained, but without the {unread} that could not be read")
    return None


def fit_and_evaluate(
    config: ConfigDict, dataset: Dataset, method: Method | None = None
) -> dict[str, Any]:
    """The metrics that `train` gives, without a run folder."""
    return measure_model(*fit_dataset(config, dataset, method))


def fit_dataset(
    config: ConfigDict, dataset: Dataset, method: Method | None = None
) -> tuple[Model, Dataset]:
    """The model, and the part of the data set that its method can use."""
    selection = select(config, dataset, method)
    normal = normal_footage(config, selection)
    return fit_model(config, selection.method, selection.inputs, normal), selection.dataset


def normal_footage(config: ConfigDict, selection: Selection) -> list[Footage]:
    needs = selection.method.needs
    normal = list(load_all(selection.dataset.train, config, needs, "measuring"))
    if "blocks" not in needs and not any(part.tracks for part in normal):
        raise TooLittleData("nothing was tracked in the training footage, so nothing can be learnt")
    return normal


def summarise(model: Model) -> None:
    per_hour = model.config.alarm.per_hour
    for name, scene in model.scenes.items():
        supported = supported_rate(scene.peaks)
        caveat = (
            f"; an estimate, as that footage only supports {supported:.3g} an hour or more"
            if per_hour < supported
            else ""
        )
        log.info(
            "%s: threshold %.4g for at most %g false alarms an hour, from %.1f minutes held out%s",
            *(name, scene.threshold, per_hour, 60 * scene.peaks.hours, caveat),
        )
    if model.odd_moments:
        log.info("The training moments that look oddest:")
    for moment in model.odd_moments[:5]:
        log.info(
            "  %(clip)s, %(first_time).1f-%(last_time).1f s, score %(score).3g: "
            "%(description)s%(note)s",
            moment | {"note": " (set aside as not normal)" if moment["set_aside"] else ""},
        )

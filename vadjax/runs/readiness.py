"""Whether `extract` has done all that a training job would otherwise stop to do."""

from collections.abc import Mapping

from ml_collections import ConfigDict

from vadjax.config import load_config
from vadjax.core.errors import InputError, some
from vadjax.datasets import Dataset, load_dataset
from vadjax.report import published
from vadjax.runs.selection import select
from vadjax.sensors.measuring import is_measured


def require_extracted(config: ConfigDict, dataset: Dataset | None = None) -> None:
    selection = select(config, dataset or load_dataset(config))
    method, dataset = selection.method, selection.dataset
    tested = [clip for clip in selection.measured_test_clips(config) if clip.name in dataset.truth]
    splits = {"train": dataset.train, "test": tested}
    missing = [
        f"{split}/{clip.name}"
        for split, clips in splits.items()
        for clip in clips
        if not is_measured(clip, config, method.needs)
    ]
    if missing:
        raise InputError(
            f"{len(missing)} of {sum(map(len, splits.values()))} clips of {dataset.name} are not "
            f"extracted ({some(missing)}); run vadjax extract with the same settings"
        )


def require_tables_extracted(overrides: Mapping[str, str]) -> None:
    """For each data set of the paper's tables that is at hand. Its models share their tracks."""
    for name in published.CONTOUR_DATASETS:
        config = load_config(f"tae_{name}", overrides)
        if config.data.name != name:
            continue
        try:
            dataset = load_dataset(config)
        except InputError:
            continue
        if dataset.train and dataset.labelled:
            require_extracted(config, dataset)

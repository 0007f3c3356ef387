"""One reader for each layout of footage and labels."""

import importlib

from ml_collections import ConfigDict

from vadjax.config.data import CHOICES
from vadjax.datasets.dataset import Dataset, Truth
from vadjax.datasets.inputs import name_inputs, open_clip
from vadjax.errors import InputError

__all__ = ["Dataset", "Truth", "load_dataset", "name_inputs", "open_clip"]


def load_dataset(config: ConfigDict) -> Dataset:
    """Lists the clips and labels that `config.data` names, decoding one frame of each video."""
    name, names = config.data.name, CHOICES["data.name"]
    if name not in names:
        raise InputError(f"there is no data set {name!r}; choose from {', '.join(names)}")
    return importlib.import_module(f"{__name__}.{name}").load(config)

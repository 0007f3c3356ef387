"""One reader for each layout of footage and labels."""

import importlib

from ml_collections import ConfigDict

from vadjax.config.data import CHOICES, defaults
from vadjax.core.errors import InputError
from vadjax.datasets.dataset import Dataset, Truth
from vadjax.datasets.inputs import name_inputs, open_clip

__all__ = ["Dataset", "Truth", "load_dataset", "name_inputs", "open_clip"]

# Settings that only some readers heed. The others refuse them, and do not pass over them.
_SPECIAL = {
    "normal_frames": ("folder", "stanford_drone", "okutama"),
    "clips": ("stanford_drone", "okutama"),
    "split": ("ubnormal",),
    "subset": ("ucsd",),
    "labels": ("avenue",),
}


def load_dataset(config: ConfigDict) -> Dataset:
    """Lists the clips and labels that `config.data` names, decoding one frame of each video."""
    name, names = config.data.name, CHOICES["data.name"]
    if name not in names:
        raise InputError(f"there is no data set {name!r}; choose from {', '.join(names)}")
    for field, users in _SPECIAL.items():
        if name not in users and config.data[field] != defaults()["data"][field]:
            raise InputError(f"data.{field} does not apply to {name}, only to {', '.join(users)}")
    try:
        return importlib.import_module(f"{__name__}.{name}").load(config)
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be used: {error.strerror}") from None

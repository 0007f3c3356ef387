"""The detection methods. `config/methods.py` has their names."""

import pkgutil

from ml_collections import ConfigDict

from vadjax.config.methods import METHODS, choice
from vadjax.core.plugins import load_object
from vadjax.methods.interface import Cue, Method, TooLittleData

__all__ = ["Cue", "Method", "TooLittleData", "build_method"]


def build_method(config: ConfigDict) -> Method:
    """The method that the config names."""
    if choice(config.method).is_plugin:
        return load_object(config.method)(config)
    return pkgutil.resolve_name(METHODS[config.method][0])(config)

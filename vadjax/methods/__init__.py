"""The detection methods, by name."""

from importlib import import_module

from ml_collections import ConfigDict

from vadjax.config.loading import suggestion
from vadjax.errors import InputError
from vadjax.footage import ALL_INPUTS, Input
from vadjax.methods.interface import Method
from vadjax.plugins import load_object

CONTOUR_MODELS = ("vae", "lae", "tae", "rrnn", "crnn")
METHODS = ("fusion", "kinematics", "arima", *CONTOUR_MODELS)


def build_method(config: ConfigDict, inputs: frozenset[Input] = ALL_INPUTS) -> Method:
    """The method that the config names. `fusion` keeps the cues that `inputs` can feed."""
    name = config.method
    # Imported on demand, since each brings its own heavy libraries.
    if name == "fusion":
        return import_module("vadjax.methods.fusion").build(config, inputs)
    if name == "kinematics":
        return import_module("vadjax.methods.kinematics").build(config)
    if name == "arima":
        return import_module("vadjax.methods.differencing").build(config)
    if name in CONTOUR_MODELS:
        return import_module("vadjax.methods.contour").build(name, config)
    if ":" in name:
        return load_object(name)(config)
    raise InputError(
        f"config.method is one of {', '.join(METHODS)} or module:name, not {name!r}"
        + suggestion(name, METHODS)
    )

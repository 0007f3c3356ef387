"""The five models of "Video Anomaly Detection with Contours" (Siemon et al.), and a user's own."""

from collections.abc import Callable
from functools import partial

from ml_collections import ConfigDict

from vadjax.methods.contour.method import ContourMethod
from vadjax.methods.contour.tabular import RadiiModel
from vadjax.models.autoencoders import tabular_autoencoder
from vadjax.models.trainer import Recipe

__all__ = ["MODELS", "RadiiModel", "Recipe", "build"]

MODELS: dict[str, Callable[[ConfigDict], ContourMethod]] = {
    "tae": partial(RadiiModel, network=tabular_autoencoder),
}


def build(name: str, config: ConfigDict) -> ContourMethod:
    return MODELS[name](config)

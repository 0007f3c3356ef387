"""The five models of "Video Anomaly Detection with Contours" (Siemon et al.), and a user's own."""

from ml_collections import ConfigDict

from vadjax.methods.contour.classification import ClusterSequences
from vadjax.methods.contour.images import lae, vae
from vadjax.methods.contour.method import ContourMethod
from vadjax.methods.contour.regression import NextOutline
from vadjax.methods.contour.tabular import RadiiModel, tae
from vadjax.models.trainer import Recipe

__all__ = ["MODELS", "RadiiModel", "Recipe", "build"]

MODELS = {"vae": vae, "lae": lae, "tae": tae, "rrnn": NextOutline, "crnn": ClusterSequences}


def build(config: ConfigDict) -> ContourMethod:
    return MODELS[config.method](config)

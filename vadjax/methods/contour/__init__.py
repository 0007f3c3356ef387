"""The five models of "Video Anomaly Detection with Contours" (Siemon et al.), and a user's own."""

from collections.abc import Callable
from functools import partial

from ml_collections import ConfigDict

from vadjax.methods.contour.classification import ClusterSequences
from vadjax.methods.contour.images import LAE_RECIPE, VAE_RECIPE, TrackImages
from vadjax.methods.contour.method import ContourMethod
from vadjax.methods.contour.regression import NextOutline
from vadjax.methods.contour.tabular import RadiiModel
from vadjax.models.autoencoders import linear_autoencoder, reconstruction_error, tabular_autoencoder
from vadjax.models.steps import Task
from vadjax.models.trainer import Recipe
from vadjax.models.variational import VariationalAutoencoder, variational_loss

__all__ = ["MODELS", "RadiiModel", "Recipe", "build"]

MODELS: dict[str, Callable[[ConfigDict], ContourMethod]] = {
    "vae": partial(
        TrackImages, task=Task(VariationalAutoencoder, variational_loss), recipe=VAE_RECIPE
    ),
    "lae": partial(
        TrackImages, task=Task(linear_autoencoder, reconstruction_error), recipe=LAE_RECIPE
    ),
    "tae": partial(RadiiModel, network=tabular_autoencoder),
    "rrnn": NextOutline,
    "crnn": ClusterSequences,
}


def build(name: str, config: ConfigDict) -> ContourMethod:
    return MODELS[name](config)

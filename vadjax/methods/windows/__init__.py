"""Networks that judge a short window of each track."""

from vadjax.methods.windows.denoiser import denoising
from vadjax.methods.windows.inputs import BOX_CHANNELS
from vadjax.methods.windows.method import WindowModel
from vadjax.models.trainer import Recipe

__all__ = ["BOX_CHANNELS", "Recipe", "WindowModel", "denoising"]

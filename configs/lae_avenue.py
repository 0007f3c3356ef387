"""The contour paper's linear autoencoder on CUHK Avenue."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.contour import follow_paper


def get_config() -> ConfigDict:
    return follow_paper(default_config(), "lae", "avenue")

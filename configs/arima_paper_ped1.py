"""The differencing paper's own recipe on UCSD Ped1, for which the paper has no figure."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import as_published


def get_config() -> ConfigDict:
    config = as_published(default_config(), "ucsd")
    config.data.subset = "ped1"
    return config

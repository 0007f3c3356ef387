"""The differencing detector on UCSD Ped2."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import follow_paper


def get_config() -> ConfigDict:
    config = follow_paper(default_config(), "ucsd")
    config.data.subset = "ped2"
    return config

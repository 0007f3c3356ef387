"""The differencing detector on UCSD Ped1."""

from ml_collections import ConfigDict

from vadjax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "arima"
    config.data.name = "ucsd"
    config.data.subset = "ped1"
    return config

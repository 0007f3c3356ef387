"""The differencing detector on UMN's crowd escapes."""

from ml_collections import ConfigDict

from vadjax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "arima"
    config.data.name = "umn"
    return config

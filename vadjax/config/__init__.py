"""Every default, once."""

from ml_collections import ConfigDict

from vadjax.config import arima, contour, data, extract


def default_config() -> ConfigDict:
    config = ConfigDict({"method": "tae", "seed": 0})
    for part in (data, extract, contour, arima):
        config.update(ConfigDict(part.defaults()))
    return config.lock()

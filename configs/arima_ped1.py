"""The differencing detector on UCSD Ped1."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import with_departures


def get_config() -> ConfigDict:
    config = with_departures(default_config(), "ucsd")
    config.data.subset = "ped1"
    return config

"""The differencing detector on UMN's crowd escapes."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import with_departures


def get_config() -> ConfigDict:
    return with_departures(default_config(), "umn")

"""The differencing paper's own recipe on UMN's crowd escapes."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import as_published


def get_config() -> ConfigDict:
    return as_published(default_config(), "umn")

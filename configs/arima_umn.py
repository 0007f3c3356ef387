"""The differencing detector on UMN's crowd escapes."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import follow_paper


def get_config() -> ConfigDict:
    return follow_paper(default_config(), "umn")

"""The differencing detector on drone footage, which has no normal split.

Name the frames of each video to learn from, as in `--config.data.normal_frames='(0, 300)'`.
`--config.data.name=okutama` reads Okutama-Action, and `folder` plain videos such as UCF Aerial's.
"""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.arima import with_departures


def get_config() -> ConfigDict:
    config = with_departures(default_config(), "stanford_drone")
    config.motion.pixels = (76_800, 960 * 540)  # People seen from above are small.
    return config

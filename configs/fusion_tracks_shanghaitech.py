"""The fusion of kinematics and denoising on ShanghaiTech's ready tracks."""

from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.config.data import on_ready_tracks


def get_config() -> ConfigDict:
    return on_ready_tracks(default_config(), "shanghaitech", "kinematics", "denoising")

"""Motion in pictures: the camera's own, the foreground, optical flow and block features."""

from vadjax.motion.sensor import BlockSensor as block_sensor
from vadjax.motion.sensor import block_settings

__all__ = ["block_sensor", "block_settings"]

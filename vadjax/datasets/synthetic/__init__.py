"""A plaza drawn by code: walkers, and now and then a runner, a fall or a vehicle."""

from vadjax.datasets.synthetic.dataset import load
from vadjax.datasets.synthetic.film import Film
from vadjax.datasets.synthetic.world import ANOMALIES, Script

__all__ = ["ANOMALIES", "Film", "Script", "load"]

"""New footage through a trained model: the monitor of one source, and its drivers."""

from vadjax.scoring.events import Sink

__all__ = ["Sink"]

"""Video anomaly detection in JAX: learn what is normal, then say when, where and who."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vadjax.core.errors import InputError

if TYPE_CHECKING:
    from vadjax.api import Detector, fit, load
    from vadjax.evaluation.api import compare_scores, evaluate_scores

__all__ = ["Detector", "InputError", "compare_scores", "evaluate_scores", "fit", "load"]


def __getattr__(name: str) -> Any:
    """Loads the heavy parts on first use, so that importing the package costs nothing."""
    if name in ("compare_scores", "evaluate_scores"):
        return getattr(import_module("vadjax.evaluation.api"), name)
    if name in __all__:
        return getattr(import_module("vadjax.api"), name)
    if name in ("arima", "config", "metrics", "preprocess"):
        return import_module(f"vadjax.{name}")
    raise AttributeError(f"module 'vadjax' has no attribute {name!r}")

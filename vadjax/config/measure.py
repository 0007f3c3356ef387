"""Defaults of the loop that runs the sensors."""

from typing import Any

CHOICES: dict[str, tuple[str, ...]] = {}


def defaults() -> dict[str, Any]:
    return {
        "measure": {
            # Every n-th frame is measured, to come nearest to this rate; with 0, all are.
            "fps": 10.0,
        }
    }

"""Defaults of the data settings."""

from typing import Any

# The values that a field may take, by its dotted name.
CHOICES: dict[str, tuple[str, ...]] = {}


def defaults() -> dict[str, Any]:
    return {"data": {"name": "folder", "root": "", "tracks": "", "fps": 0.0, "ignore": ()}}

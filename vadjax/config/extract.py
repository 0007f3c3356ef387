"""Defaults of the extract settings."""

from typing import Any

# The values that a field may take, by its dotted name.
CHOICES: dict[str, tuple[str, ...]] = {}


def defaults() -> dict[str, Any]:
    return {"extract": {"preset": "motion", "dir": ""}}

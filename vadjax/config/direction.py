"""Defaults of the cue for going the wrong way."""

from typing import Any

CHOICES: dict[str, tuple[str, ...]] = {}


def defaults() -> dict[str, Any]:
    return {
        "direction": {
            "least_passes": 4,  # That make a place one-way, in a scene where all keep to lanes.
            "sure_passes": 30,  # That make it one-way in any scene.
            "stray_share": 0.02,  # Passes the other way, up to this share, leave it one-way.
            "seconds": 0.5,  # A mover alarms once it has gone the wrong way for this long,
            "blocks": 3.0,  # and this far.
        }
    }

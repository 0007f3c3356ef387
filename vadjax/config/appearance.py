"""Defaults of the appearance cue. Distances run from 0, for the same look, to 1.41."""

from typing import Any

CHOICES: dict[str, tuple[str, ...]] = {}


def defaults() -> dict[str, Any]:
    return {
        "looks": {"weights": ""},  # A folder with the backbone's file, for a host with no network.
        "appearance": {
            "examples": 96,  # How many are kept for each place.
            "new_level": 0.69,  # The least distance at which something new alarms.
            "stay_level": 0.56,  # Likewise for something that stays.
            "familiar": 0.53,  # This near to an example of any place, a thing is not new.
            "margin": 1.2,  # Each level is at least this many times what held-out training shows.
            "stay_seconds": 10.0,  # How long a thing may stay where nothing like it stayed before.
            "adopt_seconds": 120.0,  # After this long, a thing that stays is part of the scene.
        },
    }

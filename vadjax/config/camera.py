"""Defaults of the cue that watches the camera itself."""

from typing import Any

CHOICES: dict[str, tuple[str, ...]] = {}


def defaults() -> dict[str, Any]:
    return {
        "camera": {
            "seconds": 1.0,  # Trouble alarms once it has lasted this long.
            "covered_share": 0.25,  # Of what there is to see, the least that counts as covered.
            "sharpness": 0.6,  # Under this share of its usual sharpness, the picture is blurred.
            "likeness": 0.3,  # Under this correlation with every known view, it is turned.
            "nudge": 0.08,  # A shift of up to this share of the picture is the same view.
            "accept_minutes": 10.0,  # A view that stays turned for this long is the new one.
            "views": 32,  # The most that are kept of a scene, for its kinds of light.
        }
    }

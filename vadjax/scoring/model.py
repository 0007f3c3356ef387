"""Everything that training learns."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from vadjax.clip import Area
from vadjax.errors import InputError
from vadjax.footage import Input
from vadjax.methods.interface import Method, State
from vadjax.regions import Findings
from vadjax.scoring.alarms import Peaks, threshold_for
from vadjax.scoring.tails import Tails, calibrated


class Scene(NamedTuple):
    """One camera. `views` are coarse signatures of its picture, to notice another scene."""

    size: tuple[int, int]
    fps: float
    ignore: tuple[Area, ...]
    threshold: float
    peaks: Peaks
    views: Float[np.ndarray, "view value"]


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted method with its calibration.

    Attributes:
        inputs: The measurements that the method was given.
        classes: The classes of the objects tracked in training.
        clips: The names of the training clips.
        digest: A hash of their content.
        odd_moments: The training moments that look oddest, as JSON objects.
    """

    config: ConfigDict
    method: Method
    inputs: frozenset[Input]
    state: State
    tails: Tails
    scenes: dict[str, Scene]
    classes: tuple[str, ...]
    clips: tuple[str, ...]
    digest: str
    odd_moments: list[dict[str, Any]]

    def scene(self, name: str) -> Scene:
        """A benchmark's test scene that training lacks takes the one with the middle threshold."""
        ranked = sorted(self.scenes.values(), key=lambda scene: scene.threshold)
        return self.scenes.get(name, ranked[len(ranked) // 2])

    def scene_name(self, name: str | None) -> str:
        known = ", ".join(self.scenes)
        if name is None and len(self.scenes) > 1:
            raise InputError(f"this run knows several cameras; name one with --scene: {known}")
        if name is not None and name not in self.scenes:
            raise InputError(f"this run knows no scene {name!r}, only {known}")
        return name or next(iter(self.scenes))

    def with_alarm(self, threshold: float | None, per_hour: float | None) -> "Model":
        """Sets the threshold directly, or anew from a false-alarm rate, without refitting."""
        if threshold is not None and not 0 <= threshold < np.inf:
            raise InputError(f"the threshold must be finite and not negative, but is {threshold}")
        if per_hour is not None and not 0 < per_hour < np.inf:
            raise InputError(f"false alarms an hour must be above 0, but are {per_hour}")
        scenes = dict(self.scenes)
        for name, scene in self.scenes.items():
            level = threshold if per_hour is None else threshold_for(scene.peaks, per_hour)
            scenes[name] = scene if level is None else scene._replace(threshold=level)
        return replace(self, scenes=scenes)

    def judge(self, scene: str, raw: Findings) -> Findings:
        """Calibrates a method's findings. An object of a class new to training always alarms."""
        regions, heat = cue_scores(self.config, self.tails, scene, raw)
        novel = ~np.isin(regions.category, (*self.classes, "object"))
        if novel.any():
            level = 2 * threshold_for(self.scene(scene).peaks, self.config.alarm.per_hour)
            regions = replace(
                regions,
                score=np.where(novel, regions.score + level, regions.score),
                cue=np.where(novel, "class", regions.cue),
            )
        return Findings(regions, heat)


def cue_scores(config: ConfigDict, tails: Tails, scene: str, raw: Findings) -> Findings:
    """Tail probabilities, as -log10, unless the config keeps raw scores."""
    return calibrated(tails, scene, raw) if config.score.tails else raw

"""Who is where at each moment. It is a function of time alone, so any frame rate samples it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vadjax.datasets.synthetic import view
from vadjax.datasets.synthetic.figures import VAN_LENGTH, Figure, Outfit, bag, cloth, person, van

ANOMALIES = ("runner", "fall", "vehicle", "bag", "cover")
# A constant, or a function of the time in seconds.
Course = float | Callable[[float], float]

# Walkers start and end this far to the side, beyond the view of a camera that has panned.
_REACH = 13.0
_DEPTHS = (0.3, 8.3)
_WALKING_SPEEDS = (1.1, 1.5)
_SECONDS_BETWEEN_WALKERS = 2.2
_RUNNING_SPEED, _DRIVING_SPEED = 4.2, 3.4
_FALLING, _LYING, _RISING = 0.7, 2.3, 1.2
_COVERED_SECONDS = 5.0


@dataclass(frozen=True)
class Script:
    """What happens on the plaza and to the camera. By default, people walk and nothing else.

    Attributes:
        seed: Chooses the people, their paths and the sensor's noise.
        anomalies: Pairs of one of `ANOMALIES` and the second at which it begins.
        background: Chooses the place; 0 is the demo's.
        crowd: Multiplies the number of walkers, about five in view.
        pace: Multiplies the walkers' speed.
        pan: How far the camera has turned right, in frame widths. The plaza ends at about 0.25.
        zoom: The camera's magnification, from about 0.7.
        shake: The size of the camera's tremble, in frame heights.
        light: Multiplies the brightness.
    """

    seed: int = 0
    anomalies: tuple[tuple[str, float], ...] = ()
    background: int = 0
    crowd: float = 1.0
    pace: Course = 1.0
    pan: Course = 0.0
    zoom: Course = 1.0
    shake: Course = 0.0
    light: Course = 1.0

    def __post_init__(self) -> None:
        if unknown := [kind for kind, _ in self.anomalies if kind not in ANOMALIES]:
            raise ValueError(f"there is no anomaly {unknown[0]!r}; choose from {ANOMALIES}")


class Actor(NamedTuple):
    """`heading` is 1 to the right and -1 to the left."""

    x: float
    depth: float
    heading: int
    figure: Figure
    anomalous: bool = False


class _Path(NamedTuple):
    looks: Outfit
    heading: int
    speed: float
    delay: float
    depths: tuple[float, float]


def value_at(course: Course, time: float) -> float:
    return course(time) if callable(course) else course


def crowd_clock(pace: Course, times: np.ndarray) -> np.ndarray:
    """The time as the walkers live it: the integral of their pace."""
    if not callable(pace):
        return pace * times
    step = 0.05
    grid = np.arange(0, times.max(initial=0) + 2 * step, step)
    lived = np.cumsum([0, *(pace(time + step / 2) * step for time in grid[:-1])])
    return np.interp(times, grid, lived)


def walkers(script: Script, clock: float, visible: Callable[[float, float], bool]) -> list[Actor]:
    """Those for whose `x` and `depth` it is worth working out a pose."""
    if script.crowd <= 0:
        return []
    gap, longest = _SECONDS_BETWEEN_WALKERS / script.crowd, 2 * _REACH / _WALKING_SPEEDS[0]
    # The first walkers set out before the film begins.
    clock += longest
    actors = []
    for number in range(max(int((clock - longest) / gap) - 1, 0), int(clock / gap) + 1):
        looks, heading, speed, delay, (first, last) = _path(script.seed, 0, number)
        distance = speed * (clock - (number + delay) * gap)
        x, depth = heading * (distance - _REACH), first + (last - first) * distance / (2 * _REACH)
        if 0 <= distance <= 2 * _REACH and visible(x, depth):
            actors.append(Actor(x, depth, heading, person(looks, distance)))
    return actors


def cast(script: Script, time: float) -> Iterator[tuple[int, Actor]]:
    """The actors of the anomalies, each with its place in `script.anomalies`."""
    for number, (kind, start) in enumerate(script.anomalies):
        looks, heading, speed, place, _ = _path(script.seed, 1, number)
        elapsed, depth = time - start, 1.5 + 3.5 * place
        if kind in ("bag", "cover"):
            if kind == "bag" and elapsed >= 0:
                yield number, Actor(heading * (2 + 2 * place), depth, heading, bag(), True)
            elif 0 <= elapsed < _COVERED_SECONDS:
                yield number, Actor(0.0, -1.0, 1, cloth(), True)
            continue
        if kind == "fall":
            down = _eased(elapsed / _FALLING) - _eased((elapsed - _FALLING - _LYING) / _RISING)
            lost = _FALLING + _LYING + _RISING
            distance = speed * (elapsed - min(max(elapsed, 0), lost))
            ahead, anomalous = distance - 3 * place, 0 < elapsed < lost
        else:
            running = kind == "runner"
            distance = (_RUNNING_SPEED if running else _DRIVING_SPEED) * elapsed
            margin = 0.5 if running else VAN_LENGTH / 2
            ahead, anomalous, down = distance - view.edge_x(depth) - margin, True, 0.0
        if abs(ahead) <= _REACH:
            if kind == "vehicle":
                figure = van(distance)
            else:
                figure = person(looks, distance, kind == "runner", down)
            yield number, Actor(heading * ahead, depth, heading, figure, anomalous)


@lru_cache(maxsize=1024)
def _path(seed: int, group: int, number: int) -> _Path:
    rng = np.random.default_rng((seed, group, number))
    # Steps of the golden ratio spread even a few walkers over the whole plaza.
    lane = (0.618034 * (number + seed) + rng.uniform(0, 0.2)) % 1
    depth, drift = _DEPTHS[0] + lane * (_DEPTHS[1] - _DEPTHS[0]), rng.uniform(-1.2, 1.2)
    first, last = np.clip((depth - drift, depth + drift), *_DEPTHS).tolist()
    heading = 1 if rng.random() < 0.5 else -1
    speed = rng.uniform(*_WALKING_SPEEDS)
    return _Path(Outfit.drawn(rng), heading, speed, rng.random(), (first, last))


def _eased(progress: float) -> float:
    return 0.5 - 0.5 * math.cos(math.pi * min(max(progress, 0), 1))

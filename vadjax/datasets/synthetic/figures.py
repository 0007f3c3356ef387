"""People and things as convex polygons: metres ahead of and above the place where they stand."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

# Blue, green, red.
Colour = tuple[float, ...]

_TOPS = (
    *((52, 56, 186), (150, 88, 36), (70, 118, 44), (30, 104, 206), (112, 52, 96)),
    *((58, 54, 52), (126, 112, 24), (92, 46, 30), (40, 40, 128), (176, 108, 60)),
)
_TROUSERS = ((84, 54, 38), (44, 42, 42), (112, 78, 50), (56, 72, 92), (70, 66, 64))
_SKINS = ((132, 164, 216), (100, 138, 190), (70, 100, 150), (52, 70, 106))
_HAIRS = ((28, 30, 36), (34, 52, 82), (56, 100, 140), (96, 96, 100))
_SHOE = (34, 32, 32)
_HALF_TURN = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 7))
# Metres covered by two steps of a person of usual height.
WALKING_STRIDE, RUNNING_STRIDE = 1.4, 2.9
VAN_LENGTH = 3.9
# The poses in one stride, which all people share.
_POSES = 128


class Figure(NamedTuple):
    """Polygons from back to front. A point is a complex number: ahead + 1j * above."""

    polygons: np.ndarray
    colours: list[Colour]


class Outfit(NamedTuple):
    """`size` and `girth` are relative to a person of 1.75 m."""

    size: float
    girth: float
    top: Colour
    trousers: Colour
    skin: Colour
    hair: Colour

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Outfit":
        colours = (p[rng.integers(len(p))] for p in (_TOPS, _TROUSERS, _SKINS, _HAIRS))
        return cls(rng.uniform(0.93, 1.06), rng.uniform(0.92, 1.1), *colours)


def person(looks: Outfit, distance: float, running: bool = False, fallen: float = 0.0) -> Figure:
    """A jointed body `distance` metres into its walk; `fallen` goes from 0, upright, to 1, flat."""
    strides = distance / ((RUNNING_STRIDE if running else WALKING_STRIDE) * looks.size)
    phase = math.tau * (round(strides * _POSES) % _POSES) / _POSES
    bones, flesh = _pose(phase, running, fallen)
    polygons = looks.size * (bones + looks.girth * flesh)
    if fallen:
        polygons = polygons * np.exp(-1.53j * fallen) + 0.8 * fallen
    flight = 0.09 * math.sin(phase) ** 2 if running else 0.0
    return Figure(polygons + 1j * (flight - polygons.imag.min()), _colours(looks))


@lru_cache(maxsize=4 * _POSES)
def _pose(phase: float, running: bool, fallen: float) -> tuple[np.ndarray, np.ndarray]:
    """The body's parts from back to front, with the hip at the origin."""
    swing, bend, elbow, lean = (0.8, 1.7, 1.5, 0.25) if running else (0.38, 0.95, 0.3, 0.04)
    swing, bend = swing * (1 - 0.7 * fallen), bend * (1 - 0.6 * fallen)
    up = complex(math.sin(lean), math.cos(lean))
    shoulder, head = 0.5 * up, 0.72 * up + 0.015

    def limb(length: float, angle: float) -> complex:
        return length * complex(math.sin(angle), -math.cos(angle))

    def leg(phase: float) -> list[tuple]:
        thigh = swing * math.sin(phase) + 0.14 * bend
        shin = thigh - bend * (0.1 + 0.9 * (0.5 + 0.5 * math.cos(phase + 0.45)) ** 2.5)
        knee = limb(0.44, thigh)
        ankle = knee + limb(0.43, shin)
        foot = (ankle, ankle + limb(0.15, 0.6 * shin + 1.5), 0.045, 0.035)
        return [foot, (knee, ankle + 0.04j, 0.066, 0.048), (0, knee, 0.1, 0.068)]

    def arm(phase: float) -> list[tuple]:
        angle = -0.9 * swing * math.sin(phase) + 2.5 * fallen
        joint = shoulder + limb(0.29, angle)
        hand = joint + limb(0.27, angle + elbow * (1 - 0.4 * math.sin(phase)))
        return [(joint, hand, 0.04, 0.036), (shoulder, joint, 0.058, 0.047)]

    neck, trunk = (shoulder, head, 0.05, 0.045), (0.08 * up, shoulder - 0.05 * up, 0.125, 0.14)
    hair = (head - 0.02 + 0.01j, head - 0.01 + 0.03j, 0.1, 0.1)
    face = (head + 0.03 - 0.035j, head + 0.025 - 0.005j, 0.072, 0.076)
    far = [*leg(phase + math.pi), *arm(phase + math.pi)]
    return _capsules([*far, *leg(phase), neck, trunk, hair, face, *arm(phase)])


@lru_cache(maxsize=256)
def _colours(looks: Outfit) -> list[Colour]:
    """One for each part of `_pose`."""
    leg, arm = [_SHOE, looks.trousers, looks.trousers], [looks.skin, _shaded(looks.top, 0.84)]
    far = [_shaded(colour, 0.78) for colour in leg + arm]
    return [*far, *leg, looks.skin, looks.top, looks.hair, looks.skin, *arm]


def van(distance: float) -> Figure:
    """A small van whose wheels have turned for `distance` metres."""
    paint, glass, dark = (48, 52, 184), (84, 66, 48), (40, 38, 38)
    panels = [
        ([-1.95 + 1.7j, -1.8 + 2.1j, 0.8 + 2.1j, 0.95 + 1.7j], _shaded(paint, 1.22)),
        ([0.8 + 2.1j, 1.45 + 1.5j, 1.5 + 1.08j, 0.95 + 1.7j], (128, 106, 80)),
        ([1.45 + 1.5j, 1.85 + 1.32j, 1.95 + 0.92j, 1.5 + 1.08j], _shaded(paint, 1.15)),
        ([-1.95 + 0.3j, -1.95 + 1.7j, 0.95 + 1.7j, 1.5 + 1.08j, 1.5 + 0.3j], paint),
        ([1.45 + 0.3j, 1.45 + 1.09j, 1.95 + 0.92j, 1.95 + 0.3j], paint),
        ([0.25 + 1.08j, 0.25 + 1.58j, 0.88 + 1.58j, 1.32 + 1.08j], glass),
        (_panel(-0.75, 1.08, 0.12, 1.58), glass),
        (_panel(-1.78, 1.08, -0.88, 1.58), glass),
        (_panel(-1.95, 0.78, 1.7, 0.88), (232, 236, 238)),
        (_panel(0.17, 0.4, 0.2, 1.65), _shaded(paint, 0.6)),
        (_panel(-1.98, 0.26, 1.98, 0.44), dark),
        (_panel(1.78, 0.7, 1.95, 0.86), (190, 240, 250)),
        (_panel(-1.97, 0.9, -1.87, 1.15), (40, 40, 190)),
    ]
    spoke = 0.15 * np.exp(-1j * distance / 0.35)
    for axle in (-1.2 + 0.35j, 1.2 + 0.35j):
        rings = [(axle, axle + 1e-3, radius, radius) for radius in (0.35, 0.19)]
        wheel = np.add(*_capsules([*rings, (axle - spoke, axle + spoke, 0.03, 0.03)]))
        panels += zip(wheel.tolist(), (dark, (176, 174, 172), dark), strict=True)
    return _flat(panels)


def bag() -> Figure:
    """A yellow travel bag with dark straps."""
    straps = [(_panel(left, 0, left + 0.08, 0.72), _SHOE) for left in (-0.26, 0.18)]
    body = [-0.5 + 0j, -0.45 + 0.58j, 0.45 + 0.58j, 0.5 + 0j]
    return _flat([(body, (30, 190, 235)), *straps, (_panel(-0.26, 0.68, 0.26, 0.76), _SHOE)])


def cloth() -> Figure:
    """Large enough to fill the view."""
    return _flat([(_panel(-20, -10, 20, 20), (70, 82, 104))])


def _flat(panels: Sequence[tuple[list[complex], Colour]]) -> Figure:
    corners = 2 * len(_HALF_TURN)
    polygons = [points + points[-1:] * (corners - len(points)) for points, _ in panels]
    return Figure(np.array(polygons), [colour for _, colour in panels])


def _panel(left: float, bottom: float, right: float, top: float) -> list[complex]:
    return [complex(left, bottom), complex(left, top), complex(right, top), complex(right, bottom)]


def _capsules(parts: list[tuple]) -> tuple[np.ndarray, np.ndarray]:
    """Tapered, round-ended bars, from rows of start, end, and the radius at each.

    A corner is the sum of the two results: the end that it belongs to, and the way from there.
    """
    start, end, start_radius, end_radius = np.array(parts).T[:, :, None]
    cap = (end - start) / np.abs(end - start) * _HALF_TURN
    ends = np.repeat(np.hstack([end, start]), len(_HALF_TURN), axis=1)
    return ends, np.hstack([end_radius * cap, -start_radius * cap])


def _shaded(colour: Colour, shade: float) -> Colour:
    return colour[0] * shade, colour[1] * shade, colour[2] * shade

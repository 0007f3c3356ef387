"""The empty plaza: paving in perspective, and a row of shops with trees before them."""

from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from vadjax.datasets.synthetic import view
from vadjax.datasets.synthetic.figures import Colour

# Half as wide and high again as a 16:9 frame, for a camera that moves.
WIDTH, HEIGHT, PIXELS_PER_VIEW = 1600, 900, 600

_PAVINGS = ((172, 186, 196), (170, 168, 162), (140, 160, 196), (164, 184, 178))
_WALLS = ((176, 204, 222), (122, 146, 196), (196, 204, 204), (150, 188, 214), (178, 176, 160))
_AWNINGS = ((70, 72, 164), (96, 112, 52), (122, 84, 50), (60, 140, 200))
_GLASS, _TRIM = (96, 84, 70), (222, 228, 230)


@lru_cache(maxsize=2)
def backdrop(background: int) -> UInt8[np.ndarray, "height width 3"]:
    rng = np.random.default_rng(background)
    image = _paving(rng, _PAVINGS[background % len(_PAVINGS)])
    left = -16.0
    while left < 16:
        width = rng.uniform(4.2, 6.0)
        _shop(image, rng, left, width)
        left += width
    for x in np.arange(-16, 16, 5.6) + rng.uniform(0, 2):
        _tree(image, rng, x)
        _bench(image, x + 2.8)
    grain = 1 + 0.035 * _clouds(rng, 2) + 0.02 * _clouds(rng, 7) + 0.025 * _clouds(rng, 90)
    return cv2.multiply(image, cv2.merge([grain] * 3), dtype=cv2.CV_8U)


def _clouds(rng: np.random.Generator, size: int) -> Float[np.ndarray, "height width"]:
    coarse = rng.standard_normal((HEIGHT // size, WIDTH // size), np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def _pixels(x: np.ndarray, depth: np.ndarray | float, height: np.ndarray | float) -> np.ndarray:
    """Points in sixteenths of a pixel, as OpenCV's `shift=4` takes them."""
    depth = np.asarray(depth)
    across, down = x * view.scale(depth), view.ground_y(depth) - height * view.scale(depth)
    points = np.stack([across, down], axis=-1) * PIXELS_PER_VIEW + (WIDTH / 2, HEIGHT / 2)
    return np.rint(16 * points).astype(np.int32)


def _fill(image: np.ndarray, points: np.ndarray, colour: Colour, shade: float = 1.0) -> None:
    cv2.fillConvexPoly(image, points, [shade * value for value in colour], cv2.LINE_AA, 4)


def _board(
    image: np.ndarray,
    box: tuple[float, float, float, float],
    colour: Colour,
    shade: float = 1.0,
    depth: float = view.WALL_DEPTH,
) -> None:
    """An upright rectangle of left, bottom, width and height, in metres."""
    left, bottom, width, height = box
    xs, heights = left + width * np.array([0, 1, 1, 0]), bottom + height * np.array([0, 0, 1, 1])
    _fill(image, _pixels(xs, depth, heights), colour, shade)


def _disc(image: np.ndarray, centre: np.ndarray, radius: float, colour: Colour) -> None:
    size = round(16 * radius * PIXELS_PER_VIEW * view.scale(view.WALL_DEPTH))
    cv2.circle(image, centre.tolist(), size, colour, cv2.FILLED, cv2.LINE_AA, 4)


def _paving(rng: np.random.Generator, stone: Colour) -> UInt8[np.ndarray, "height width 3"]:
    image = np.full((HEIGHT, WIDTH, 3), [0.8 * value for value in stone], np.uint8)
    side, joint = rng.uniform(0.7, 0.9), 0.03
    columns, rows = np.mgrid[-22:22, -4:17].reshape(2, -1)
    corners = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]) * (side - joint)
    tiles = _pixels(columns[:, None] * side + corners[0], rows[:, None] * side + corners[1], 0.0)
    bands = (columns % 5 == 2) | (rows % 5 == 1)
    for tile, band in zip(tiles, bands, strict=True):
        tint = np.add(stone, (2, -7, -13) if band else 0) + rng.normal(0, 1.0, 3)
        _fill(image, tile, tuple(tint.tolist()), rng.normal(0.97 if band else 1.03, 0.022))
    # The buildings shade the ground at their feet.
    below = (np.arange(HEIGHT) - HEIGHT / 2) / PIXELS_PER_VIEW - view.ground_y(view.WALL_DEPTH)
    light = 1 - 0.25 * np.exp(-np.square(below / 0.05), dtype=np.float32)
    return (image * light[:, None, None]).astype(np.uint8)


def _shop(image: np.ndarray, rng: np.random.Generator, left: float, width: float) -> None:
    wall, awning = _WALLS[rng.integers(len(_WALLS))], _AWNINGS[rng.integers(len(_AWNINGS))]
    _board(image, (left, 0, width, 8), wall)
    _board(image, (left, 0, 0.1, 8), wall, 0.75)
    _board(image, (left, 0, width, 0.35), wall, 0.7)
    _board(image, (left, 2.95, width, 0.1), _TRIM)
    bay, door = (width - 0.7) / 3, rng.integers(3)
    for number in range(3):
        x, sill = left + 0.45 + number * bay, 0.05 if number == door else 0.6
        for bottom, top, inset in ((sill, 2.3, 0.0), (3.4, 4.7, 0.22), (5.5, 6.8, 0.22)):
            pane = bay - 0.3 - 2 * inset
            _board(image, (x + inset, bottom, pane + 0.14, top - bottom), _TRIM, 0.95)
            for half in (0, 1):
                box = (x + inset + 0.06 + half * (pane / 2 + 0.03), bottom + 0.07, pane / 2 - 0.04)
                _board(image, (*box, top - bottom - 0.14), _GLASS, rng.uniform(0.8, 1.35))
    stripe = (width - 0.6) / 15
    for number in range(15):
        x, colour = left + 0.33 + number * stripe, _TRIM if number % 2 else awning
        _board(image, (x, 2.15, stripe, 0.55), colour)
        _board(image, (x, 2.0, stripe, 0.15), colour, 0.8)


def _tree(image: np.ndarray, rng: np.random.Generator, x: float) -> None:
    depth = view.WALL_DEPTH - 1.4
    _board(image, (x - 0.07, 0.4, 0.14, 1.8), (48, 66, 86), depth=depth)
    _board(image, (x - 0.5, 0, 1.0, 0.5), (126, 132, 136), depth=depth)
    _board(image, (x - 0.55, 0.45, 1.1, 0.1), (168, 174, 178), depth=depth)
    leaves = np.sqrt(rng.random(170)) * np.exp(1j * rng.uniform(0, 2 * np.pi, 170))
    centres = _pixels(x + 0.95 * leaves.real, depth, 2.6 + 0.85 * leaves.imag)
    sunlit = 1 + 0.25 * (leaves.imag - leaves.real) + rng.normal(0, 0.1, len(leaves))
    for centre, light in zip(centres, sunlit.tolist(), strict=True):
        _disc(image, centre, rng.uniform(0.09, 0.2), (58 * light, 116 * light, 78 * light))


def _bench(image: np.ndarray, x: float) -> None:
    depth = view.WALL_DEPTH - 1.2
    for leg in (-0.7, 0.62):
        _board(image, (x + leg, 0, 0.08, 0.85), (56, 54, 54), depth=depth)
    for bottom, height in ((0.36, 0.14), (0.6, 0.08), (0.76, 0.08)):
        _board(image, (x - 0.85, bottom, 1.7, height), (66, 104, 148), depth=depth)

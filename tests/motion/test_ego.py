from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.motion.scenes import CLIP, noisy, pose, seen_from, texture, tracked, with_thing
from vadjax.sensors.camera import STILL
from vadjax.video.picture import corner_travel, rescaled

GROUND = texture(0)


def error(found, truth, size):
    return corner_travel(found - truth[:2] + STILL, size)


def crowd(k):
    picture = GROUND
    for person, (row, column) in enumerate(np.ndindex(4, 7)):
        picture = with_thing(picture, 5 + 42 * column + k, 5 + 60 * row, (24, 45), person + 1)
    return picture


FIXED_CAMERA = {
    "noise": lambda k: noisy(GROUND, k, 5),
    "crowd": crowd,
    "large vehicle": lambda k: with_thing(GROUND, 20 + 3 * k, 30, (240, 190)),
    "changing light": lambda k: cv2.convertScaleAbs(GROUND, alpha=1 - 0.3 * (k % 2), beta=3 * k),
    "cuts": lambda k: texture(k // 2),
    "blank wall": lambda k: noisy(np.full_like(GROUND, 90), k, 3),
    "black": lambda k: GROUND * (k < 4),
}


@pytest.mark.parametrize("name", FIXED_CAMERA)
def test_a_fixed_camera_is_exactly_still(name):
    assert (tracked([FIXED_CAMERA[name](k) for k in range(10)]) == STILL).all()


@pytest.mark.parametrize("size", [(320, 240), (641, 359), (1920, 1080)])
def test_shake_is_measured_in_source_pixels(size):
    rng, unit = np.random.default_rng(1), size[0] / 320
    ground = cv2.resize(GROUND, size, interpolation=cv2.INTER_CUBIC)
    views = [pose(*rng.uniform(-5, 5, 2) * unit, rng.uniform(-1, 1), size=size) for _ in range(4)]
    found = tracked([seen_from(ground, view) for view in views], replace(CLIP, size=size))
    for camera, before, after in zip(found[1:], views, views[1:], strict=False):
        assert error(camera, after @ np.linalg.inv(before), size) < 0.15 * unit


@pytest.mark.parametrize("step", [pose(x=0.04), pose(x=0.3), pose(zoom=1.0005), pose(degrees=0.03)])
def test_slow_motion_adds_up(step):
    views = [np.linalg.matrix_power(step, k) for k in range(40)]
    total = np.eye(3)
    for camera in tracked([seen_from(GROUND, view) for view in views]):
        total = np.vstack([camera, [0, 0, 1]]) @ total
    assert corner_travel(views[-1][:2], CLIP.size) > 1.5
    assert error(total[:2], views[-1], CLIP.size) < 0.6


def test_a_pan_is_followed_past_a_walker_and_ends_when_it_stops():
    pictures = [
        seen_from(with_thing(GROUND, 50 + 5 * k, 80), pose(4 * min(k, 3))) for k in range(6)
    ]
    found = tracked(pictures)
    np.testing.assert_allclose(found[1:4], [pose(4)[:2]] * 3, atol=0.05)
    assert (found[4:] == STILL).all()


def test_an_ignored_overlay_does_not_hide_a_pan():
    pictures = [with_thing(seen_from(GROUND, pose(3 * k)), 0, 0, (320, 100)) for k in range(2)]
    assert (tracked(pictures) == STILL).all()
    found = tracked(pictures, replace(CLIP, ignore=((0, 0, 1, 100 / 240),)))
    np.testing.assert_allclose(found[1], pose(3)[:2], atol=0.05)


def test_a_half_turn_stays_one_at_another_size():
    half_turn = np.array([[-1.0, 0, 319], [0, -1, 239]])
    np.testing.assert_allclose(
        rescaled(half_turn, (320, 240), (100, 50)), [[-1, 0, 99], [0, -1, 49]]
    )

from collections import Counter

import cv2
import numpy as np
import pytest
from scipy import ndimage

from vadjax.core.tracks import OUTLINE_POINTS
from vadjax.tracks.tracing import Patch, cut, trace

BOX = (20, 10, 60, 90)


def traced(mask, box=BOX):
    """The outline in frame pixels, the boundary's length and the rejections."""
    dropped, boxes = Counter(), np.array([box], np.float32)
    outline, boundary = trace([cut(mask, box)], boxes, dropped)
    return outline[0].astype(float) + box[:2], boundary[0], dropped


def drawn(*boxes):
    mask = np.zeros((100, 100), bool)
    for left, top, right, bottom in boxes:
        mask[top:bottom, left:right] = True
    return mask


def blob(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(100, 100)), 6) > 0.01


def test_a_rectangle_is_walked_clockwise_from_the_middle_of_its_top():
    outline, boundary, dropped = traced(drawn((20, 10, 61, 91)))
    corners = np.array([(40, 10), (60, 10), (60, 90), (20, 90), (20, 10), (40, 10)])
    along, steps = [0, 20, 100, 140, 220, 240], np.arange(OUTLINE_POINTS) * 240 / OUTLINE_POINTS
    expected = np.column_stack([np.interp(steps, along, axis) for axis in corners.T])
    np.testing.assert_allclose(outline, expected, atol=0.04)
    assert (boundary, dropped) == (240, {})


@pytest.mark.parametrize("seed", range(8))
def test_any_mask_gives_one_closed_stroke_round_its_largest_piece(seed):
    mask = blob(seed)
    outline, _, _ = traced(mask, (0, 0, 100, 100))
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    filled = [ndimage.binary_fill_holes(labels == piece + 1) for piece in range(count)]
    largest = max(filled, key=np.sum)
    inside = cv2.fillPoly(np.zeros((100, 100), np.uint8), [np.rint(outline).astype(np.int32)], 1)
    assert (largest & inside).sum() / (largest | inside).sum() > 0.95
    x, y = outline.T
    assert x @ np.roll(y, -1) > y @ np.roll(x, -1)
    # The paper's rule for a single stroke.
    assert np.hypot(*(outline[0] - outline[-1])) <= 3


def test_a_batch_gives_what_each_mask_gives_alone():
    patches = [Patch(blob(0), 3, 4), Patch(drawn()), Patch(blob(1)), Patch(drawn(BOX), 9, 0)]
    boxes = np.tile(np.float32([0, 0, 100, 100]), (4, 1))
    outline, boundary = trace(patches, boxes, Counter())
    for row, patch in enumerate(patches):
        alone, length = trace([patch], boxes[:1], Counter())
        np.testing.assert_allclose(outline[row], alone[0], atol=0.07)
        assert boundary[row] == length[0]


def test_holes_and_smaller_pieces_change_nothing():
    plain, holed = drawn((20, 10, 60, 60)), drawn((20, 10, 60, 60), (30, 70, 40, 80))
    holed[20:40, 30:50] = False
    np.testing.assert_array_equal(traced(holed)[0], traced(plain)[0])


def test_spill_is_cut_off_a_tenth_past_the_box():
    outline, _, _ = traced(drawn((0, 0, 100, 100)))
    np.testing.assert_allclose([*outline.min(0), *outline.max(0)], (16, 2, 63, 97), atol=0.05)


def test_a_mask_on_the_border_is_closed_along_it():
    outline, boundary, _ = traced(drawn((0, 50, 30, 100)), (-10, 50, 30, 120))
    np.testing.assert_allclose([*outline.min(0), *outline.max(0)], (0, 50, 29, 99), atol=0.05)
    assert boundary == 2 * (29 + 49)


@pytest.mark.parametrize(
    ("mask", "box", "reason"),
    [
        (drawn(), BOX, "empty mask"),
        (drawn(BOX), (200, 200, 240, 280), "empty mask"),
        (drawn(BOX), (-90, -90, -20, -20), "empty mask"),
        (drawn((30, 30, 31, 31)), BOX, "mask without area"),
        (drawn((30, 30, 31, 70)), BOX, "mask without area"),
    ],
)
def test_rejections_are_counted(mask, box, reason):
    _, boundary, dropped = traced(mask, box)
    assert (boundary, dropped) == (0, {reason: 1})


def test_a_ragged_top_hardly_moves_the_start():
    starts = [traced(drawn((20, 11, 60, 90), (x, 10, x + 1, 11)))[0][0] for x in range(20, 60)]
    assert np.ptp(starts, axis=0).max() <= 9


def test_a_reduced_mask_is_traced_in_source_pixels():
    boxes = np.float32([[60, 30, 180, 270]])
    outline, boundary = trace([Patch(drawn(BOX))], boxes, Counter(), scale=3)
    np.testing.assert_allclose([*outline[0].min(0), *outline[0].max(0)], (1, 1, 118, 238))
    assert boundary[0] == 3 * 2 * (39 + 79)

import numpy as np
from pycocotools import mask as coco

from vadjax.tracks.boxes import carried, iou


def test_iou_matches_pycocotools():
    first, second = np.random.default_rng(0).uniform(1, 50, (2, 30, 4))
    corners = [np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) for boxes in (first, second)]
    np.testing.assert_allclose(iou(*corners), coco.iou(first, second, [0] * 30), atol=1e-12)


def test_boxes_follow_a_zoom_and_a_pan():
    moved = carried(np.array([[10.0, 20, 30, 60]]), np.array([[2.0, 0, 5], [0, 2, -1]]))
    assert moved.tolist() == [[25, 39, 65, 119]]

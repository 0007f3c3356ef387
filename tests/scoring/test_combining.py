import numpy as np

from vadjax.config import load_config
from vadjax.regions import Regions
from vadjax.scoring.combining import combined

HERE, THERE = (0, 0, 10, 10), (50, 50, 60, 60)
CONFIG = load_config(None, {"fusion.agreement": 0.5, "fusion.blob_discount": 0.25})
BOTH = {"motion": {}, "kinematics": {}}


def test_motion_is_raised_by_the_objects_at_its_own_place_and_time():
    regions = Regions.of(
        [0, 0, 0, 0, 1],
        [HERE, HERE, HERE, THERE, HERE],
        [2, 1, 3, 9, 2],
        ["motion", "kinematics", "kinematics", "kinematics", "motion"],
        measure=["speed", "size", "width", "size", "speed"],
        track=[-1, 1, 2, 3, -1],
        category=["object", "person", "person", "person", "object"],
    )
    result = combined(CONFIG, BOTH, regions)
    np.testing.assert_allclose(result.score, [3.5, 1, 3, 9, 2])
    assert result.track.tolist() == [2, 1, 2, 3, -1]
    assert result.measure[[0, 4]].tolist() == ["width", "speed"]


def test_blobs_are_marked_down_only_beside_motion_and_keep_their_order():
    blobs = Regions.of([0, 1, 2], [HERE] * 3, [0.1, 0.2, 5], "kinematics", track=1)
    low, higher, high = combined(CONFIG, BOTH, blobs).score
    assert 0 < low < higher < 0.2
    assert high == 4.75
    assert combined(CONFIG, {"kinematics": {}}, blobs).score[2] == 5

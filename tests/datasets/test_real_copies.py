import numpy as np
import pytest

from tests.datasets.trees import load

pytestmark = pytest.mark.real_data


def joined(dataset, field="labels"):
    return np.concatenate([getattr(truth, field) for truth in dataset.truth.values()])


def test_avenue_has_two_label_sets(data_root):
    dataset = load("avenue", data_root / "avenue")
    masks, intervals = (
        joined(dataset),
        joined(load("avenue", data_root / "avenue", labels="intervals")),
    )
    assert (len(masks), masks.sum(), intervals.sum()) == (15324, 3712, 3867)
    assert ((masks != intervals).sum(), joined(dataset, "keep").sum()) == (441, 14708)


def test_shanghaitech_has_its_published_truth(data_root):
    dataset = load("shanghaitech", data_root / "shanghaitech")
    assert (len(joined(dataset)), joined(dataset).sum()) == (40791, 17326)
    regions = [truth.regions() for truth in dataset.truth.values()]
    assert sum(map(len, regions)) == 18937
    assert sum(len(set(clip.track)) for clip in regions) == 158


def test_ped2_masks_agree_with_its_labels(data_root):
    dataset = load("ucsd", data_root, subset="ped2")
    assert (len(joined(dataset)), joined(dataset).sum()) == (2010, 1648)
    for truth in dataset.truth.values():
        np.testing.assert_array_equal(truth.masks().marked, truth.labels)


def test_umn_has_fifty_anomalous_frames_a_clip(data_root):
    dataset = load("umn", data_root / "umn")
    assert (joined(dataset).sum(), len({clip.scene for clip in dataset.train})) == (550, 3)

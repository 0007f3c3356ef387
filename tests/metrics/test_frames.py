import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve

from vadjax import metrics
from vadjax.regions import Heat, Regions


def scored(seed, frames=300):
    rng = np.random.default_rng(seed)
    labels = rng.random(frames) < 0.3
    # Fewer digits make more ties.
    return labels, np.round(labels + rng.normal(size=frames), seed % 4)


@pytest.mark.parametrize("seed", range(8))
def test_auc_and_eer_equal_scikit_learn(seed):
    labels, scores = scored(seed)
    false, true, _ = roc_curve(labels, scores)
    crossing = brentq(lambda x: 1 - x - np.interp(x, false, true), 0, 1)
    assert metrics.auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
    assert metrics.eer(labels, scores) == pytest.approx(crossing, abs=1e-9)


@pytest.mark.parametrize(
    ("scores", "auc", "eer"),
    [
        ([0, 0, 1, 1], 1, 0),
        ([1, 1, 0, 0], 0, 1),
        ([3, 3, 3, 3], 0.5, 0.5),
        ([-np.inf, -np.inf, -np.inf, 1], 0.75, 1 / 3),
    ],
)
def test_extreme_rankings(scores, auc, eer):
    labels = np.array([False, False, True, True])
    assert (metrics.auc(labels, scores), metrics.eer(labels, scores)) == pytest.approx((auc, eer))


@pytest.mark.parametrize(
    ("labels", "scores"), [([1, 1], [0, 1]), ([0, 1], [0, np.nan]), ([0, 1], [0])]
)
def test_no_curve_from_unfit_input(labels, scores):
    with pytest.raises(ValueError, match="ROC"):
        metrics.roc(labels, scores)


def test_macro_auc_pads_each_clip():
    labels, scores = scored(3)
    padded = roc_auc_score([*labels, 0, 1], [*scores, -1e9, 1e9])
    result = metrics.macro_auc([labels, np.ones(5, bool)], [scores, np.arange(5.0)])
    assert result == pytest.approx((padded + 1) / 2)


def test_a_thinned_curve_keeps_its_ends_and_area():
    curve = metrics.roc(*scored(3, 20_000))
    thin = curve.thinned(100)
    assert len(thin.x) <= 100 < len(curve.x)
    assert (thin.x[0], thin.y[0], thin.x[-1], thin.y[-1]) == (0, 0, 1, 1)
    assert thin.area == pytest.approx(curve.area, abs=1e-3)


def test_a_frame_scores_as_its_highest_region():
    regions = Regions.of([2, 0, 2], np.zeros((3, 4)), [5, 1, 3], "motion")
    assert metrics.frame_scores(regions, 4, -1).tolist() == [1, -1, 5, -1]


@pytest.mark.parametrize("sigma", [0.1, 0.9, 3, 7.5])
@pytest.mark.parametrize("frames", [1, 5, 200])
def test_smoothing_equals_scipy(sigma, frames):
    raw = np.random.default_rng(frames).normal(size=frames)
    expected = gaussian_filter1d(raw, sigma, mode="reflect", truncate=3)
    np.testing.assert_allclose(metrics.smooth(raw, sigma), expected, atol=1e-12)


def test_smoothing_a_part_gives_the_same_bits_away_from_its_ends():
    raw, radius = np.random.default_rng(0).normal(size=200), metrics.smoothing_radius(7.5)
    part, whole = metrics.smooth(raw[13:120], 7.5), metrics.smooth(raw, 7.5)
    np.testing.assert_array_equal(part[radius:-radius], whole[13 + radius : 120 - radius])
    assert set(metrics.smooth(np.full(50, 0.1), 7.5)) == {0.1}


def swept_pixels(maps, masks):
    """Lowers the threshold through every score, as the criterion is worded."""
    strict, pixel = np.full((2, len(maps)), -np.inf)
    for threshold in np.unique(maps[np.isfinite(maps)]):
        for frame, (flagged, mask) in enumerate(zip(maps >= threshold, masks, strict=True)):
            inside = flagged[mask] if mask.any() else flagged.any(keepdims=True)
            strict[frame] = threshold if inside.any() else strict[frame]
            pixel[frame] = threshold if 5 * inside.sum() >= 2 * inside.size else pixel[frame]
    return strict, pixel


def random_masks(rng):
    masks = np.zeros((12, 18, 25), bool)
    for mask in masks[::2]:
        top, left = rng.integers(0, 12, 2)
        mask[top : top + 6, left : left + 9] = rng.random((6, 9)) < 0.7
    return masks


@pytest.mark.parametrize("seed", range(4))
def test_pixel_scores_of_boxes_equal_a_sweep(seed):
    rng = np.random.default_rng(seed)
    masks, corner = random_masks(rng), rng.integers(-5, 20, (60, 2))
    boxes = np.hstack([corner, corner + rng.integers(0, 14, (60, 2))])
    boxes = boxes[(boxes[:, 2:] >= 0).all(axis=1) & (boxes[:, 1] < 18)]
    frames = rng.integers(2, 12, len(boxes))
    regions = Regions.of(frames, boxes, rng.normal(size=len(boxes)), "shape")
    maps, (y, x) = np.full(masks.shape, -np.inf), np.indices(masks.shape[1:])
    for frame, box, score in zip(frames, boxes, regions.score, strict=True):
        inside = (x >= box[0]) & (y >= box[1]) & (x <= box[2]) & (y <= box[3])
        maps[frame][inside] = np.maximum(maps[frame][inside], score)
    result = metrics.pixel_scores(regions, metrics.Masks.of(masks))
    np.testing.assert_array_equal(result, swept_pixels(maps, masks))


@pytest.mark.parametrize("seed", range(4))
def test_pixel_scores_of_heat_equal_a_sweep(seed):
    rng = np.random.default_rng(seed)
    masks, frames = random_masks(rng), np.arange(3, 12)
    grid = rng.random((9, 4, 6)) * (rng.random((9, 4, 6)) < 0.6)
    maps = np.full(masks.shape, -np.inf)
    for y, x in np.ndindex(18, 25):
        block = grid[:, int((y + 0.5) * 4 / 18), int((x + 0.5) * 6 / 25)]
        maps[frames, y, x] = np.where(block > 0, block, -np.inf)
    result = metrics.pixel_scores(Heat(frames, grid), metrics.Masks.of(masks))
    np.testing.assert_array_equal(result, swept_pixels(maps, masks))

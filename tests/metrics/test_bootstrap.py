import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from vadjax import metrics
from vadjax.datasets import Dataset, Truth
from vadjax.evaluation.predictions import Prediction
from vadjax.evaluation.protocol import evaluate
from vadjax.metrics import Matches, bootstrap


def repeated(clips, count):
    return [clip for clip, times in zip(clips, count, strict=True) for _ in range(int(times))]


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_each_draw_has_the_auc_and_eer_of_its_clips_joined(digits, monkeypatch):
    monkeypatch.setattr(bootstrap, "_POINTS_AT_ONCE", 200)
    rng = np.random.default_rng(digits)
    labels = [rng.random(n) < share for n, share in ((30, 0.5), (9, 0), (0, 0), (14, 1), (20, 0))]
    scores = [np.round(rng.normal(clip), digits) for clip in labels]
    scores[0][:4] = -np.inf
    counts = bootstrap.draw_clips(5, 60)
    aucs, eers = bootstrap.auc_and_eer(labels, scores, counts)
    assert 0 < np.isnan(aucs).sum() < 20
    for count, auc, eer in zip(counts, aucs, eers, strict=True):
        truth, score = (np.concatenate(repeated(part, count)) for part in (labels, scores))
        if truth.all() or not truth.any():
            assert np.isnan([auc, eer]).all()
        else:
            assert auc == pytest.approx(roc_auc_score(truth, np.maximum(score, -99)))
            assert eer == pytest.approx(metrics.eer(truth, score))


@pytest.mark.parametrize(("false", "digits"), [(0, 1), (5, 9), (90, 0), (90, 9)])
def test_each_draw_has_the_region_criteria_of_its_clips(false, digits):
    rng = np.random.default_rng(false)

    def scores(count, missed=0.0):
        return np.where(rng.random(count) < missed, -np.inf, rng.normal(size=count).round(digits))

    clips = [Matches(scores(n, 0.2), scores(n // 4, 0.2), scores(false)) for n in (20, 8, 12, 16)]
    frames, counts = [20, 30, 40, 25], bootstrap.draw_clips(4, 20)
    for count, *areas in zip(counts, *bootstrap.rbdc_and_tbdc(clips, frames, counts), strict=True):
        curves = metrics.detection_curves(repeated(clips, count), int(count @ frames))
        assert areas == pytest.approx([curve.area for curve in curves])


@pytest.mark.parametrize("clips", [8, 100])
def test_the_interval_of_a_mean_is_students(clips):
    values = 0.5 + 0.1 * stats.norm.ppf((np.arange(clips) + 0.5) / clips)
    means = bootstrap.draw_clips(clips, 20_000) @ values / clips
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert bootstrap.interval(means, clips) == pytest.approx(
        expected, abs=0.02 * (expected.high - expected.low)
    )


def test_more_frames_of_the_same_clips_make_the_auc_no_surer():
    rng = np.random.default_rng(0)
    labels = np.arange(40) >= 25
    scores = {str(n): rng.normal(labels * rng.uniform(0, 3)) for n in range(12)}

    def measured(times):
        truth = dict.fromkeys(scores, Truth(40 * times, labels.repeat(times)))
        found = {name: Prediction(*[score.repeat(times)] * 2) for name, score in scores.items()}
        return evaluate(Dataset("toy", [], truth=truth), found, {})

    result = measured(1)
    assert result["auc_interval"][0] + 0.03 < result["auc"] < result["auc_interval"][1] - 0.03
    assert measured(10)["auc_interval"] == pytest.approx(result["auc_interval"])
    assert result["clip_auc"] == pytest.approx(
        {name: roc_auc_score(labels, score) for name, score in scores.items()}
    )

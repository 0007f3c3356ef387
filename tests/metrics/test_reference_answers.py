import numpy as np
import pytest

from tests.datasets.trees import load
from vadjax import evaluate_scores
from vadjax.evaluation.predictions import read_predictions
from vadjax.evaluation.protocol import evaluate

pytestmark = pytest.mark.real_data


def shanghaitech(data_root, predictions):
    dataset = load("shanghaitech", data_root / "shanghaitech")
    return evaluate(dataset, *read_predictions(data_root / "reference" / predictions, dataset, 0.3))


def test_region_criteria_equal_the_reference_script(data_root):
    result = shanghaitech(data_root, "shanghaitech_detections")
    assert (result["rbdc"], result["tbdc"]) == pytest.approx(
        (0.5232698637, 0.8510978626), abs=1e-10
    )
    assert (result["frames"], result["hr"]["frames"], result["hr"]["clips"]) == (40791, 38697, 101)


def test_mulde_has_its_published_auc(data_root):
    auc = shanghaitech(data_root, "mulde_shanghaitech.npz")["auc"]
    assert auc == pytest.approx(0.789810, abs=1e-6)


def test_ammcnet_has_its_published_auc(data_root):
    truth = load("avenue", data_root / "avenue", labels="intervals").truth
    series = np.load(data_root / "reference" / "ammcnet_avenue.npz")

    def stretched(values):
        return (values - values.min()) / np.ptp(values)

    psnr, commit = (
        stretched(np.concatenate([stretched(series[f"{kind}/{name}"])[4:] for name in truth]))
        for kind in ("psnr", "commit")
    )
    normality = 0.96 * psnr + 0.04 * (1 - commit)
    normality[1:] = 0.35 * normality[:-1] + 0.65 * normality[1:]
    settings = {"data.name": "avenue", "data.labels": "intervals"}
    result = evaluate_scores(normality, settings, skip_first=4, higher_is_normal=True)
    assert result["auc"] == pytest.approx(0.86566, abs=1e-5)

import cv2
import numpy as np
import pytest

from vadjax.motion.matting import knn_matte


def blob():
    """A reddish disc on a greenish ground, its true mask, and a trimap with a wide unknown ring."""
    y, x = np.mgrid[:48, :64]
    radius = np.hypot(x - 30, y - 22)
    alpha = cv2.GaussianBlur((radius < 12).astype(float), (0, 0), 0.7)[..., None]
    image = alpha * (40, 60, 190) + (1 - alpha) * (70, 150, 60)
    image = (image + np.random.default_rng(0).normal(0, 12, image.shape)).clip(0, 255)
    return image.astype(np.uint8), radius < 12, radius < 6, (radius >= 6) & (radius < 16)


def test_the_matte_finds_the_edge():
    image, truth, sure, unknown = blob()
    alpha = knn_matte(image, sure, unknown)
    assert np.mean((alpha > 0.5)[unknown] == truth[unknown]) > 0.96
    np.testing.assert_array_equal(knn_matte(image, sure, np.zeros_like(unknown)), sure)


@pytest.mark.slow
def test_the_matte_agrees_with_pymatting():
    from pymatting import estimate_alpha_knn

    image, _, sure, unknown = blob()
    oracle = estimate_alpha_knn(image / 255, sure + 0.5 * unknown)
    assert np.abs(knn_matte(image, sure, unknown) - oracle)[unknown].mean() < 0.03

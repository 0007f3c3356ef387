import cv2
import numpy as np

from vadjax.tracks.descriptors import centre_of_mass, radii, shape_contexts, with_radii

ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
CIRCLE = np.stack([np.sin(ANGLES), -np.cos(ANGLES)], -1)


def blobs(count):
    rng = np.random.default_rng(0)
    waves = sum(
        rng.uniform(0, 8, (count, 1)) * np.sin(k * ANGLES + rng.uniform(0, 6, (count, 1)))
        for k in (1, 2, 3, 5)
    )
    return ((40 + waves)[..., None] * CIRCLE * (0.5, 1) + 80).astype(np.float16)


def plain_shape_context(outline, unit=None):
    closed = np.vstack([outline, outline[:1]]).astype(float)
    x, y = (np.interp(np.arange(100) * 2.56, np.arange(257), axis) for axis in closed.T)
    rays = (x + 1j * y)[None] - (x + 1j * y)[:, None]
    rays = rays[~np.eye(100, dtype=bool)].reshape(100, 99)
    rays /= unit or np.abs(rays).mean()
    bins = [(0, 1 / 8, 1 / 4, 1 / 2, 1, 99), np.linspace(0, 2 * np.pi, 13)]
    counts = [np.histogram2d(np.abs(r), np.angle(r) % (2 * np.pi), bins)[0] for r in rays]
    return np.reshape(counts, (100, 60))


def test_the_centre_is_that_of_the_area():
    outlines = blobs(8)
    moments = [cv2.moments(outline.astype(np.float32)) for outline in outlines]
    expected = [(m["m10"] / m["m00"], m["m01"] / m["m00"]) for m in moments]
    np.testing.assert_allclose(centre_of_mass(outlines), expected, atol=1e-3)


def test_a_circle_has_one_radius_wherever_it_lies():
    np.testing.assert_allclose(radii(30 * CIRCLE[None] + (200, 50)), 30, rtol=1e-5)


def test_radii_rebuild_their_outline():
    outlines = blobs(3)
    rebuilt = with_radii(outlines, radii(outlines)[:, ::4])
    np.testing.assert_allclose(rebuilt, outlines[:, ::4], atol=1e-3)


def test_shape_contexts_match_plain_histograms():
    outlines = blobs(32)
    counts = np.asarray(shape_contexts(outlines))
    assert (counts.sum(-1) == 99).all()
    for ours, outline in zip(counts[:4], outlines, strict=False):
        # Float32 may put a point that lies on a border into the next bin.
        assert np.abs(ours - plain_shape_context(outline)).sum() <= 8


def test_rings_may_be_in_a_given_unit():
    outlines, units = blobs(3), np.float32([20, 45, 300])
    for ours, outline, unit in zip(shape_contexts(outlines, units), outlines, units, strict=True):
        assert np.abs(ours - plain_shape_context(outline, unit)).sum() <= 8


def test_shape_contexts_ignore_size_but_not_rotation():
    outlines = blobs(32)
    np.testing.assert_array_equal(shape_contexts(2 * outlines), shape_contexts(outlines))
    assert (shape_contexts(outlines[..., ::-1]) != shape_contexts(outlines)).mean() > 0.2


def test_a_point_or_a_line_has_finite_descriptors():
    outlines = np.zeros((32, 256, 2), np.float16)
    outlines[1, :, 0] = np.abs(np.arange(256) - 128)
    assert radii(outlines)[0].max() == 0
    assert radii(outlines)[1].max() == 64
    assert np.isfinite(with_radii(outlines, np.ones((32, 64)))).all()
    assert (np.asarray(shape_contexts(outlines)).sum(-1) == 99).all()

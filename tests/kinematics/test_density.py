import numpy as np
from scipy.spatial import cKDTree
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from vadjax.models import density


def clusters(seed):
    generator = np.random.default_rng(seed)
    shear = np.array([[1, 0.8, 0], [0, 0.5, 0], [0, 0.3, 0.7]])
    parts = [generator.standard_normal((1500, 3)) @ shear, generator.normal(6, 0.5, (500, 3))]
    return np.concatenate(parts).astype(np.float32)


def test_the_mixture_is_scikit_learns_and_its_density_scipys():
    points, new = clusters(0), clusters(1)[::20]
    mixture = density.fit_mixture(points, points[[0, -1]])
    oracle = GaussianMixture(2, reg_covar=2e-3, random_state=0).fit(points)
    parts = zip(oracle.weights_, oracle.means_, oracle.covariances_, strict=True)
    expected = -np.log(sum(w * multivariate_normal(m, c).pdf(new) for w, m, c in parts))
    np.testing.assert_allclose(density.mixture_energy(mixture, new), expected, atol=1e-3)


def test_identical_points_give_a_finite_density():
    points = np.ones((2000, 3), np.float32)
    mixture = density.fit_mixture(points, points[:2])
    assert np.isfinite(density.mixture_energy(mixture, clusters(1)[::20])).all()


def test_neighbour_distances_are_a_kd_trees():
    bags, points = clusters(0)[:1995].reshape(-1, 5, 3), clusters(1)[::20]
    nearest = np.array([cKDTree(bags[:, bag]).query(points)[0] for bag in range(5)])
    np.testing.assert_allclose(density.neighbour_distance(bags, points), nearest.mean(0), 1e-5)
    np.testing.assert_allclose(density.isolation(bags, points), np.median(nearest, 0), 1e-5)

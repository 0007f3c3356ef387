"""Two estimates of how unusual a point is: a Gaussian mixture, and bagged nearest neighbours.

Both leave out the most isolated points while fitting, so a few anomalies among the normal ones
are not learnt as normal.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Points = Float[Array, "point feature"]

_EM_STEPS = 30
# Added to every variance: finer structure than this is the noise of the boxes.
_VARIANCE_FLOOR = 2e-3
# Small bags judge isolation coarsely, so that a tight cluster of anomalies cannot vouch for itself.
_COARSE_BAGS = (15, 16)
_BLOCK = 64


class Mixture(NamedTuple):
    """`whitener` is each covariance's inverse Cholesky factor; `log_scale` includes the weight."""

    mean: Float[Array, "component feature"]
    whitener: Float[Array, "component feature feature"]
    log_scale: Float[Array, " component"]


def _log_joint(mixture: Mixture, points: Points) -> Float[Array, "point component"]:
    offsets = points[:, None, :] - mixture.mean[None]
    white = (mixture.whitener[None] * offsets[:, :, None, :]).sum(-1)
    return mixture.log_scale[None] - 0.5 * (white**2).sum(-1)


@jax.jit
def mixture_energy(mixture: Mixture, points: Points) -> Float[Array, " point"]:
    """The negative log density."""
    return -jax.nn.logsumexp(_log_joint(mixture, points), axis=1)


def _maximised(points: Points, share: Float[Array, "point component"]) -> Mixture:
    features, mass = points.shape[1], share.sum(0) + 1e-6
    mean = jnp.einsum("pc,pf->cf", share, points, precision="highest") / mass[:, None]
    offsets = points[:, None, :] - mean[None]
    scatter = jnp.einsum("pcf,pcg->cfg", share[..., None] * offsets, offsets, precision="highest")
    factor = jnp.linalg.cholesky(
        scatter / mass[:, None, None] + _VARIANCE_FLOOR * jnp.eye(features)[None]
    )
    log_volume = jnp.log(jnp.diagonal(factor, axis1=1, axis2=2)).sum(1)
    log_scale = jnp.log(mass / mass.sum()) - log_volume - features / 2 * jnp.log(2 * jnp.pi)
    return Mixture(mean, jnp.linalg.inv(factor), log_scale)


@jax.jit(static_argnames="components")
def fit_mixture(
    key: PRNGKeyArray, points: Points, kept: Bool[Array, " point"], components: int
) -> Mixture:
    """Expectation-maximisation on the kept points, from the cells around some of them."""
    seeds = jax.random.choice(key, points, (components,), replace=False, p=kept / kept.sum())
    nearest = ((points[:, None] - seeds[None]) ** 2).sum(-1).argmin(1)

    def step(_: int, mixture: Mixture) -> Mixture:
        return _maximised(points, jax.nn.softmax(_log_joint(mixture, points)) * kept[:, None])

    start = _maximised(points, jax.nn.one_hot(nearest, components) * kept[:, None])
    return jax.lax.fori_loop(0, _EM_STEPS, step, start)


def _nearest(bags: Float[Array, "bag feature member"], points: Points) -> Float[Array, "point bag"]:
    def of_point(point: Float[Array, " feature"]) -> Float[Array, " bag"]:
        squares = [(bags[:, feature] - point[feature]) ** 2 for feature in range(len(point))]
        return jnp.sqrt(sum(squares[1:], squares[0]).min(axis=1))

    return jax.lax.map(of_point, points, batch_size=_BLOCK)


@jax.jit
def neighbour_distance(
    bags: Float[Array, "bag feature member"], points: Points
) -> Float[Array, " point"]:
    """The mean over bags of the distance to the nearest member: a smooth k-th neighbour."""
    return _nearest(bags, points).mean(axis=1)


@jax.jit(static_argnames="shape")
def draw_bags(
    key: PRNGKeyArray, points: Points, kept: Bool[Array, " point"], shape: tuple[int, int]
) -> Float[Array, "bag feature member"]:
    return jax.random.choice(key, points, shape, p=kept / kept.sum()).swapaxes(1, 2)


@jax.jit
def inliers(key: PRNGKeyArray, points: Points, trimmed: float) -> Bool[Array, " point"]:
    """All but the `trimmed` share of the points that lie farthest from the others."""
    bags = draw_bags(key, points, jnp.ones(len(points), bool), _COARSE_BAGS)
    isolation = jnp.median(_nearest(bags, points), axis=1)
    return isolation <= jnp.quantile(isolation, 1 - trimmed)

"""The contour paper's two recurrent networks (sections 3.3.4 and 3.4.2): 8 tanh neurons each.

States have the examples on their last axis, which fills a CPU's vector registers.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from vadjax.models.layers import UNIFORM, Dense, project, stored, transposed

HIDDEN = 8
NO_LABEL = -1

Square = Float[Array, "hidden hidden"]
Hidden = Float[Array, "hidden example"]
Series = Float[Array, "time hidden example"]


def mix(matrix: Square, state: Hidden) -> Hidden:
    """`matrix @ state`, as a sum that fuses with the rest of a step."""
    return jnp.asarray(sum(matrix[:, unit, None] * state[None, unit] for unit in range(HIDDEN)))


def cell(matrix: Square, state: Hidden, drive: Hidden) -> Hidden:
    return jnp.tanh(drive + mix(matrix, state))


@jax.custom_vjp
def last_state(matrix: Square, drives: Series) -> Hidden:
    return _forward(matrix, drives)[0]


def _forward(matrix: Square, drives: Series) -> tuple[Hidden, tuple[Square, Series, Hidden]]:
    last, before = jax.lax.scan(
        lambda state, drive: (cell(matrix, state, drive), state), jnp.zeros_like(drives[0]), drives
    )
    return last, (matrix, before, last)


def _backward(saved: tuple[Square, Series, Hidden], d_last: Hidden) -> tuple[Square, Series]:
    """Backpropagation through time, with the matrix's gradient as one product after the loop."""
    matrix, before, last = saved
    _, d_drives = jax.lax.scan(
        lambda d_drive, state: (mix(matrix.T, d_drive) * (1 - state**2), d_drive),
        stored(d_last * (1 - last**2)),
        before,
        reverse=True,
    )
    by_unit = stored(d_drives.swapaxes(0, 1)).reshape(HIDDEN, -1)
    return by_unit @ stored(before.swapaxes(1, 2)).reshape(-1, HIDDEN), d_drives


last_state.defvjp(_forward, _backward)


class Elman(nnx.Module):
    """One recurrent layer between `size` inputs and `size` outputs, many to one."""

    def __init__(self, size: int, rngs: nnx.Rngs) -> None:
        self.read = Dense(size, HIDDEN, rngs)
        self.recur = nnx.Param(UNIFORM(rngs.params(), (HIDDEN, HIDDEN)))
        self.write = Dense(HIDDEN, size, rngs)

    def __call__(self, past: Float[Array, "example time size"]) -> Float[Array, "example size"]:
        return self.predict(self.read(past).transpose(1, 2, 0))

    def predict(self, drives: Series) -> Float[Array, "example size"]:
        return self.write(transposed(last_state(self.recur[...], drives)))

    def embed(self, labels: Int[Array, "time example"]) -> Series:
        """The drives of one-hot inputs. `NO_LABEL` gives none, so a fresh state stays at zero."""
        table = self.read.kernel[...] + self.read.bias[...][None]
        return project(jax.nn.one_hot(stored(labels), len(table)), table).swapaxes(1, 2)


def regression_rnn(rngs: nnx.Rngs) -> Elman:
    return Elman(256, rngs)


@dataclass(frozen=True)
class ClassificationRnn:
    clusters: int

    def __call__(self, rngs: nnx.Rngs) -> Elman:
        return Elman(self.clusters, rngs)


def prediction_error(
    model: Elman,
    batch: tuple[Float[Array, "example time size"], Float[Array, "example size"]],
    key: jax.Array,
) -> Float[Array, " example"]:
    past, present = batch
    return ((model(past) - present) ** 2).mean(-1)


def surprise(
    logits: Float[Array, "row cluster"], labels: Int[Array, " row"]
) -> Float[Array, " row"]:
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, logits.shape[1])).sum(-1)


def cross_entropy(
    model: Elman, labels: Int[Array, "example time"], key: jax.Array
) -> Float[Array, " example"]:
    """Of each row's last label, given those before. Short rows begin with `NO_LABEL`."""
    return surprise(model.predict(model.embed(labels[:, :-1].T)), labels[:, -1])


def follow(
    model: Elman,
    labels: Int[Array, " row"],
    restart: Bool[Array, " row"],
    initial: Float[Array, "row hidden"],
) -> tuple[Float[Array, " row"], Float[Array, "row hidden"]]:
    """Each label's surprise and the state after it, for sequences that stand one after another.

    A row marked `restart` follows its `initial` state instead of the row before.
    """

    def step(state: Hidden, row: tuple[Hidden, Array, Hidden]) -> tuple[Hidden, Any]:
        drive, restart, initial = row
        before = jnp.where(restart, initial, state)
        after = cell(model.recur[...], before, drive)
        return after, (before[:, 0], after[:, 0])

    rows = (model.embed(labels[:, None]), restart, initial[..., None])
    _, (before, after) = jax.lax.scan(step, jnp.zeros((HIDDEN, 1)), rows)
    return surprise(model.write(before), labels), after

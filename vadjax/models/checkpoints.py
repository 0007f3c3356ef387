"""What training leaves in a run folder: Orbax checkpoints and TensorBoard curves."""

import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from orbax.checkpoint import v1 as ocp
from tensorboardX import SummaryWriter

from vadjax.core.errors import InputError
from vadjax.core.storage import checkpointing

STEPS_A_POINT = 64  # Of the loss curve: one batch's loss is mostly noise.


class Checkpoints:
    """Keeps the newest checkpoint of the training that `identity` names, and its loss curve."""

    def __init__(self, workdir: Path, identity: str, interval: float) -> None:
        self.folder = workdir.resolve() / "checkpoints" / identity
        self.orbax = ocp.training.Checkpointer(
            self.folder,
            preservation_policy=ocp.training.preservation_policies.LatestN(1),
            cleanup_tmp_directories=True,
        )
        latest = self.orbax.latest
        self.step = latest.step if latest else 0
        # TensorBoard hides the points that a stopped run wrote after its last checkpoint.
        self.curves = SummaryWriter(
            str(workdir / "curves" / identity),
            purge_step=self.step + 1,
            filename_suffix=f".{self.step}",
        )
        self.interval, self.saved_at = interval, time.monotonic()

    def restore(self, fresh: Any) -> Any:
        if not self.step:
            return fresh
        leaves, structure = jax.tree.flatten(fresh)
        try:
            return jax.tree.unflatten(structure, self.orbax.load(self.step, leaves))
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise InputError(f"{self.folder} is damaged; delete it to train afresh") from error

    def plot(self, step: int, losses: Float[np.ndarray, " step"], held_out: float | None) -> None:
        """Takes the losses of the steps that end at `step`."""
        for at in range(0, len(losses), STEPS_A_POINT):
            part = losses[at : at + STEPS_A_POINT]
            self.curves.add_scalar("loss", part.mean(), step - len(losses) + at + len(part))
        if held_out is not None:
            self.curves.add_scalar("held_out_loss", held_out, step)

    def record(self, step: int, state: Any, last: bool) -> None:
        """Saves the state after `step` steps, if it is time to."""
        if last or time.monotonic() - self.saved_at >= self.interval:
            with checkpointing(self.folder):
                self.orbax.save(step, jax.tree.leaves(state), force=True)
            self.curves.flush()
            self.step, self.saved_at = step, time.monotonic()

    def close(self) -> None:
        self.curves.close()
        with checkpointing(self.folder):
            self.orbax.close()

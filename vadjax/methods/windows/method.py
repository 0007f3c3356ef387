"""What all models of track windows share: training, streaming and the regions."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from vadjax.config.windows import check
from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.methods.interface import Cue, State, TooLittleData
from vadjax.methods.kinematics.windows import Reach, extended
from vadjax.methods.windows.inputs import BOXES, FEATURES, Windows, offsets_at, scale_of, windows_of
from vadjax.models.batches import Examples, map_rows
from vadjax.models.network import Network, Weights, assemble, bound, infer
from vadjax.models.trainer import Loss, Objective, Recipe, train
from vadjax.regions import Findings, Regions
from vadjax.sensors import Need, sensor_of

log = logging.getLogger(__name__)

RECIPE = Recipe(epochs=200, batch_size=128, learning_rate=3e-3, max_steps=5000, schedule="cosine")
FEWEST_WINDOWS = 50
_BATCHES = (16, 512)  # Windows a call: a live frame's, and a stored chunk's.


def squared_error(
    model: Any, windows: Float[Array, "window step channel"], key: Array
) -> Float[Array, " window"]:
    return ((model(windows) - windows) ** 2).mean(axis=(1, 2))


class Carry(NamedTuple):
    """`weights` are on the device. `recent` holds the frames that windows still reach."""

    weights: Weights
    recent: Footage | None
    scored: int


class WindowModel:
    """Makes a method of a Flax network that reads a window of each track around each frame.

    Windows are float32 of shape (window, step, channel). The channels are those of each input in
    turn, standardised on the training footage, and a last one that is 0 where the track is
    missing. Such a step repeats the nearest one that is not.

    Args:
        network: Builds the `nnx.Module` from a window's (steps, channels) and an `nnx.Rngs`.
        loss: From the model, windows and a random key to one number for each window. Its mean is
            minimised. The default suits a network that returns the windows that it expects.
        recipe: The epochs, batch size, learning rate and optimiser; `config.train` overrides it.
        score: Like `loss`, which it is by default. Every window gets the same key.
        inputs: In place of `config.windows.inputs`. Besides its choices, it takes sensors whose
            tables have a `track` and a vector of `features` for each row.
    """

    cue = Cue("windows", "unusual track")
    cross_fit = False

    def __init__(
        self,
        config: ConfigDict,
        network: Callable[[tuple[int, int], nnx.Rngs], Any],
        loss: Loss = squared_error,
        recipe: Recipe = RECIPE,
        score: Loss | None = None,
        inputs: Sequence[Need] = (),
    ) -> None:
        self.settings, self.recipe = check(config.windows), recipe.configured(config)
        self.network, self.loss, self.score = network, loss, score or loss
        self.inputs = (inputs,) if isinstance(inputs, str) else inputs or self.settings.inputs
        self.needs = frozenset({BOXES, *self.inputs} - {FEATURES})
        self._tables = {sensor_of(need).name for need in self.needs}

    def delay(self, fps: float) -> int:
        return max(int(offsets_at(self.settings, fps)[-1]), 0)

    def fit(
        self, normal: Sequence[Footage], workdir: Path | None, held_out: Sequence[Footage] = ()
    ) -> State:
        windows = self._all_windows(normal)
        if windows is None or len(windows.row) < FEWEST_WINDOWS:
            raise TooLittleData(f"a model of windows needs {FEWEST_WINDOWS} on tracks that last")
        log.info("Learning from %d windows", len(windows.row))
        state: State = {"scale": scale_of(windows)}
        objective = Objective(self._network(state), self.loss)
        unseen = self._all_windows(held_out, windows.values.shape[1])
        examples, watched = _examples(windows, state), unseen and _examples(unseen, state)
        trained = train(objective, examples, self.recipe, workdir, watched)
        return state | {"weights": trained.weights, "loss_curves": [trained.curve]}

    def flax_module(self, state: State) -> Any:
        return assemble(self._network(state), jax.device_put(state["weights"]), jax.random.key(0))

    def start(self, state: State, clip: Clip) -> Carry:
        return Carry(jax.device_put(state["weights"]), None, 0)

    def push(self, state: State, carry: Carry, chunk: Footage) -> tuple[Carry, Findings]:
        recent, fps = extended(carry.recent, chunk, self._tables), chunk.clip.fps
        stop = max(recent.stop - self.delay(fps), carry.scored)
        findings = self._findings(state, carry._replace(recent=recent), stop)
        keep = max(stop + int(offsets_at(self.settings, fps)[0]) - Reach.at(fps).lag, recent.start)
        return Carry(carry.weights, recent.between(keep, recent.stop), stop), findings

    def flush(self, state: State, carry: Carry) -> Findings:
        return self._findings(state, carry, carry.recent.stop if carry.recent else 0)

    def _network(self, state: State) -> Network:
        return bound(self.network, (self.settings.steps, state["scale"].shape[1] + 1))

    def _windows(self, footage: Footage | None, start: int, stop: int) -> Windows | None:
        """Of frames `start` to `stop - 1`, if there are any."""
        if footage is None or not footage.tracks.between(start, stop):
            return None
        rows = np.arange(*np.searchsorted(footage.tracks.frame, [start, stop]))
        windows = windows_of(footage, rows, self.inputs, self.settings)
        return windows if len(windows.row) else None

    def _all_windows(self, footage: Sequence[Footage], width: int = 0) -> Windows | None:
        parts: list[Windows] = []
        for part in footage:
            if windows := self._windows(part, part.start, part.stop):
                parts.append(windows)
                _check_width(windows, width or parts[0].values.shape[1], part.clip)
        return Windows.join(parts) if parts else None

    def _findings(self, state: State, carry: Carry, stop: int) -> Findings:
        footage, windows = carry.recent, self._windows(carry.recent, carry.scored, stop)
        if footage is None or windows is None:
            return Findings(Regions.empty())
        _check_width(windows, state["scale"].shape[1], footage.clip)
        windows, rows = windows.standardised(state["scale"]), footage.tracks[windows.row]
        run = partial(infer, self._network(state), bound(_each_alone, self.score), carry.weights)
        size = _BATCHES[len(rows) > 8 * _BATCHES[0]]
        score = map_rows(lambda chosen: run(windows.load(chosen)), np.arange(len(rows)), size)
        return Findings(
            Regions.of(
                rows.frame, rows.box, score, self.cue.name, track=rows.track, category=rows.category
            )
        )


def _each_alone(
    score: Loss, model: Any, windows: Float[Array, "window step channel"]
) -> Float[Array, " window"]:
    """So that neither random numbers nor a slip over axes tie a score to its place in a batch."""

    def of_one(model: Any, window: Array) -> Array:
        return score(model, window[None], jax.random.key(0))

    scores = nnx.vmap(of_one, in_axes=(None, 0))(model, windows)
    if scores.shape != (len(windows), 1):
        raise InputError("the score must give one number for each window")
    return scores[:, 0]


def _examples(windows: Windows, state: State) -> Examples:
    return Examples.shuffled(len(windows.row), windows.standardised(state["scale"]).load)


def _check_width(windows: Windows, usual: int, clip: Clip) -> None:
    if (width := windows.values.shape[1]) != usual:
        raise InputError(f"{clip.name} has {width} numbers a row, and the training clips {usual}")

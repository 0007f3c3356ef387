"""What all contour models share: choosing and scaling outlines, streaming, and the regions."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from vadjax.config.contour import check
from vadjax.core.clip import Clip
from vadjax.core.footage import Footage
from vadjax.core.tracks import OUTLINE_POINTS, Tracks
from vadjax.methods.contour import scale
from vadjax.methods.contour.contours import KEPT, UNTRACED, Contours, longest_step, select, tally
from vadjax.methods.interface import Cue, State, TooLittleData
from vadjax.models.batches import Examples
from vadjax.models.network import Network, assemble
from vadjax.models.trainer import Objective, Recipe, Trained, train
from vadjax.regions import SKETCH_POINTS, Findings, Regions
from vadjax.tracks.descriptors import with_radii

log = logging.getLogger(__name__)

FEWEST_CONTOURS = 16  # One batch of the TAE.
SKETCH = slice(None, None, OUTLINE_POINTS // SKETCH_POINTS)


class TrainingSetup(NamedTuple):
    """What the trainer is to learn, and the arrays that the model fitted without it.

    Attributes:
        examples_of: Makes such examples of other contours, for the held-out loss.
    """

    objective: Objective
    examples: Examples
    fitted: State
    examples_of: Callable[[Sequence[Contours]], Examples] | None = None


class OutlineScores(NamedTuple):
    """A score for each row of some contours.

    Attributes:
        expected: The scaled radii that it expected, if it predicts any.
        memory: For each sequence, what it needs to go on with it in the next chunk.
    """

    score: Float[np.ndarray, " row"]
    expected: Float[np.ndarray, "row point"] | None = None
    memory: Sequence[Any] = ()


class Carry(NamedTuple):
    """`model` is on the device. `recent` holds the last frame and memory of each live track."""

    clip: Clip
    model: State
    waiting: list[Tracks]
    recent: dict[int, tuple[int, Any]]
    counts: Counter[str]


class ContourMethod:
    """A `Method` that scores each outline. Subclasses give `network`, `prepare` and `score`.

    Attributes:
        has_clusters: Whether `prepare` clusters a sample, which differs from seed to seed.
    """

    network: Network
    needs = frozenset({"outlines"})
    cue = Cue("shape", "unusual shape")
    cross_fit = False
    needs_whole_tracks = False
    has_clusters = False

    def __init__(self, config: ConfigDict, recipe: Recipe) -> None:
        """Fields of `config.train` that are set replace those of the model's `recipe`."""
        self.settings = check(config.contour)
        self.recipe = recipe.configured(config)
        self.waits = (
            self.needs_whole_tracks or self.settings.scale == "video" or self.settings.min_track > 1
        )

    def prepare(self, pieces: Sequence[Contours]) -> TrainingSetup:
        raise NotImplementedError

    def score(self, model: State, contours: Contours, past: Sequence[Any]) -> OutlineScores:
        """`past` has, for each sequence, its memory from the last chunk, or None if it is new."""
        raise NotImplementedError

    def network_of(self, model: State) -> Network:
        """To be overridden where the network's shape depends on what `prepare` fitted."""
        return self.network

    def flax_module(self, state: State) -> Any:
        weights = jax.device_put(state["model"]["weights"])
        return assemble(self.network_of(state["model"]), weights, jax.random.key(0))

    def delay(self, fps: float) -> int | None:
        return None if self.waits else 0

    def fit(
        self, normal: Sequence[Footage], workdir: Path | None, held_out: Sequence[Footage] = ()
    ) -> State:
        setup, unseen, state_of = self.set_up(normal, held_out)
        return state_of(train(setup.objective, setup.examples, self.recipe, workdir, unseen))

    def set_up(
        self, normal: Sequence[Footage], held_out: Sequence[Footage] = ()
    ) -> tuple[TrainingSetup, Examples | None, Callable[[Trained], State]]:
        """All of fitting but the network; held-out examples; and what makes the whole state."""
        pieces, groups, counts = self._selected(normal)
        if counts[KEPT] < FEWEST_CONTOURS:
            raise TooLittleData(
                f"the normal footage has {tally(counts)}, and at least {FEWEST_CONTOURS} are "
                "needed; give more footage in which objects are seen"
            )
        log.info("Learning from %s", tally(counts))
        by_video = self.settings.scale == "video"
        scales = scale.measure(pieces, groups, 1.0 if by_video else self.settings.scale_quantile)
        setup, unseen = self.prepare(scale.applied(scales, pieces, groups)), None
        pieces, groups, _ = self._selected(held_out)
        if pieces and setup.examples_of:
            own = scale.measure(pieces, groups, 1.0) if by_video else scales
            unseen = setup.examples_of(scale.applied(own, pieces, groups))

        def state_of(trained: Trained) -> State:
            model = setup.fitted | {"weights": trained.weights}
            return {"model": model, "loss_curves": [trained.curve]} | (
                {} if by_video else {"scales": scales}
            )

        return setup, unseen, state_of

    def _selected(
        self, footage: Sequence[Footage]
    ) -> tuple[list[Contours], list[str], Counter[str]]:
        """The contours of each part that has any, and the group whose scale they share."""
        pieces, groups, counts = [], [], Counter[str]()
        for part in footage:
            contours, counted = select(part.tracks, part.clip.fps, self.settings)
            counts.update(counted)
            if len(contours):
                pieces.append(contours)
                by_video = self.settings.scale == "video"
                groups.append(f"{part.scene}/{part.clip.name}" if by_video else part.scene)
        return pieces, groups, counts

    def start(self, state: State, clip: Clip) -> Carry:
        return Carry(clip, jax.device_put(state["model"]), [], {}, Counter())

    def push(self, state: State, carry: Carry, chunk: Footage) -> tuple[Carry, Findings]:
        if self.waits:
            carry.waiting.append(chunk.tracks)
            return carry, Findings(Regions.empty())
        regions, recent = self.score_table(state, carry, chunk.tracks)
        oldest = chunk.stop - longest_step(carry.clip.fps, self.settings)
        live = {track: last for track, last in recent.items() if last[0] >= oldest}
        return carry._replace(recent=live), Findings(regions)

    def flush(self, state: State, carry: Carry) -> Findings:
        regions, _ = self.score_table(state, carry, Tracks.join(carry.waiting or [Tracks.empty()]))
        # Extraction has reported the rows that it could not trace.
        if carry.counts.total() > carry.counts[KEPT] + carry.counts[UNTRACED]:
            log.info("Scoring %s: %s", carry.clip.name, tally(carry.counts))
        return Findings(regions)

    def score_table(
        self, state: State, carry: Carry, table: Tracks
    ) -> tuple[Regions, dict[int, tuple[int, Any]]]:
        """The table's regions, and `carry.recent` brought up to date."""
        contours, counts = select(table, carry.clip.fps, self.settings)
        carry.counts.update(counts)
        if not len(contours):
            return Regions.empty(), carry.recent
        scene = carry.clip.scene
        scales = state.get("scales") or scale.measure([contours], [scene], 1.0)
        contours = contours.scaled(scale.look_up(scales, scene, contours))
        tracks = contours.tracks.track[contours.rows[contours.bounds[:-1]]].tolist()
        frames = contours.tracks.frame[contours.rows]
        step = longest_step(carry.clip.fps, self.settings)
        past = []
        for track, first in zip(tracks, frames[contours.bounds[:-1]], strict=True):
            last, memory = carry.recent.get(track, (first, None))
            past.append(memory if first - last <= step else None)
        scored = self.score(carry.model, contours, past)
        ends = zip(frames[contours.bounds[1:] - 1].tolist(), scored.memory, strict=False)
        return regions_of(contours, scored), carry.recent | dict(zip(tracks, ends, strict=False))


def regions_of(contours: Contours, scored: OutlineScores) -> Regions:
    order = np.argsort(contours.rows)
    rows = contours.tracks[contours.rows[order]]
    expected: Any = np.nan
    if scored.expected is not None:
        lengths = scored.expected[:, SKETCH] * contours.scale[:, None]
        expected = with_radii(rows.outline, lengths[order])
    return Regions.of(
        rows.frame,
        rows.box,
        scored.score[order],
        ContourMethod.cue.name,
        track=rows.track,
        category=rows.category,
        outline=rows.outline[:, SKETCH].copy(),
        expected=expected,
    )

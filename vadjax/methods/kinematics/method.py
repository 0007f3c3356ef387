"""The kinematics method: one density for movement, and each scene's norms for size."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float
from ml_collections import ConfigDict

from vadjax.core.clip import Clip
from vadjax.core.footage import Footage
from vadjax.core.tracks import Tracks
from vadjax.methods.interface import FASTER, Cue, State, TooLittleData
from vadjax.methods.kinematics.norms import Norms, fit_norms, log_size, oversize, usual_size
from vadjax.methods.kinematics.windows import Movements, Reach, extended, movements
from vadjax.models import density
from vadjax.models.batches import map_rows
from vadjax.models.tails import Tail, fit_tail, surprise
from vadjax.motion.view import View
from vadjax.regions import Findings, Regions

MIN_ROWS = 50
ANY = "*"  # The scene and class of the norms that pool them all.
_WORDING = {
    "speed": FASTER,
    "width": "is {:.1f} times wider for its height than is normal",
    "size": "is {:.1f} times the size that is normal here",
}
# The density learns from this many rows, whatever there are, so that it compiles once.
_SAMPLE = 16384
_BATCHES = (64, 1024)
_COARSE_BAGS = (16, 15)  # Members, bags.
_VELOCITIES = 4
# Velocities are compressed above this many body heights a second. Upward ones are foreshortened.
_SPEED_SCALE, _VELOCITY_WEIGHTS = 0.5, np.array([1.0, 1.3], np.float32)
# Below this activity, in body heights a second, a box is more likely furniture than an intruder.
_ACTIVE = 0.05
# A box whose top or bottom is out of the picture says less about how its object moves.
_CUT_TRUST = 0.7
# So does a track that has just begun: most tracking errors are short-lived.
_AGE_TRUST = (0.7, 1.0)
_BODY_LENGTH = 0.7


class Carry(NamedTuple):
    """`recent` holds the frames that windows still reach, and `displaced` a flag for each."""

    recent: Footage | None
    displaced: Bool[np.ndarray, " frame"]
    view: View
    scored: int


class Kinematics:
    needs = frozenset({"boxes"})
    cue = Cue("kinematics", "unusual movement", _WORDING, vouches=True)
    cross_fit = True

    def __init__(self, config: ConfigDict) -> None:
        self._settings, self._seed = config.kinematics, config.seed

    def delay(self, fps: float) -> int:
        return Reach.at(fps).ahead

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        generator, settings = np.random.default_rng(self._seed), self._settings
        groups = _sampled_movements(normal, generator)
        if sum(map(len, groups.values())) < MIN_ROWS:
            raise TooLittleData(f"kinematics needs {MIN_ROWS} boxes on tracks that last a moment")
        norms = {ANY: {ANY: fit_norms(Movements.join(list(groups.values())))}}
        for (scene, category), moves in groups.items():
            if len(moves) >= MIN_ROWS:
                norms.setdefault(scene, {})[category] = fit_norms(moves)
        points = np.concatenate(
            [_features(_norms(norms, *key), moves, False) for key, moves in groups.items()]
        )
        points = np.resize(generator.permutation(points), (_SAMPLE, points.shape[1]))

        # A few anomalies among the normal examples must not be learnt as normal.
        isolation = np.asarray(density.isolation(generator.choice(points, _COARSE_BAGS), points))
        kept = points[isolation <= np.quantile(isolation, 1 - settings.trimmed)]
        velocities = generator.choice(kept[:, :_VELOCITIES], _SAMPLE)
        mixture = density.fit_mixture(velocities, velocities[: settings.components])
        state = {
            "bags": generator.choice(kept, (settings.bag_size, settings.bags)),
            "mixture": jax.device_get(mixture._asdict()),
        }
        tails = [fit_tail(scores)._asdict() for scores in _oddness(state, points)]
        return state | {"tails": tails, "norms": norms}

    def start(self, state: State, clip: Clip) -> Carry:
        return Carry(None, np.zeros(0, bool), View(clip.size, clip.fps), 0)

    def push(self, state: State, carry: Carry, chunk: Footage) -> tuple[Carry, Findings]:
        view, displaced = carry.view, np.zeros(len(chunk), bool)
        for frame, camera in enumerate(chunk.camera):
            view.push(camera)
            displaced[frame] = not view.home
        recent, reach = extended(carry.recent, chunk), Reach.at(chunk.clip.fps)
        carry = Carry(recent, np.r_[carry.displaced, displaced], view, carry.scored)
        stop = max(recent.stop - reach.ahead, carry.scored)
        findings = self._score(state, carry, stop)
        keep = max(stop - reach.behind - reach.lag, recent.start)
        rest = recent.between(keep, recent.stop), carry.displaced[keep - recent.start :]
        return Carry(*rest, view, stop), findings

    def flush(self, state: State, carry: Carry) -> Findings:
        return self._score(state, carry, carry.recent.stop if carry.recent else 0)

    def _score(self, state: State, carry: Carry, stop: int) -> Findings:
        footage, parts = carry.recent, [Regions.empty()]
        if footage is None or not footage.tracks:
            return Findings(parts[0])
        tracks = footage.tracks
        every = movements(footage, np.arange(*np.searchsorted(tracks.frame, [carry.scored, stop])))
        for category in np.unique(tracks.category[every.row]):
            moves = every[tracks.category[every.row] == category]
            norms = _norms(state["norms"], footage.clip.scene, category)
            displaced = carry.displaced[moves.frame - footage.start]
            parts.append(self._regions(state, norms, tracks[moves.row], moves, displaced))
        return Findings(Regions.join(parts))

    def _regions(
        self, state: State, norms: Norms, tracks: Tracks, moves: Movements, displaced: np.ndarray
    ) -> Regions:
        oddness = _oddness(state, _features(norms, moves, displaced))
        pairs = zip(state["tails"], oddness, strict=True)
        movement = np.mean([surprise(Tail(**tail), scores) for tail, scores in pairs], axis=0)
        trust = np.where(moves.cut[:, 1], _CUT_TRUST, 1) * np.interp(moves.seen, (0, 1), _AGE_TRUST)
        height, settings = _height(norms, moves), self._settings

        in_scene, at_place = oversize(norms, moves)
        excess = np.maximum(in_scene - settings.scene_margin, at_place - settings.place_margin)
        active = np.minimum(moves.activity / height / _ACTIVE, 1) * ~displaced
        size = settings.size_weight * np.log1p(np.maximum(excess, 0)) * active

        widening = moves.size[:, 0] / height / norms["aspect"]
        # A scrap of foreground may be flat too, but is not as long as someone is tall.
        whole = ~moves.cut[:, 1] & (moves.size[:, 0] > _BODY_LENGTH * _usual_height(norms, moves))
        flatness = np.log(widening) / norms["aspect_spread"] - settings.aspect_margin
        posture = np.maximum(flatness, 0) ** 2 * whole

        speed = np.linalg.norm(moves.velocity[:, 0], axis=1) / height / norms["speed"]
        growth = np.exp(log_size(moves) - np.minimum(usual_size(norms, moves), norms["size"]))
        causes = [posture > np.maximum(size, 1), (size > 0) & (growth > speed)]
        return Regions.of(
            tracks.frame,
            tracks.box,
            movement * trust + size + posture,
            self.cue.name,
            track=tracks.track,
            category=tracks.category,
            measure=np.select(causes, ["width", "size"], "speed"),
            kind=np.select([*causes, speed > 1], ["fall", "new_object", "fast"], ""),
            ratio=np.select(causes, [widening, growth], speed),
        )


def _sampled_movements(
    normal: Sequence[Footage], generator: np.random.Generator
) -> dict[tuple[str, str], Movements]:
    """An even sample of all rows, by scene and class."""
    share = 2 * _SAMPLE / max(sum(len(part.tracks) for part in normal), 1)
    groups = defaultdict(list)
    for part in normal:
        if part.tracks:
            moves = movements(part, np.flatnonzero(generator.random(len(part.tracks)) < share))
            categories = part.tracks.category[moves.row]
            for category in np.unique(categories):
                groups[part.clip.scene, str(category)].append(moves[categories == category])
    return {key: Movements.join(parts) for key, parts in groups.items()}


def _norms(norms: dict[str, dict[str, Norms]], scene: str, category: str) -> Norms:
    return norms.get(scene, {}).get(category) or norms[ANY][ANY]


def _height(norms: Norms, moves: Movements) -> Float[np.ndarray, " row"]:
    """A box that the border cuts is taken to be no smaller than usual."""
    return np.maximum(moves.size[:, 1], _usual_height(norms, moves) * moves.cut[:, 1])


def _usual_height(norms: Norms, moves: Movements) -> Float[np.ndarray, " row"]:
    return np.exp(usual_size(norms, moves)) / np.sqrt(norms["aspect"])


def _features(
    norms: Norms, moves: Movements, displaced: np.ndarray | bool
) -> Float[np.ndarray, "row 6"]:
    """Velocity in body heights a second over both windows, then log aspect and log height."""
    height = _height(norms, moves)
    velocity = np.arcsinh(moves.velocity / height[:, None, None] / _SPEED_SCALE) * _VELOCITY_WEIGHTS
    aspect = np.maximum(moves.size[:, 0] / height, norms["aspect"] * moves.cut[:, 0])
    height = np.where(displaced, np.clip(height, *norms["heights"][::2]), height)
    columns = [velocity.reshape(-1, _VELOCITIES), np.log(aspect), np.log(height)]
    return np.column_stack(columns).astype(np.float32)


def _oddness(state: State, points: Float[np.ndarray, "row 6"]) -> list[Float[np.ndarray, " row"]]:
    """In batches of one of two sizes, so that no number of rows compiles anew."""
    mixture, size = density.Mixture(**state["mixture"]), _BATCHES[len(points) > 4 * _BATCHES[0]]
    return [
        map_rows(partial(density.neighbour_distance, state["bags"]), points, size),
        map_rows(partial(density.mixture_energy, mixture), points[:, :_VELOCITIES], size),
    ]

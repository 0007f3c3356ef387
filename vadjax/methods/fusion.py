"""The default method: several cues side by side, and the rules that join their scores."""

import logging
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from vadjax.config import override
from vadjax.config.methods import Choice, cue_choices
from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.core.rows import same_frame
from vadjax.methods import build_method
from vadjax.methods.interface import Cue, Method, State, TooLittleData
from vadjax.regions import NO_TRACK, Findings, Regions
from vadjax.sensors import Need

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fusion:
    """Its state holds that of each cue that had enough to learn from.

    Attributes:
        methods: By the names of their cues.
        kept: The states of the cues that are not to be fitted again.
    """

    methods: Mapping[str, Method]
    agreement: float
    blob_discount: float
    kept: State = field(default_factory=dict)
    cross_fit = True

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset(need for method in self.methods.values() for need in method.needs)

    def only(self, names: Collection[str]) -> "Fusion":
        return replace(self, methods={n: m for n, m in self.methods.items() if n in names})

    def keeping(self, state: State) -> "Fusion":
        """A copy whose costly cues stay as they are in `state`."""
        return replace(self, kept={n: s for n, s in state.items() if not self.methods[n].cross_fit})

    def delay(self, fps: float) -> int | None:
        delays = [method.delay(fps) for method in self.methods.values()]
        return None if None in delays else max(delay or 0 for delay in delays)

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        state, shortages = dict(self.kept), []
        fits = {n: partial(m.fit, normal, None) for n, m in self.methods.items() if n not in state}
        # The cues compile and fit side by side. A network trains here, where Ctrl-C reaches it.
        with ThreadPoolExecutor() as pool:
            quick = {n: pool.submit(fit) for n, fit in fits.items() if self.methods[n].cross_fit}
            for name in sorted(fits, key=lambda name: name in quick):
                try:
                    state[name] = quick[name].result() if name in quick else fits[name]()
                except TooLittleData as error:
                    log.warning("the %s cue steps aside: %s", name, error)
                    shortages.append(str(error))
        if not state:
            raise TooLittleData("; ".join(shortages))
        return {name: state[name] for name in self.methods if name in state}

    def start(self, state: State, clip: Clip) -> dict[str, Any]:
        return {name: self.methods[name].start(own, clip) for name, own in state.items()}

    def push(
        self, state: State, carry: dict[str, Any], chunk: Footage
    ) -> tuple[dict[str, Any], Findings]:
        steps = {name: self.methods[name].push(state[name], carry[name], chunk) for name in state}
        findings = Findings.join([_named(name, found) for name, (_, found) in steps.items()])
        return {name: own for name, (own, _) in steps.items()}, findings

    def flush(self, state: State, carry: dict[str, Any]) -> Findings:
        return Findings.join([_named(n, self.methods[n].flush(state[n], carry[n])) for n in state])

    def combine(self, regions: Regions) -> Regions:
        """Raises each patch by the oddest object in it that a cue vouches for, and names that.

        `regions` must be calibrated and sorted by frame, and hold every cue's rows of its frames.
        """
        cues = [cue for cue in cues_of(self).values() if cue.prior is None]
        if len(cues) < 2 or not any(cue.patches for cue in cues):
            return regions
        patches = np.flatnonzero(np.isin(regions.cue, [cue.name for cue in cues if cue.patches]))
        movers = np.flatnonzero(np.isin(regions.cue, [cue.name for cue in cues if cue.vouches]))
        pairs, others = same_frame(regions.frame[patches], regions.frame[movers])
        patch, mover = patches[pairs], movers[others]
        one, other = regions.box[patch], regions.box[mover]
        touch = ((one[:, :2] < other[:, 2:]) & (other[:, :2] < one[:, 2:])).all(axis=1)
        order = np.flatnonzero(touch)[np.argsort(-regions.score[mover[touch]], kind="stable")]
        patch, first = np.unique(patch[order], return_index=True)
        mover = mover[order][first]

        score, track = regions.score.copy(), regions.track.copy()
        score[patch] += self.agreement * regions.score[mover]
        track[patch] = track[mover]
        # Whichever of the two is the odder explains the patch.
        explainer = np.arange(len(regions))
        explainer[patch] = np.where(regions.score[mover] > regions.score[patch], mover, patch)
        if discount := self.blob_discount:
            # Foreground blobs merge and split, so on their own they need stronger evidence.
            blobs = (regions.track != NO_TRACK) & (regions.category == "object")
            blobs &= np.isin(regions.cue, [cue.name for cue in cues])
            score = np.where(blobs, score + discount * np.expm1(-score / discount), score)
        told = {name: getattr(regions, name)[explainer] for name in ("measure", "kind", "ratio")}
        return replace(regions, score=score, track=track, **told)


def build(config: ConfigDict) -> Fusion:
    if not config.score.tails:
        raise InputError("fusion compares cues by their tails, so config.score.tails must be true")
    methods = {cue.name: build_method(_config_of(cue, config)) for cue in cue_choices(config)}
    return Fusion(methods, config.fusion.agreement, config.fusion.blob_discount)


def cues_of(method: Method) -> dict[str, Cue]:
    """What a method declares, by the names of its regions."""
    if isinstance(method, Fusion):
        parts = method.methods.items()
        return {name: getattr(part, "cue", Cue(name))._replace(name=name) for name, part in parts}
    return {cue.name: cue} if (cue := getattr(method, "cue", None)) else {}


def combined(method: Method, regions: Regions) -> Regions:
    return method.combine(regions) if isinstance(method, Fusion) else regions


def narrowed(method: Method, cues: Collection[str]) -> Method:
    """Fusion with these of its cues alone; any other method as it is."""
    return method.only(cues) if isinstance(method, Fusion) else method


def _config_of(cue: Choice, config: ConfigDict) -> ConfigDict:
    own = config.get(cue.name, {}) if cue.is_renamed else {}
    steps = config.train.max_steps or config.fusion.shape_steps
    changes = {f"{cue.section}.{name}": value for name, value in own.items()}
    return override(config, changes | {"method": cue.method, "train.max_steps": steps})


def _named(name: str, findings: Findings) -> Findings:
    regions = replace(findings.regions, cue=np.full(len(findings.regions), name))
    return Findings(regions, dict(zip([name], findings.heat.values(), strict=False)))

"""The default method: several cues side by side, which the shared calibration makes comparable."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from vadjax.clip import Clip
from vadjax.config import override
from vadjax.errors import InputError
from vadjax.footage import Footage, Input
from vadjax.methods import build_method
from vadjax.methods.interface import Method, State, TooLittleData
from vadjax.regions import Findings

log = logging.getLogger(__name__)

CUE_METHODS = {"kinematics": "kinematics", "motion": "arima", "shape": "tae"}


class Fusion:
    """Its state holds that of each cue that had enough to learn from."""

    cross_fit = True

    def __init__(self, cues: dict[str, Method]) -> None:
        self._cues = cues
        self.needs = frozenset[Input]().union(*(cue.needs for cue in cues.values()))

    def delay(self, fps: float) -> int | None:
        delays = [cue.delay(fps) for cue in self._cues.values()]
        return None if None in delays else max(delay or 0 for delay in delays)

    def fit(self, normal: Sequence[Footage], workdir: Path | None) -> State:
        state, shortages = {}, []
        fits: dict[str, Callable[[], State]]
        fits = {name: partial(cue.fit, normal, None) for name, cue in self._cues.items()}
        # The cues compile and fit side by side. A network trains here, where Ctrl-C reaches it.
        with ThreadPoolExecutor() as pool:
            quick = [name for name, cue in self._cues.items() if cue.cross_fit]
            fits |= {name: pool.submit(fits[name]).result for name in quick}
            for name in sorted(fits, key=lambda name: name in quick):
                try:
                    state[name] = fits[name]()
                except TooLittleData as error:
                    log.warning("the %s cue steps aside: %s", name, error)
                    shortages.append(str(error))
        if not state:
            raise TooLittleData("; ".join(shortages))
        return {name: state[name] for name in self._cues if name in state}

    def start(self, state: State, clip: Clip) -> dict[str, Any]:
        return {name: self._cues[name].start(own, clip) for name, own in state.items()}

    def push(
        self, state: State, carry: dict[str, Any], chunk: Footage
    ) -> tuple[dict[str, Any], Findings]:
        steps = {name: self._cues[name].push(state[name], carry[name], chunk) for name in state}
        findings = Findings.join([found for _, found in steps.values()])
        return {name: own for name, (own, _) in steps.items()}, findings

    def flush(self, state: State, carry: dict[str, Any]) -> Findings:
        return Findings.join([self._cues[name].flush(state[name], carry[name]) for name in state])


def build(config: ConfigDict, inputs: frozenset[Input]) -> Fusion:
    if not config.score.tails:
        raise InputError("fusion compares cues by their tails, so config.score.tails must be true")
    cues, steps = {}, config.train.max_steps or config.fusion.shape_steps
    for name in config.fusion.cues:
        cue = build_method(
            override(config, {"method": CUE_METHODS[name], "train.max_steps": steps})
        )
        if cue.needs <= inputs:
            cues[name] = cue
        else:
            log.info("The %s cue steps aside: it needs the video of every clip", name)
    if not cues:
        raise InputError("none of config.fusion.cues can work on these clips")
    return Fusion(cues)

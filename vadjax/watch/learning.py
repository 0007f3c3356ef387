"""From a camera's normal to a run, and events that turn out to be normal."""

import json
import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.methods import build_method
from vadjax.methods.interface import Method
from vadjax.runs import folder as runs
from vadjax.runs.record import record_of
from vadjax.runs.selection import open_dataset, select
from vadjax.runs.training import normal_footage
from vadjax.scoring.fitting import fit_model, footage_digest
from vadjax.scoring.loop import score_footage
from vadjax.scoring.model import Model
from vadjax.sensors import sensors_for
from vadjax.watch.normal import DISMISSED, FIRST, LATER, Normal, load_footage
from vadjax.watch.store import DATABASE, FOOTAGE, Store

log = logging.getLogger(__name__)

# Cues ignore what is rare in training, so a dismissed event is repeated until it no longer alarms:
# to these shares of the other footage, in turn.
_SHARES = (0.0, 0.03, 0.1, 0.3)


def refit(normal: Normal) -> list[str]:
    """Adds a run. Returns the stems of the dismissed stretches that still alarm under it."""
    with FileLock(normal.folder / ".lock"):
        workdir, config = normal.folder / f"run-{time.time_ns()}", normal.config
        method, usual = _usual(normal)
        dismissed = _loaded(normal, normal.stretches(DISMISSED), method)
        steps, frames = [0] * len(dismissed), sum(map(len, usual))
        best: tuple[Model, list[Footage]] | None = None
        for _ in _SHARES:
            known = [
                part
                for part, step in zip(dismissed, steps, strict=True)
                for _ in range(max(math.ceil(_SHARES[step] * frames / len(part)), 1))
            ]
            model = fit_model(config, method, usual, known=known)
            loud = [part for part in dismissed if _alarms(model, part)]
            if best is None or len(loud) < len(best[1]):
                best = model, loud
            if not loud:
                break
            steps = [step + (part in loud) for part, step in zip(dismissed, steps, strict=True)]
        assert best
        runs.claim(workdir, config, best[0].digest, record_of(config, method))
        runs.save_model(workdir, best[0])
        normal.drop_old_runs()
        return [part.clip.name for part in best[1]]


def dismiss(out: Path, events: Sequence[str]) -> None:
    if not (out / DATABASE).exists():
        raise InputError(f"{out} is no watcher's folder; give the --out of vadjax watch")
    with closing(Store(out)) as store:
        by_camera: dict[str, dict[str, Path]] = {}
        for event in events:
            camera, path = _footage_of(store, event)
            by_camera.setdefault(camera, {})[event] = path
        stubborn = []
        for camera, paths in by_camera.items():
            log.info("%s: fitting anew, which may take some minutes", camera)
            normal = Normal.current(out / "cameras" / camera)
            parts = _loaded(normal, list(paths.values()), build_method(normal.config))
            added = {e: normal.add(DISMISSED, [part]) for e, part in zip(paths, parts, strict=True)}
            try:
                loud = refit(normal)
            except BaseException:
                for path in added.values():
                    path.unlink()
                raise
            for event, path in added.items():
                if path.stem in loud:
                    path.unlink()
                    stubborn.append(event)
                else:
                    store.run("update events set dismissed = 1 where id = ?", event)
                    log.info("%s: event %s is normal now", camera, event)
    if stubborn:
        raise InputError(
            f"{', '.join(stubborn)} would still alarm, as its cue cannot learn it; hide the place "
            "with config.data.ignore, or lower false_alarms_per_hour"
        )


def _footage_of(store: Store, event: str) -> tuple[str, Path]:
    rows = store.run("select camera, details, dismissed from events where id = ?", event)
    if not rows:
        raise InputError(f"{store.out} has no event {event}; copy its id from the report")
    camera, details = rows[0]["camera"], json.loads(rows[0]["details"])
    if rows[0]["dismissed"]:
        raise InputError(f"event {event} has been dismissed already")
    if "normal" not in details:
        raise InputError(f"event {event} is no alarm, and has no footage to learn from")
    if details["normal"] != Normal.current(store.out / "cameras" / camera).folder.name:
        raise InputError(f"event {event} is from before {camera} was given another run or config")
    if not (path := store.path(camera, event, FOOTAGE)).exists():
        raise InputError(f"the footage of event {event} is not saved; if it is new, wait a minute")
    return camera, path


def _usual(normal: Normal) -> tuple[Method, list[Footage]]:
    """What a camera was first learnt from: its own stream, or its run's training footage."""
    config = normal.config
    if not normal.workdir:
        method = build_method(config)
        return method, _loaded(normal, normal.stretches(FIRST) + normal.stretches(LATER), method)
    try:
        selection = select(config, open_dataset(config))
        footage = normal_footage(config, selection)
        if footage_digest(footage) != runs.load_model(normal.workdir).digest:
            raise InputError("it has changed since")
    except InputError as error:
        raise InputError(
            f"this needs the footage that {normal.workdir} was trained on ({error}); put it back, "
            "or remove the camera's workdir, so that it is learnt from its stream"
        ) from None
    return selection.method, [part for part in footage if part.scene == normal.scene]


def _loaded(normal: Normal, paths: Sequence[Path], method: Method) -> list[Footage]:
    like = Clip("", 1.0, (1, 1), normal.scene, ignore=normal.config.data.ignore)
    return [load_footage(path, like, sensors_for(method.needs)) for path in paths]


def _alarms(model: Model, footage: Footage) -> bool:
    # A scorer counts frames from 0.
    tables = {n: replace(t, frame=t.frame - footage.start) for n, t in footage.tables.items()}
    scores = score_footage(model, replace(footage, start=0, tables=tables))
    return any(scored.frames.alarm.any() for scored in scores)

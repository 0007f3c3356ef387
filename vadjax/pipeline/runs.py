"""Run folders: the config, the model's arrays as an Orbax checkpoint, and the rest as JSON."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from vadjax.config.loading import flatten, restore_config
from vadjax.errors import InputError
from vadjax.methods import CONTOUR_MODELS, build_method
from vadjax.scoring.alarms import Peaks
from vadjax.scoring.model import Model, Scene
from vadjax.scoring.tails import Tail
from vadjax.storage import checkpointing, write_json

FORMAT_VERSION = 1
CONFIG, RUN, ARRAYS, LOCK = "config.json", "run.json", "model", ".lock"
# These say where things lie or how they are computed, and change no result. The footage is
# compared by its content instead.
_FREE_SETTINGS = (
    "data.root",
    "data.tracks",
    "extract.dir",
    "extract.device",
    "train.checkpoint_seconds",
)
_ARRAY = "$array"


@contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Keeps other runs out of the folder, and removes it again if nothing was written."""
    created = not workdir.exists()
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(workdir / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another command is at work in {workdir}") from None
    try:
        with lock:
            yield
    finally:
        if created and all(path.name == LOCK for path in workdir.iterdir()):
            shutil.rmtree(workdir)


def check_config(workdir: Path, config: ConfigDict) -> None:
    """Refuses a folder that holds a run with other settings, or that is not ours to fill."""
    if not (workdir / CONFIG).exists():
        for name in (RUN, ARRAYS, "metrics.json", "report.html"):
            if (workdir / name).exists():
                raise InputError(f"{workdir} is no run folder, but has a {name}; choose another")
        return
    before, now = flatten(read_config(workdir)), flatten(restore_config(config.to_dict()))
    for name in before.keys() & now.keys() - set(_FREE_SETTINGS):
        if before[name] != now[name]:
            raise InputError(
                f"{workdir} was made with config.{name}={before[name]!r}, not {now[name]!r}; "
                "choose another --workdir"
            )


def claim(workdir: Path, config: ConfigDict, footage_digest: str) -> None:
    """Ties the folder to a config and to the footage that it learns from."""
    if not (workdir / CONFIG).exists():
        facts = {"format": FORMAT_VERSION, "footage": footage_digest, "config": config.to_dict()}
        write_json(workdir / CONFIG, facts)
    elif _read(workdir / CONFIG)["footage"] != footage_digest:
        raise InputError(f"{workdir} was learnt from other footage; choose another --workdir")


def release_unused(workdir: Path) -> None:
    """Frees a folder whose fit failed before it stored anything."""
    if {path.name for path in workdir.rglob("*") if path.is_file()} <= {CONFIG, LOCK}:
        (workdir / CONFIG).unlink(missing_ok=True)


def read_config(workdir: Path) -> ConfigDict:
    if not (workdir / CONFIG).exists():
        raise InputError(f"{workdir} holds no run; make one with vadjax train --workdir={workdir}")
    stored = _read(workdir / CONFIG)
    try:
        return restore_config(stored["config"])
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{workdir / CONFIG} is damaged, or is not a vadjax run's") from None


def is_trained(workdir: Path) -> bool:
    return (workdir / RUN).exists()


def save_model(workdir: Path, model: Model) -> None:
    """`run.json` is written last: a folder without it is unfinished."""
    from orbax.checkpoint import v1 as ocp

    arrays: dict[str, np.ndarray] = {}
    learnt = _packed({"scenes": model.scenes, "tails": model.tails, "state": model.state}, arrays)
    with checkpointing(workdir):
        ocp.save((workdir / ARRAYS).absolute(), arrays, overwrite=True)
    facts = {
        "format": FORMAT_VERSION,
        "versions": {name: version(name) for name in ("vadjax", "jax", "flax")}
        | {"opencv": cv2.__version__},
        "thresholds": {name: scene.threshold for name, scene in model.scenes.items()},
        "checksum": _checksum(arrays),
        "inputs": sorted(model.inputs),
        "classes": model.classes,
        "clips": model.clips,
        "odd_moments": model.odd_moments,
    }
    write_json(workdir / RUN, facts | learnt)


def load_model(workdir: Path) -> Model:
    config = read_config(workdir)
    if not is_trained(workdir):
        raise InputError(
            f"training in {workdir} has not finished; run the same train command again"
        )
    facts = _read(workdir / RUN)

    from orbax.checkpoint import v1 as ocp

    try:
        arrays = ocp.load((workdir / ARRAYS).absolute())
        # Orbax would pass on a changed byte as a changed weight.
        if "checksum" in facts and facts["checksum"] != _checksum(arrays):
            raise ValueError("the arrays are not those that were saved")
        learnt = _unpacked(facts, arrays)
        if config.method in CONTOUR_MODELS:
            from vadjax.methods.contour.format1 import migrated

            learnt["state"] = migrated(config.method, learnt["state"])
        tails = {
            cue: {
                scene: {category: Tail(**tail) for category, tail in of_scene.items()}
                for scene, of_scene in of_cue.items()
            }
            for cue, of_cue in learnt["tails"].items()
        }
        scenes = {name: _scene(**scene) for name, scene in learnt["scenes"].items()}
        inputs, classes, clips = frozenset(facts["inputs"]), facts["classes"], facts["clips"]
        digest, odd_moments = _read(workdir / CONFIG)["footage"], facts["odd_moments"]
    except Exception as error:  # Orbax and TensorStore raise many kinds, the base class among them.
        raise InputError(f"the model in {workdir} is damaged; train it again") from error
    return Model(
        config=config,
        method=build_method(config, inputs),
        inputs=inputs,
        state=learnt["state"],
        tails=tails,
        scenes=scenes,
        classes=tuple(classes),
        clips=tuple(clips),
        digest=digest,
        odd_moments=odd_moments,
    )


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.asarray(arrays[name]).tobytes())
    return digest.hexdigest()


def _scene(size: list[int], ignore: list[Any], peaks: dict[str, Any], **rest: Any) -> Scene:
    areas = tuple(tuple(area) for area in ignore)
    return Scene(size=(size[0], size[1]), ignore=areas, peaks=Peaks(**peaks), **rest)


def _read(path: Path) -> dict[str, Any]:
    try:
        facts = json.loads(path.read_bytes())
        newer = facts["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not a vadjax run's") from None
    if newer:
        raise InputError(f"{path} has format {facts['format']}, from a newer vadjax; upgrade")
    return facts


def _packed(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The tree as JSON, with its arrays moved to `arrays`. Orbax refuses empty and text ones."""
    if hasattr(tree, "_asdict") or isinstance(tree, dict):
        items = (tree if isinstance(tree, dict) else tree._asdict()).items()
        return {key: _packed(value, arrays) for key, value in items}
    if isinstance(tree, list | tuple):
        return [_packed(value, arrays) for value in tree]
    if tree is None or isinstance(tree, str | int) or (type(tree) is float and np.isfinite(tree)):
        return tree
    array = np.asarray(tree)
    if not array.size or array.dtype.kind == "U":
        return {_ARRAY: array.ravel().tolist(), "shape": array.shape, "dtype": array.dtype.str}
    name = f"a{len(arrays)}"
    arrays[name] = array
    return {_ARRAY: name}


def _unpacked(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(tree, list):
        return [_unpacked(value, arrays) for value in tree]
    if not isinstance(tree, dict):
        return tree
    if _ARRAY not in tree:
        return {key: _unpacked(value, arrays) for key, value in tree.items()}
    if "shape" in tree:
        return np.array(tree[_ARRAY], tree["dtype"]).reshape(tree["shape"])
    return np.asarray(arrays[tree[_ARRAY]])

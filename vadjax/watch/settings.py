"""The TOML file of cameras. No message here holds an address, as it may hold a password."""

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_args, get_origin

from vadjax.config.loading import flatten
from vadjax.core.errors import InputError, suggestion
from vadjax.core.storage import user_path
from vadjax.video.connection import ANY_CERTIFICATE
from vadjax.video.live import check_address, filled

_WORDS = {str: "text", float: "a number above 0", list: "a list", dict: "a table"}
_MOST = {"learn_minutes": 60, "fps": 1000}
_MAY_BE_0 = ("threshold", "keep_learning_hours")


@dataclass(frozen=True)
class CameraSettings:
    url: str = field(repr=False)
    workdir: str | None = None
    scene: str | None = None
    fps: float | None = None
    threshold: float | None = None
    false_alarms_per_hour: float | None = None
    certificate: str | None = None
    learn_minutes: float = 10
    keep_learning_hours: float = 24
    config: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    cameras: dict[str, CameraSettings]
    notify: list[str] = field(default_factory=list, repr=False)
    keep_days: float = 14
    keep_gigabytes: float = 20
    status_seconds: float = 60


def read_settings(path: Path) -> Settings:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    _check(Settings, table, str(path))
    if not table.get("cameras"):
        raise InputError(f"{path} names no camera; add [cameras.NAME] with a url")
    if len({name.lower() for name in table["cameras"]}) < len(table["cameras"]):
        raise InputError(f"{path}: two cameras' names differ only in case; rename one")
    cameras = {name: _camera(name, own, path.parent) for name, own in table["cameras"].items()}
    notify = [filled(str(address), "notify") for address in table.get("notify", [])]
    return replace(Settings(**table), cameras=cameras, notify=notify)


def _camera(name: str, table: Any, folder: Path) -> CameraSettings:
    where = f"camera {name}"
    if not isinstance(table, dict):
        raise InputError(f"cameras.{name} must be a table: [cameras.NAME], and then its url")
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", name):
        raise InputError(f"{where}: a name has up to 64 letters, digits, spaces, dots and dashes")
    if isinstance(table.get("url"), int):  # A local camera.
        table["url"] = str(table["url"])
    _check(CameraSettings, table, where)
    if "url" not in table:
        raise InputError(f"{where} has no url")
    for key in ("learn_minutes", "keep_learning_hours", "config"):
        if key in table and "workdir" in table:
            raise InputError(f"{where}: {key} is for a camera with no workdir; remove one")
    if "scene" in table and "workdir" not in table:
        raise InputError(f"{where}: scene names a camera of a run, so it needs a workdir")
    if {"threshold", "false_alarms_per_hour"} <= table.keys():
        raise InputError(f"{where}: give threshold or false_alarms_per_hour, not both")
    for key in ("workdir", "certificate"):
        if key in table and (key, table[key]) != ("certificate", ANY_CERTIFICATE):
            table[key] = str(user_path(folder / Path(table[key]).expanduser()))
    camera = CameraSettings(**table)
    camera = replace(camera, url=filled(camera.url, where), config=flatten(camera.config))
    check_address(camera.url, camera.certificate, where)
    return camera


def _check(kind: type, table: Mapping[str, Any], where: str) -> None:
    types = {one.name: one.type for one in fields(kind)}
    for key, value in table.items():
        if key not in types:
            above = key in Settings.__annotations__
            hint = "; move it above the first camera" if above else suggestion(key, types)
            raise InputError(f"{where}: there is no key {key}{hint}")
        options = (get_origin(types[key]), *get_args(types[key]), types[key])
        wanted = next(option for option in options if option in _WORDS)
        if wanted is float:
            fits = type(value) in (int, float) and 0 <= value < math.inf
            fits = fits and (value > 0 or key in _MAY_BE_0) and value <= _MOST.get(key, value)
        else:
            fits = isinstance(value, wanted)
        if not fits:
            most = f", and at most {_MOST[key]}" if key in _MOST else ""
            raise InputError(f"{where}: {key} must be {_WORDS[wanted]}{most}")

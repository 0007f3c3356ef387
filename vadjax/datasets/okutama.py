"""Okutama-Action (Barekatain et al. 2017), as videos or as extracted frames."""

import re
from collections.abc import Iterator
from pathlib import Path

from ml_collections import ConfigDict

from vadjax.datasets.aerial import Annotation, assemble_aerial
from vadjax.datasets.benchmark import Benchmark
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.inputs import clip_name, is_video
from vadjax.video.read import visible

OKUTAMA = Benchmark(
    "okutama",
    "http://okutama-action.org",
    folders=("okutama", "Okutama-Action"),
    fps=30,
    size=None,
    counts={"test": 43},
)
LABEL_SIZE = (3840, 2160)
# From least to most wanted: only the last keeps a person's number for more than 180 frames.
_LABEL_SETS = ("multiactionlabels", "singleactionlabels", "singleactiontrackinglabels")
_MAX_DEPTH = 6


def load(config: ConfigDict) -> Dataset:
    found = list(_sequences(OKUTAMA.root(config), _MAX_DEPTH))
    # Extracted frames are smaller than the 4K videos, so they come last and win.
    videos = {clip_name(p): p for p in [*filter(is_video, found), *filter(Path.is_dir, found)]}
    files = sorted((path for path in found if path.suffix.lower() == ".txt"), key=_preference)
    annotations = {path.stem: Annotation(path, _box_size(path), _not_walking) for path in files}
    rule = "every action but walking is anomalous"
    return assemble_aerial(OKUTAMA, config, videos, annotations, rule)


def _sequences(folder: Path, depth: int) -> Iterator[Path]:
    """The files and folders that are named `drone.daypart.scenario`."""
    for path in visible(folder) if depth and folder.is_dir() else ():
        if re.fullmatch(r"\d+\.\d+\.\d+", clip_name(path)):
            yield path
        else:
            yield from _sequences(path, depth - 1)


def _preference(path: Path) -> int:
    folders = [part.lower() for part in path.parts]
    return max((rank for rank, name in enumerate(_LABEL_SETS) if name in folders), default=-1)


def _box_size(path: Path) -> tuple[int, int]:
    named = re.fullmatch(r"(\d+)x(\d+)", path.parent.name)
    return (int(named[1]), int(named[2])) if named else LABEL_SIZE


def _not_walking(row: str) -> bool:
    actions = row.partition("person")[2]
    return "walking" not in actions and any(map(str.isalpha, actions))

"""Finding a benchmark's folders and files, whatever their letter case."""

from collections.abc import Sequence
from pathlib import Path

from vadjax.core.errors import InputError
from vadjax.datasets.inputs import clip_name, sources_in
from vadjax.video.read import visible

NOT_DATA = ("readme", "license", "licence")


def find(root: Path | None, *paths: str) -> Path | None:
    """The first of the relative `paths` that exists."""
    for path in paths:
        place = root
        for part in path.lower().split("/"):
            place = next((entry for entry in _entries(place) if entry.name.lower() == part), None)
        if place:
            return place
    return None


def subfolders(folder: Path | None) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def files_in(folder: Path | None, *suffixes: str) -> dict[str, Path]:
    files = [path for path in _entries(folder) if path.suffix.lower() in suffixes]
    return _by_name([path for path in files if path.stem.lower() not in NOT_DATA])


def clips_in(folder: Path | None) -> dict[str, Path]:
    """Videos and frame folders by name, less the folders of masks among them."""
    sources = sources_in(folder) if folder and folder.is_dir() else []
    names = {clip_name(path) for path in sources if not path.is_dir()}
    # Frames extracted beside their video are the same clip.
    return _by_name(
        [p for p in sources if not (p.is_dir() and (p.name in names or p.name.endswith("_gt")))]
    )


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(clip_name(path), path) != path:
            raise InputError(f"{named[clip_name(path)]} and {path.name} name one clip; remove one")
    return named


def _entries(folder: Path | None) -> list[Path]:
    return visible(folder) if folder and folder.is_dir() else []

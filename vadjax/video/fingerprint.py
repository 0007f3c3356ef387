"""Keys for cached measurements, which change whenever the pixels or the settings do."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from vadjax.core.clip import Clip
from vadjax.video.read import file_version, pictures


def content_digest(source: Path) -> str:
    """A hash of every byte of a file, or of a folder's pictures in order."""
    digest = hashlib.sha256()
    for path in pictures(source) if source.is_dir() else [source]:
        digest.update(_file_digest(path, file_version(path)))
    return digest.hexdigest()


@lru_cache(maxsize=4096)
def _file_digest(path: Path, version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def fingerprint(clip: Clip, settings: Any) -> str:
    """Covers the clip's files and facts and any JSON `settings`, but no name or path."""
    files = [source and content_digest(source) for source in (clip.video, clip.tracks)]
    facts = [clip.fps, clip.size, clip.start, clip.stop, clip.seek, clip.frames, clip.ignore]
    if clip.original:
        facts.append(clip.source.fps)
    text = json.dumps([files, facts, settings], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]

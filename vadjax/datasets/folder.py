"""The user's own footage: one clip, a folder of clips, or a folder for each camera."""

from pathlib import Path

from ml_collections import ConfigDict

from vadjax.core.clip import DEFAULT_SCENE, Clip
from vadjax.core.errors import InputError, some
from vadjax.core.storage import user_path
from vadjax.datasets import settings
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.inputs import is_frame_folder, open_clip, sources_in, unique_names
from vadjax.datasets.labelled import labelled_layout, read_truth
from vadjax.video.read import visible

USUAL_FPS = 25.0


def load(config: ConfigDict) -> Dataset:
    fps, tracks = settings.frame_rate(config, USUAL_FPS), settings.track_files(config, "train")
    if tracks == {}:
        raise InputError(f"{config.data.tracks} holds no track files (<clip>.txt) to learn from")
    unreadable: list[str] = []
    root = user_path(config.data.root) if config.data.root else None
    layout = labelled_layout(root) if root else None
    if normal := layout.train if layout else root:
        clips, notes = _filmed(config, normal, "train", fps, unreadable)
    elif layout:
        clips, notes = [], []
    elif tracks:
        clips, notes = _tracked(config, fps, tracks), []
    else:
        raise InputError("say where your normal footage is, with --config.data.root=PATH")
    test: list[Clip] = []
    if layout:
        broken: list[str] = []
        test, test_notes = _filmed(config, layout.test, "test", fps, broken)
        if broken:
            raise InputError(broken[0])
        notes += test_notes
    if not config.data.fps and any(not clip.video or clip.video.is_dir() for clip in clips + test):
        notes.append(f"frames are taken to come {fps:g} a second; set --config.data.fps if not")
    train = [settings.normal_part(clip, config) for clip in clips]
    truth = read_truth(layout.events, test) if layout else {}
    labels = "events.csv; ignored spans and 2 s around each span do not count" if layout else "none"
    return Dataset(
        "folder", train, test, truth, fps, labels, tuple(notes), unreadable=tuple(unreadable)
    )


def _scenes(root: Path) -> tuple[dict[Path, str], list[str]]:
    """Each source's scene, and the subfolders in which no footage was found."""
    if not root.is_dir() or is_frame_folder(root):
        return {root: DEFAULT_SCENE}, []
    scenes, unused = dict.fromkeys(sources_in(root), DEFAULT_SCENE), []
    for camera in visible(root):
        if camera.is_dir() and camera not in scenes:
            scenes |= dict.fromkeys(sources_in(camera), camera.name)
            deeper = [path for path in visible(camera) if path.is_dir() and path not in scenes]
            unused += [str(path.relative_to(root)) for path in deeper]
    if not scenes:
        raise InputError(f"{root} holds no videos or frames, nor do the folders directly in it")
    return scenes, unused


def _filmed(
    config: ConfigDict, root: Path, split: str, fps: float, unreadable: list[str]
) -> tuple[list[Clip], list[str]]:
    scenes, unused = _scenes(root)
    notes = [f"folders too deep in the root are left out: {some(unused)}"] if unused else []
    names, ignore = unique_names(list(scenes)), settings.ignored_areas(config)
    clips = []
    for name, (path, scene) in zip(names, scenes.items(), strict=True):
        try:
            clips.append(open_clip(name, path, fps, scene, bool(config.data.fps), ignore=ignore))
        except InputError as error:
            unreadable.append(str(error))
    if not clips:
        raise InputError(unreadable[0])
    clips = settings.with_tracks(clips, config, split, notes)
    if not clips:
        raise InputError(f"{config.data.tracks} has no track file for {some(names)}")
    tracked = settings.track_files(config, split) or ()
    if unfilmed := [name for name in tracked if name not in names]:
        notes.append(f"track files with no video are left out: {some(unfilmed)}")
    return clips, notes


def _tracked(config: ConfigDict, fps: float, tracks: dict[str, Path]) -> list[Clip]:
    size, ignore = settings.frame_size(config, None), settings.ignored_areas(config)
    return [
        Clip(name, fps, size, tracks=path, frames=settings.tracked_length(path), ignore=ignore)
        for name, path in tracks.items()
    ]

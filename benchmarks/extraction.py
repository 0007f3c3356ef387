"""The speed and accuracy of the three extraction presets. It needs `$VADJAX_DATA`.

    python -m benchmarks.extraction [PART ...]

motion   its speed against decoding plus MOG2, and its agreement with Avenue's ready tracks
memory   the peak memory of `motion` on 2,000 and 20,000 frames
masks    the segmenters of `fast` and `paper`; SAM ViT-H runs on three frames
fast     the whole preset against plain DETR and SAM 2.1; it extracts Avenue if that is not cached

All truth is model-labelled: boxes by YOLOv4 and DeepSORT, silhouettes by SAM 2.1 tiny (which
favours `fast`), and reference masks by SAM ViT-H. The figures are optimistic: the tiles of `fast`
were chosen on those masks, its key frame interval on stretches of Avenue, UMN and Ped2, and the
constants of `motion` on four of the ten Avenue clips, Ped2's test clips, UMN and the plaza.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from ml_collections import ConfigDict

from vadjax.config import default_config
from vadjax.core.clip import Clip
from vadjax.core.tracks import Tracks
from vadjax.datasets import load_dataset, open_clip
from vadjax.datasets.synthetic import Film, Script
from vadjax.preprocess import extract_clip
from vadjax.tracks.boxes import centres, iou, sides
from vadjax.tracks.mot import read_tracks
from vadjax.video.read import read_frames
from vadjax.video.write import video_writer

MOVING = 0.2  # Heights a second.
ROUNDS = 3


def data_root() -> Path:
    return Path(os.environ["VADJAX_DATA"])


def preset_config(preset: str, folder: str = "") -> ConfigDict:
    config = default_config()
    config.extract.update(preset=preset, dir=folder)
    return config


def avenue_clips() -> Iterator[tuple[str, Clip]]:
    config = default_config()
    config.data.update(name="avenue", root=str(data_root() / "avenue"))
    dataset = load_dataset(config)
    for split, clips in (("train", dataset.train), ("test", dataset.test)):
        yield from ((split, clip) for clip in clips if clip.video)


def clocks(work: Callable[..., object], *arguments: object) -> np.ndarray:
    """The elapsed and the processor seconds."""
    start = time.perf_counter(), time.process_time()
    work(*arguments)
    return np.subtract((time.perf_counter(), time.process_time()), start)


def extract_afresh(clip: Clip, preset: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        extract_clip(clip, preset_config(preset, folder))


def mask_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first & second).sum((-2, -1)) / np.maximum((first | second).sum((-2, -1)), 1)


def filled(rows: Tracks, row: int, size: tuple[int, int]) -> np.ndarray:
    points = np.rint(rows.outline[row] + rows.box[row, :2]).astype(np.int32)
    return cv2.fillPoly(np.zeros(size[::-1], np.uint8), [points], int(rows.boundary[row] > 0))


def moving_rows(tracks: Tracks, fps: float, reach: int = 5) -> Tracks:
    """The rows whose centre moves, judged from `reach` frames before and after."""
    keys = list(zip(tracks.track.tolist(), tracks.frame.tolist(), strict=True))
    places = dict(zip(keys, centres(tracks.box), strict=True))
    steps = [
        np.hypot(
            *np.subtract(
                *(places.get((track, frame + way), (np.nan,) * 2) for way in (reach, -reach))
            )
        )
        for track, frame in keys
    ]
    return tracks[np.array(steps) * fps / (2 * reach) > MOVING * sides(tracks.box)[:, 1]]


def agreement(preset: str) -> None:
    """Recall of the moving people in the ready tracks, and their silhouettes' IoU where found."""
    boxes, masks = [], []
    for split, clip in avenue_clips():
        ours = extract_clip(clip, preset_config(preset)).tracks
        people, silhouettes = (
            read_tracks(
                data_root() / "avenue" / kind / split / f"{clip.name}.txt", clip.size, Counter()
            )
            for kind in ("tracks", "silhouettes")
        )
        people = moving_rows(people, clip.fps)
        for frame in np.unique(people.frame):
            found, wanted, drawn = (
                rows.between(frame, frame + 1) for rows in (ours, people, silhouettes)
            )
            for track, overlap in zip(wanted.track, iou(wanted.box, found.box), strict=True):
                boxes.append(overlap.max(initial=0))
                # A MOTS id is the class in thousands, plus the track.
                for row in np.flatnonzero(drawn.track % 1000 == track) if boxes[-1] >= 0.5 else ():
                    pair = filled(found, overlap.argmax(), clip.size), filled(drawn, row, clip.size)
                    masks.append(mask_iou(*pair))
    recall = [f"{np.mean(np.array(boxes) >= least):.1%} at IoU {least}" for least in (0.5, 0.3)]
    print(f"{preset}: of {len(boxes)} moving people's boxes, it finds {' and '.join(recall)}")
    print(f"{preset}: mean IoU {np.mean(masks):.3f} against {len(masks)} of their silhouettes")


def decode_and_mog2(clip: Clip) -> None:
    model = cv2.createBackgroundSubtractorMOG2()
    for frame in read_frames(clip):
        model.apply(frame.image)


def motion() -> None:
    names = ["UCSDped1/Test/Test001.mp4", "umn/01.mp4", "UCSDped2/Test/Test001"]
    names.append("avenue/training_videos/16.avi")
    clips = [open_clip(name, data_root() / name, 10, stop=180) for name in names]
    with tempfile.TemporaryDirectory() as folder:
        for size, frames in (((1920, 1080), 60), ((3840, 2160), 20)):
            path = Path(folder, f"{size[1]}.mp4")
            with video_writer(path, 25, size) as write:
                for frame in read_frames(replace(clips[3], size=size, stop=frames)):
                    write(frame.image)
            clips.append(open_clip("Avenue, enlarged", path, 25, stop=frames))
        for clip in clips:
            rounds = [
                (clocks(extract_afresh, clip, "motion"), clocks(decode_and_mog2, clip))
                for _ in range(ROUNDS)
            ]
            ours, plain = 1000 * np.min(rounds, axis=0) / clip.stop
            for clock, mine, theirs in zip(("elapsed", "processor"), ours, plain, strict=True):
                times = f"{mine:.2f} ms a frame, {mine / theirs:.2f} x {theirs:.2f}"
                print(f"{clip.name} {clip.size}, {clock}: {times}", flush=True)


def memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        loop = Path(folder, "loop.h264")
        Film(Script(), seconds=10, fps=25, size=(320, 180)).write(loop)
        for frames in (2_000, 20_000):
            video, out = Path(folder, f"{frames}.h264"), Path(folder, str(frames))
            video.write_bytes(loop.read_bytes() * (frames // 250))
            command = [sys.executable, "-m", "vadjax.extract", f"--config.extract.dir={out}", video]
            subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
            outlines = np.load(next(out.glob("*.npz")))["outline"].nbytes / 1e6
            print(f"{frames} synthetic frames: peak {peak:.0f} MB, outlines {outlines:.0f} MB")


def main() -> None:
    for part in sys.argv[1:] or ["memory", "motion", "masks", "fast"]:
        if part in ("masks", "fast"):
            from benchmarks import extraction_neural

            getattr(extraction_neural, part)()
        else:
            {"motion": motion, "memory": memory}[part]()
        if part in ("motion", "fast"):
            agreement(part)


if __name__ == "__main__":
    main()

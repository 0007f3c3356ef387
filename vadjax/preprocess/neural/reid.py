"""The paper's tracker: Ultralytics' BoT-SORT with re-identification."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import torch
from jaxtyping import Float, Int
from ultralytics.engine.results import Boxes as Results
from ultralytics.trackers.basetrack import TrackState
from ultralytics.trackers.bot_sort import BOTSORT, BOTrack
from ultralytics.trackers.utils.reid import ReID
from ultralytics.utils import YAML
from ultralytics.utils.checks import check_yaml

from vadjax.preprocess.neural.hardware import normalised
from vadjax.preprocess.neural.keyframes import Detections, Rgb
from vadjax.preprocess.sensor import Camera
from vadjax.tracks.boxes import Boxes, centres, clipped, sides

CROP = (64, 128)

Embedder = Callable[[Rgb, Boxes], Float[np.ndarray, "box feature"]]


def load_embedder(path: Path, device: torch.device) -> Embedder:
    """Appearance vectors from a file that Ultralytics can load, or a timm model's folder."""
    if not path.is_dir():
        encoder = ReID(str(path), device=device)
        return lambda image, boxes: np.stack(
            encoder(
                np.ascontiguousarray(image[..., ::-1]), np.hstack([centres(boxes), sides(boxes)])
            )
        )
    import timm

    network = (
        timm.create_model(f"local-dir:{path}", pretrained=True, num_classes=0).eval().to(device)
    )

    def embed(image: Rgb, boxes: Boxes) -> np.ndarray:
        edges = boxes.astype(int).tolist()
        crops = [
            cv2.resize(image[top:bottom, left:right], CROP) for left, top, right, bottom in edges
        ]
        return network(normalised(np.stack(crops), device, torch.float32)).cpu().numpy()

    return embed


class ReidTracker:
    """Between calls, the library's tracks are JSON in `memory`, which checkpoints can save."""

    def __init__(self, fps: float, weak: float, confident: float, embed: Embedder) -> None:
        self.settings = YAML.load(check_yaml("botsort.yaml")) | {
            "with_reid": True,
            "model": "auto",  # Takes the features that it is given.
            "gmc_method": "none",
            "track_buffer": round(fps),
            "track_low_thresh": weak,
            "track_high_thresh": confident,
            "new_track_thresh": confident,
        }
        self.embed = embed
        self.memory, self.next_track = "[[], []]", 1

    def update(
        self, frame: int, found: Detections, image: Rgb, camera: Camera
    ) -> tuple[Int[np.ndarray, " row"], Int[np.ndarray, " row"]]:
        tracker = BOTSORT(SimpleNamespace(**self.settings))
        tracker.frame_id, tracker._ids = frame, itertools.count(self.next_track)
        tracker.tracked_stracks, tracker.lost_stracks = (
            [_revived(fields, tracker) for fields in pool] for pool in json.loads(self.memory)
        )
        tracker.gmc = SimpleNamespace(method="given", apply=lambda *_: camera)
        box = clipped(found.box, image.shape[1::-1])
        usable = np.flatnonzero(sides(box).min(axis=1) >= 2)
        table = np.column_stack([box, found.score, np.zeros(len(box))])[usable].astype(np.float32)
        features = self.embed(image, box[usable]) if len(usable) else None
        rows = tracker.update(Results(table, image.shape[:2]), image, features).reshape(-1, 8)
        pools = tracker.tracked_stracks, tracker.lost_stracks
        self.memory = json.dumps(
            [
                [_fields(track) for track in pool if track.state != TrackState.Removed]
                for pool in pools
            ]
        )
        self.next_track = next(tracker._ids)
        return usable[rows[:, 7].astype(int)], rows[:, 4].astype(int)


def _fields(track: BOTrack) -> dict:
    shared = ("kalman_filter", "next_id", "curr_feat")
    return {
        name: np.asarray(value).tolist()
        for name, value in vars(track).items()
        if name not in shared
    }


def _revived(fields: dict, tracker: BOTSORT) -> BOTrack:
    track = BOTrack(np.ones(5), 0, 0)
    track.kalman_filter = tracker.kalman_filter
    for name, value in fields.items():
        setattr(track, name, np.array(value) if isinstance(value, list) else value)
    return track

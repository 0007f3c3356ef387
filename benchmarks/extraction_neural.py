"""The parts of `python -m benchmarks.extraction` that need the neural extra.

Times are processor seconds with torch on one thread: other work disturbs those least.
"""

import os
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import psutil
import torch
from transformers import AutoImageProcessor, DetrForObjectDetection, Sam2Model, Sam2Processor

from benchmarks.extraction import (
    ROUNDS,
    avenue_clips,
    data_root,
    extract_afresh,
    mask_iou,
    preset_config,
)
from vadjax.core.clip import Clip
from vadjax.datasets import open_clip
from vadjax.preprocess import extract_clip, load_segmenter
from vadjax.preprocess.neural.networks import PRESET_MODELS
from vadjax.tracks.boxes import iou, sides
from vadjax.video.read import read_frames

DETR, SAM2, _ = PRESET_MODELS["fast"]
SCENES = {"umn/01.mp4": 100, "umn/04.mp4": 200, "umn/09.mp4": 100, "UCSDped1/Test/Test001.mp4": 50}
SAMPLE_EVERY = 101  # Odd, so that key frames and the frames between them take turns.


os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Counts the process that runs the networks as well."""

    def used() -> float:
        this = psutil.Process()
        return sum(sum(process.cpu_times()[:2]) for process in (this, *this.children()))

    start = used()
    work(*arguments)
    return used() - start


class PlainDetr:
    """As transformers gives it: float32, at its own size."""

    def __init__(self) -> None:
        self.processor = AutoImageProcessor.from_pretrained(DETR)
        self.model = DetrForObjectDetection.from_pretrained(DETR).eval()

    @torch.no_grad()
    def __call__(self, image: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
        output = self.model(**self.processor(image, return_tensors="pt"))
        [found] = self.processor.post_process_object_detection(output, least, [image.shape[:2]])
        people = found["labels"] == self.model.config.label2id["person"]
        return found["boxes"][people].numpy(), found["scores"][people].numpy()


def picture(clip: Clip, frame: int) -> np.ndarray:
    return next(read_frames(replace(clip, start=frame))).image[..., ::-1].copy()


def small_people() -> tuple[np.ndarray, np.ndarray]:
    """Four other scenes side by side in one 856x480 frame, and the people 40-90 pixels tall."""
    detect, tiles, boxes = PlainDetr(), [], []
    for place, (name, frame) in enumerate(SCENES.items()):
        image = picture(open_clip(name, data_root() / name, 10), frame)
        size = 428, round(428 * image.shape[0] / image.shape[1])
        tiles.append(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)[-240:])
        boxes.append(detect(tiles[-1], 0.9)[0] + (428 * (place % 2), 240 * (place // 2)) * 2)
    people = np.concatenate(boxes)
    heights = sides(people)[:, 1]
    frame = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
    return frame, people[(heights >= 40) & (heights <= 90)]


def masks() -> None:
    paths = sorted((data_root() / "reference" / "sam_vit_h").glob("*.npz"))
    references = [dict(np.load(path)) for path in paths]
    quick, huge = load_segmenter("fast"), load_segmenter("paper")

    def run(segment: object, some: list[dict]) -> tuple[float, np.ndarray]:
        made = []
        took = seconds(lambda: made.extend(segment(one["image"], one["boxes"]) for one in some))
        return took / len(some), mask_iou(
            np.concatenate(made), np.concatenate([one["masks"] for one in some])
        )

    # ViT-H's time does not depend on the people in a frame. Ours does, so it takes every frame.
    rounds = [run(quick, references) for _ in range(ROUNDS)]
    slow, exact = run(huge, references[2:4])
    rounds += [run(quick, references) for _ in range(ROUNDS)]
    fast, overlap = np.median([took for took, _ in rounds]), rounds[0][1]
    print(f"paper: {slow:.1f} s a frame")
    print(f"paper: IoU {exact.mean():.4f} (least {exact.min():.4f}) on {len(exact)} people")
    print(f"fast: {fast:.3f} s a frame, {slow / fast:.0f} times faster")
    print(f"fast: IoU {overlap.mean():.3f} on {len(overlap)} people", flush=True)
    frame, boxes = small_people()
    overlap = mask_iou(quick(frame, boxes), huge(frame, boxes))
    print(f"fast: IoU {overlap.mean():.3f} on {len(boxes)} small people")


def fast() -> None:
    detect, clips = PlainDetr(), [clip for _, clip in avenue_clips()]
    processor, model = Sam2Processor.from_pretrained(SAM2), Sam2Model.from_pretrained(SAM2).eval()

    @torch.no_grad()
    def plain(image: np.ndarray) -> None:
        inputs = processor(image, input_boxes=[detect(image, 0.9)[0].tolist()], return_tensors="pt")
        output = model(**inputs, multimask_output=False)
        processor.post_process_masks(output.pred_masks, inputs["original_sizes"])

    clip = replace(clips[-1], stop=37)
    extract_afresh(replace(clip, stop=3), "fast")
    ours = seconds(extract_afresh, clip, "fast") / clip.stop
    theirs = np.median([seconds(plain, picture(clip, frame)) for frame in (0, 18, 36)])
    print(
        f"fast: {ours:.2f} s a frame, {theirs / ours:.1f} times faster than plain ({theirs:.2f} s)",
        flush=True,
    )

    overlaps, scores = [], []
    for clip in clips:
        footage = extract_clip(clip, preset_config("fast"))
        for frame in range(SAMPLE_EVERY // 4, len(footage), SAMPLE_EVERY):
            boxes, score = detect(picture(clip, frame), 0.7)
            overlaps.extend(
                iou(boxes, footage.tracks.between(frame, frame + 1).box).max(axis=1, initial=0)
            )
            scores.extend(score)
    for least in (0.9, 0.7):
        kept = np.array(overlaps)[np.array(scores) >= least] >= 0.5
        print(
            f"fast: keeps {kept.mean():.1%} of {len(kept)} people with a plain score from {least}"
        )

"""The process that runs the networks. It keeps weights between calls, and no other state."""

import functools
import json
import os
import queue
import signal
import threading
import traceback
from collections import Counter
from typing import IO, Any

import cv2

from vadjax.clip import Clip
from vadjax.errors import InputError
from vadjax.preprocess.neural.botsort import BotSort
from vadjax.preprocess.neural.keyframes import KeyFrames, Segmenter, Tracker, detection_stride
from vadjax.preprocess.neural.messages import Message, packed, receive, send, unpacked
from vadjax.preprocess.neural.recipe import OWN_MASKS, YOLO_SUFFIXES, Recipe, SetupError
from vadjax.preprocess.progress import restore, snapshot
from vadjax.storage import cache_folder


def quieten_libraries() -> None:
    """No telemetry, no installing, and none of the user's settings. Call it before imports."""
    settings = cache_folder() / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_CONFIG_DIR=str(settings),
        YOLO_VERBOSE="false",
        HF_HUB_DISABLE_TELEMETRY="1",
        TRANSFORMERS_VERBOSITY="error",
        PYTORCH_ENABLE_MPS_FALLBACK="1",
    )


@functools.lru_cache(maxsize=1)
def detector(name: str, classes: tuple[str, ...], device: str, masks: bool) -> Any:
    from vadjax.preprocess.neural import detectors, hardware, weights

    path, where = weights.fetch(name), hardware.choose_device(device)
    if name.endswith(YOLO_SUFFIXES):
        return detectors.Yolo(path, classes, where, masks)
    if weights.model_type(path) != "detr":
        raise SetupError(f"{name} is no detector; extract.detector takes DETR or YOLO weights")
    return detectors.Detr(path, classes, where)


@functools.lru_cache(maxsize=2)
def segmenter(name: str, device: str) -> Segmenter:
    from vadjax.preprocess.neural import hardware, sam, sam2, weights

    path, where = weights.fetch(name), hardware.choose_device(device)
    kind = weights.model_type(path) if path.is_dir() else "sam"
    if kind not in ("sam", "sam2", "sam2_video"):
        raise SetupError(f"{name} is no segmenter; extract.segmenter takes SAM or SAM 2 weights")
    return sam.Sam(path, where) if kind == "sam" else sam2.TiledSam2(path, where)


@functools.lru_cache(maxsize=1)
def embedder(name: str, device: str) -> Any:
    from vadjax.preprocess.neural import hardware, reid, weights

    return reid.load_embedder(weights.fetch(name), hardware.choose_device(device))


def fetch(recipe: Recipe, request: Message) -> dict[str, Any]:
    from vadjax.preprocess.neural import weights

    names = {recipe.detector, recipe.segmenter, recipe.reid} - {"", OWN_MASKS}
    return {"paths": [str(weights.fetch(name)) for name in sorted(names)]}


def load(recipe: Recipe, request: Message) -> dict[str, Any]:
    segmenter(recipe.segmenter, recipe.device)
    return {}


def segment(recipe: Recipe, request: Message) -> dict[str, Any]:
    [patches] = segmenter(recipe.segmenter, recipe.device)([request["image"]], [request["boxes"]])
    masks = {str(row): patch.mask for row, patch in enumerate(patches)}
    return masks | {"corners": [patch[1:] for patch in patches]}


def track(recipe: Recipe, request: Message) -> dict[str, Any]:
    name, fps, size, ignore = json.loads(str(request["clip"]))
    own_masks = recipe.segmenter == OWN_MASKS
    detect = detector(recipe.detector, recipe.classes, recipe.device, own_masks)
    tracker: Tracker = BotSort(fps, detect.confident)
    if recipe.reid:
        from vadjax.preprocess.neural.reid import ReidTracker

        tracker = ReidTracker(
            fps, detect.weak, detect.confident, embedder(recipe.reid, recipe.device)
        )
    keys = KeyFrames(
        Clip(name, fps, tuple(size), ignore=ignore), tracker, detection_stride(recipe, fps)
    )
    restore(keys, unpacked(request["state"]))
    dropped: Counter[str] = Counter()
    rows = keys.advance(
        int(request["first"]),
        [cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in request["images"]],
        list(request["cameras"]),
        detect,
        None if own_masks else segmenter(recipe.segmenter, recipe.device),
        dropped,
    )
    return rows.columns() | {"state": packed(snapshot(keys)), "dropped": json.dumps(dropped)}


def answer(request: Message) -> dict[str, Any]:
    import torch
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    recipe = Recipe(*json.loads(str(request["recipe"])))
    job = {"fetch": fetch, "load": load, "segment": segment, "track": track}[str(request["job"])]
    with torch.no_grad():
        return job(recipe._replace(classes=tuple(recipe.classes)), request)


def listen(pipe: IO[bytes], requests: "queue.SimpleQueue[Message]") -> None:
    """The pipe closes when the caller dies, however it dies; this process then ends mid-job."""
    try:
        while True:
            requests.put(receive(pipe))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What a library prints must not get among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    quieten_libraries()
    requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
    pipe = os.fdopen(os.dup(0), "rb")
    threading.Thread(target=listen, args=(pipe, requests), daemon=True).start()
    while True:
        try:
            reply = answer(requests.get())
        except InputError as error:
            reply = {"setup" if isinstance(error, SetupError) else "refusal": str(error)}
        except Exception:
            reply = {"failure": traceback.format_exc()}
        send(replies, reply)


if __name__ == "__main__":
    main()

"""The process that runs the networks. It keeps weights, and the tracker of each open clip."""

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

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.storage import cache_folder
from vadjax.preprocess.neural.botsort import BotSort
from vadjax.preprocess.neural.keyframes import KeyFrames, Segmenter, Tracker, detection_stride
from vadjax.preprocess.neural.messages import Message, receive, send
from vadjax.preprocess.neural.networks import OWN_MASKS, YOLO_SUFFIXES, Networks, SetupError
from vadjax.preprocess.state import flattened, nested

CLIPS: dict[int, KeyFrames] = {}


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
        ORT_DISABLE_TELEMETRY="1",
        TRANSFORMERS_VERBOSITY="error",
        PYTORCH_ENABLE_MPS_FALLBACK="1",
    )


@functools.lru_cache(maxsize=1)
def detector(networks: Networks) -> Any:
    from vadjax.preprocess.neural import detectors, hardware, weights

    name, classes = networks.detector, networks.classes
    path, where = weights.fetch(name), hardware.choose_device(networks.device)
    if name.endswith(YOLO_SUFFIXES):
        return detectors.Yolo(
            path, classes, where, networks.detector_size, networks.segmenter == OWN_MASKS
        )
    if weights.model_type(path) != "detr":
        raise SetupError(f"{name} is no detector; extract.detector takes DETR or YOLO weights")
    return detectors.Detr(path, classes, where, networks.detector_size)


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


def fetch(networks: Networks, request: Message) -> dict[str, Any]:
    from vadjax.preprocess.neural import weights

    names = {networks.detector, networks.segmenter, networks.reid} - {"", OWN_MASKS}
    return {"paths": [str(weights.fetch(name)) for name in sorted(names)]}


def choose(networks: Networks, request: Message) -> dict[str, Any]:
    from vadjax.preprocess.neural import hardware

    return {"device": hardware.described(hardware.choose_device(networks.device))}


def load(networks: Networks, request: Message) -> dict[str, Any]:
    segmenter(networks.segmenter, networks.device)
    return {}


def segment(networks: Networks, request: Message) -> dict[str, Any]:
    [patches] = segmenter(networks.segmenter, networks.device)(
        [request["image"]], [request["boxes"]]
    )
    masks = {str(row): patch.mask for row, patch in enumerate(patches)}
    return masks | {"corners": [patch[1:] for patch in patches]}


def begin(networks: Networks, request: Message) -> dict[str, Any]:
    """Opens a clip, at its start or from a saved state."""
    name, fps, size, ignore = json.loads(str(request["clip"]))
    detect = detector(networks)
    tracker: Tracker = BotSort(fps, detect.confident)
    if networks.reid:
        from vadjax.preprocess.neural.reid import ReidTracker

        embed = embedder(networks.reid, networks.device)
        tracker = ReidTracker(fps, detect.weak, detect.confident, embed)
    clip = Clip(name, fps, tuple(size), ignore=ignore)
    keys = CLIPS[int(request["key"])] = KeyFrames(clip, tracker, detection_stride(networks, fps))
    if saved := nested(request).get("state"):
        keys.restore(saved)
    return {}


def track(networks: Networks, request: Message) -> dict[str, Any]:
    dropped: Counter[str] = Counter()
    rows = _open_clip(request).advance(
        int(request["first"]),
        [cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in request["images"]],
        list(request["cameras"]),
        detector(networks),
        None if networks.segmenter == OWN_MASKS else segmenter(networks.segmenter, networks.device),
        dropped,
    )
    return rows.columns() | {"dropped": json.dumps(dropped)}


def save(networks: Networks, request: Message) -> dict[str, Any]:
    return flattened(state=_open_clip(request).state())


def _open_clip(request: Message) -> KeyFrames:
    if (key := int(request["key"])) not in CLIPS:
        raise InputError(
            "the process that runs the networks ended in the middle of this clip, and its tracks "
            "with it; start the clip again"
        )
    return CLIPS[key]


JOBS = {job.__name__: job for job in (fetch, choose, load, segment, begin, track, save)}


def answer(request: Message) -> dict[str, Any]:
    import torch
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    for key in set(CLIPS) - set(request["in_use"].tolist()):
        del CLIPS[key]
    networks = Networks(*json.loads(str(request["networks"])))
    networks = networks._replace(classes=tuple(networks.classes))
    with torch.no_grad():
        return JOBS[str(request["job"])](networks, request)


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
    # On Windows, loading SciPy looks at standard input, and so would wait behind the listener.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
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

"""Object detectors: DETR through transformers, and YOLO through Ultralytics."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torchvision.ops import batched_nms, box_convert

from vadjax.preprocess.neural.hardware import fast_precision, normalised
from vadjax.preprocess.neural.keyframes import Detections, Rgb
from vadjax.preprocess.neural.networks import SetupError
from vadjax.preprocess.neural.weights import loading
from vadjax.tracks.tracing import cut

# DETR's own input size. At three quarters of it, 3% of small people were lost.
SHORT_SIDE, LONG_SIDE = 800, 1333
DUPLICATE_IOU = 0.8
# YOLO's usual input, and the largest that is chosen: beyond it, near objects outgrow what it knows.
YOLO_SIDE, YOLO_MAX_SIDE = 640, 1280
YOLO_STRIDE = 32


class Detr:
    weak, confident = 0.3, 0.7

    def __init__(
        self, folder: Path, classes: Sequence[str], device: torch.device, size: int
    ) -> None:
        from transformers import DetrForObjectDetection

        model = DetrForObjectDetection.from_pretrained(folder).eval()
        self.ids, self.names = _class_ids(model.config.id2label, classes), np.array(classes)
        self.device, self.dtype, self.size = device, fast_precision(device), size
        _fold_batch_norms(model.model.backbone)
        model.model.to(self.dtype).backbone.to(memory_format=torch.channels_last)
        # In bfloat16 a box would move in steps of 1/256 of the frame.
        for head in (model.class_labels_classifier, model.bbox_predictor):
            head.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))
        self.model = model.to(device)

    def __call__(self, images: Sequence[Rgb]) -> list[Detections]:
        height, width = images[0].shape[:2]
        zoom = min(SHORT_SIDE / min(height, width), LONG_SIDE / max(height, width))
        if self.size:
            zoom = self.size / max(height, width)
        sampling = cv2.INTER_AREA if zoom < 0.6 else cv2.INTER_LINEAR
        size = round(width * zoom), round(height * zoom)
        batch = np.stack([cv2.resize(image, size, interpolation=sampling) for image in images])
        output = self.model(pixel_values=normalised(batch, self.device, self.dtype))
        scores, kinds = output.logits.softmax(-1)[..., self.ids].cpu().max(-1)
        boxes = box_convert(output.pred_boxes.cpu(), "cxcywh", "xyxy") * torch.tensor(
            [width, height] * 2
        )
        found = []
        for box, score, kind in zip(boxes, scores, kinds, strict=True):
            kept = batched_nms(box, score, kind, DUPLICATE_IOU)
            kept = kept[score[kept] >= self.weak]
            found.append(
                Detections(box[kept].numpy(), score[kept].numpy(), self.names[kind[kept].numpy()])
            )
        return found


class Yolo:
    weak, confident = 0.1, 0.25

    def __init__(
        self, file: Path, classes: Sequence[str], device: torch.device, size: int, masks: bool
    ) -> None:
        from ultralytics import YOLO
        from ultralytics.nn.backends.base import BaseBackend

        exported = file.suffix not in (".pt", ".yaml")
        if exported and "names" not in BaseBackend.read_metadata(file):
            raise SetupError(
                f"{file} is no export of Ultralytics, so its classes and outputs are unknown; "
                "give .pt weights, or run it yourself and give its tracks as data.tracks"
            )
        with loading(file):
            self.model = YOLO(file)
            # An exported model is loaded only when it first runs.
            self.model.predict(
                np.zeros((64, 64, 3), np.uint8), imgsz=64, device=device, verbose=False
            )
        backend = self.model.predictor.model
        if exported:
            _check_export(file, backend, device, size)
        if self.model.task not in ("detect", "segment", "pose"):
            raise SetupError(f"{file} gives no upright boxes; its task is {self.model.task}")
        if masks and self.model.task != "segment":
            raise SetupError(f"{file} gives no masks; name a segmenter, or segmentation weights")
        self.ids = _class_ids(self.model.names, classes)
        self.names = dict(zip(self.ids, classes, strict=True))
        self.device, self.size, self.masks = device, size, masks
        self.trained = int(
            np.max(getattr(backend, "imgsz", self.model.overrides.get("imgsz", YOLO_SIDE)))
        )

    def __call__(self, images: Sequence[Rgb]) -> list[Detections]:
        side = self.size or max(self.trained, min(max(images[0].shape[:2]), YOLO_MAX_SIDE))
        results = self.model.predict(
            [np.ascontiguousarray(image[..., ::-1]) for image in images],
            imgsz=YOLO_STRIDE * math.ceil(side / YOLO_STRIDE),
            conf=self.weak,
            classes=self.ids,
            device=self.device,
            retina_masks=self.masks,
            verbose=False,
        )
        found = []
        for result in results:
            boxes, patches = result.boxes.cpu().numpy(), None
            if self.masks:
                masks = result.masks.data.bool().cpu().numpy() if len(boxes) else []
                patches = list(map(cut, masks, boxes.xyxy.tolist()))
            category = np.array([self.names[int(kind)] for kind in boxes.cls], str)
            found.append(Detections(boxes.xyxy, boxes.conf, category, patches))
        return found


def _check_export(file: Path, backend: torch.nn.Module, device: torch.device, size: int) -> None:
    """Refuses what Ultralytics would silently do otherwise."""
    if size and not backend.dynamic and size != max(backend.imgsz):
        raise SetupError(
            f"{file} takes only pictures of {max(backend.imgsz)} pixels; leave "
            f"extract.detector_size out, or export it with imgsz={size} or dynamic=True"
        )
    if backend.device.type != device.type:
        raise SetupError(
            f"{file} cannot run on {device}; install onnxruntime-gpu, or set extract.device=cpu"
        )


def _class_ids(known: Mapping[int, str], classes: Sequence[str]) -> list[int]:
    ids = {name.lower(): int(number) for number, name in known.items() if name != "N/A"}
    if unknown := [name for name in classes if name not in ids]:
        raise SetupError(
            f"the detector has no class {unknown[0]!r}; it has {', '.join(sorted(ids))}"
        )
    return [ids[name] for name in classes]


def _fold_batch_norms(network: torch.nn.Module) -> None:
    """Puts each frozen normalisation into the convolution before it."""
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in itertools.pairwise(list(parent.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and hasattr(norm, "running_var"):
                conv.weight, conv.bias = torch.nn.utils.fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    norm.running_mean,
                    norm.running_var,
                    1e-5,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, name, torch.nn.Identity())

"""Object detectors: DETR through transformers, and YOLO through Ultralytics."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torchvision.ops import batched_nms, box_convert

from vadjax.preprocess.neural.hardware import fast_precision, normalised
from vadjax.preprocess.neural.keyframes import Detections, Rgb
from vadjax.preprocess.neural.networks import SetupError
from vadjax.tracks.tracing import cut

# DETR's own input size. At three quarters of it, 3% of small people were lost.
SHORT_SIDE, LONG_SIDE = 800, 1333
DUPLICATE_IOU = 0.8


class Detr:
    weak, confident = 0.3, 0.7

    def __init__(self, folder: Path, classes: Sequence[str], device: torch.device) -> None:
        from transformers import DetrForObjectDetection

        model = DetrForObjectDetection.from_pretrained(folder).eval()
        self.ids, self.names = _class_ids(model.config.id2label, classes), np.array(classes)
        self.device, self.dtype = device, fast_precision(device)
        _fold_batch_norms(model.model.backbone)
        model.model.to(self.dtype).backbone.to(memory_format=torch.channels_last)
        # In bfloat16 a box would move in steps of 1/256 of the frame.
        for head in (model.class_labels_classifier, model.bbox_predictor):
            head.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))
        self.model = model.to(device)

    def __call__(self, images: Sequence[Rgb]) -> list[Detections]:
        height, width = images[0].shape[:2]
        zoom = min(SHORT_SIDE / min(height, width), LONG_SIDE / max(height, width))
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
        self, file: Path, classes: Sequence[str], device: torch.device, masks: bool
    ) -> None:
        from ultralytics import YOLO

        try:
            self.model = YOLO(file)
        except Exception as error:  # Whatever unpickling a foreign file raises.
            raise SetupError(
                f"{file} is not a model that Ultralytics can load ({type(error).__name__})"
            ) from None
        if masks and self.model.task != "segment":
            raise SetupError(f"{file} gives no masks; name a segmenter, or segmentation weights")
        self.ids = _class_ids(self.model.names, classes)
        self.names, self.device, self.masks = (
            dict(zip(self.ids, classes, strict=True)),
            device,
            masks,
        )

    def __call__(self, images: Sequence[Rgb]) -> list[Detections]:
        results = self.model.predict(
            [np.ascontiguousarray(image[..., ::-1]) for image in images],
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

"""The models that a config names."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from vadjax.core.errors import InputError
from vadjax.video.fingerprint import content_digest

OWN_MASKS = "detector"
YOLO_SUFFIXES = (".pt", ".yaml", ".onnx", ".engine", ".torchscript")
MIN_DETECTOR_SIZE, MAX_DETECTOR_SIZE = 64, 8192
PRESET_MODELS = {
    "fast": ("facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny", ""),
    "paper": ("yolo26x.pt", "facebook/sam-vit-huge", "timm/resnet18.a1_in1k"),
}


class SetupError(InputError):
    """The networks cannot run as configured, whatever the clip."""


class Networks(NamedTuple):
    """Each model is an absolute path, or a name to download. One that is not needed is empty."""

    detector: str
    segmenter: str
    reid: str
    classes: tuple[str, ...]
    device: str
    detector_size: int = 0

    @classmethod
    def of(cls, config: ConfigDict, detects: bool = True) -> "Networks":
        part = config.extract
        chosen = zip(
            (part.detector, part.segmenter, part.reid), PRESET_MODELS[part.preset], strict=True
        )
        detector, segmenter, reid = (_located(name or default) for name, default in chosen)
        if segmenter == OWN_MASKS and not (detects and detector.endswith(YOLO_SUFFIXES)):
            raise SetupError(
                f"extract.segmenter={OWN_MASKS} needs YOLO segmentation weights as "
                "extract.detector, and cannot outline ready boxes"
            )
        if not detects:
            return cls("", segmenter, "", (), part.device)
        classes = tuple(sorted({name.strip().lower() for name in part.classes}))
        if not classes:
            raise SetupError("extract.classes is empty; name at least one, such as person")
        if part.detector_size and not MIN_DETECTOR_SIZE <= part.detector_size <= MAX_DETECTOR_SIZE:
            raise SetupError(
                f"extract.detector_size is {part.detector_size}; give a long side of "
                f"{MIN_DETECTOR_SIZE} to {MAX_DETECTOR_SIZE} pixels, or 0 to have it chosen"
            )
        return cls(detector, segmenter, reid, classes, part.device, part.detector_size)

    def settings(self) -> dict[str, Any]:
        """What the rows depend on. The device is left out, so that npz files can change hosts."""
        models = {
            role: _identity(getattr(self, role)) for role in ("detector", "segmenter", "reid")
        }
        # Only YOLO's rows depend on a rule that chooses the size.
        sized = self.detector_size or self.detector.endswith(YOLO_SUFFIXES)
        size = {"detector_size": self.detector_size} if sized else {}
        return models | {"classes": self.classes} | size


def _located(name: str) -> str:
    path = Path(name).expanduser()
    if name and name != OWN_MASKS and path.exists():
        return str(path.absolute())
    is_file = name.endswith((*YOLO_SUFFIXES, ".pth")) and len(path.parts) > 1
    if is_file or path.anchor or name.endswith(".pth") or name.startswith((".", "~")):
        raise SetupError(f"the weights {name} do not exist")
    return name


def _identity(name: str) -> str:
    path = Path(name)
    if not path.is_absolute():
        return name
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return hashlib.sha256("".join(map(content_digest, files)).encode()).hexdigest()

"""The original SAM through `segment-anything`, in float32, from Meta's files or the hub's."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from segment_anything import SamPredictor, sam_model_registry

from vadjax.preprocess.neural.keyframes import Rgb
from vadjax.preprocess.neural.networks import SetupError
from vadjax.tracks.boxes import Boxes
from vadjax.tracks.tracing import Patch, cut

SIZES = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
BOXES_AT_ONCE = 16
# From the names in transformers to Meta's, applied in order.
RENAMES = (
    (r".*\.positional_embedding$", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"\.mask_embed\.conv1", ".mask_downscaling.0"),
    (r"\.mask_embed\.layer_norm1", ".mask_downscaling.1"),
    (r"\.mask_embed\.conv2", ".mask_downscaling.3"),
    (r"\.mask_embed\.layer_norm2", ".mask_downscaling.4"),
    (r"\.mask_embed\.conv3", ".mask_downscaling.6"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"layer_norm", "norm"),
    (r"(mlps\.\d|head)\.layers\.0", r"\1.layers.1"),
    (r"proj_in", "layers.0"),
    (r"proj_out", "layers.2"),
)


def meta_name(name: str) -> str:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


class Sam:
    def __init__(self, path: Path, device: torch.device) -> None:
        try:
            if path.is_dir():
                weights = {
                    meta_name(name): value
                    for name, value in load_file(path / "model.safetensors").items()
                }
            else:
                weights = torch.load(path, map_location="cpu", weights_only=True)
            size = SIZES[weights["image_encoder.pos_embed"].shape[-1]]
        except Exception as error:  # Whatever reading a foreign file raises.
            raise SetupError(
                f"{path} does not hold SAM's weights ({type(error).__name__})"
            ) from None
        model = sam_model_registry[size]()
        model.load_state_dict(weights, assign=True)
        self.predictor = SamPredictor(model.to(device, torch.float32))

    def __call__(self, images: Sequence[Rgb], boxes: Sequence[Boxes]) -> list[list[Patch]]:
        return [
            self._frame(image, some) if len(some) else []
            for image, some in zip(images, boxes, strict=True)
        ]

    def _frame(self, image: Rgb, boxes: Boxes) -> list[Patch]:
        predictor, patches = self.predictor, []
        predictor.set_image(image)
        for some in torch.tensor(boxes, dtype=torch.float32).split(BOXES_AT_ONCE):
            prompts = predictor.transform.apply_boxes_torch(some, image.shape[:2]).to(
                predictor.device
            )
            masks, _, _ = predictor.predict_torch(None, None, prompts, multimask_output=False)
            views = map(cut, masks[:, 0].cpu().numpy(), some.tolist())
            patches += [view._replace(mask=view.mask.copy()) for view in views]
        return patches

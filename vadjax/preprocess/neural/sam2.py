"""SAM 2 on one small tile for each object.

The network only knows 1024x1024 pictures, and fails on a crop that it takes for a whole one. So
each tile is given the position codes of a patch in the middle of such a picture: the object has a
familiar size there, and the rest of the picture is simply never computed.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch.nn import functional
from transformers import Sam2Model

from vadjax.preprocess.neural.hardware import fast_precision, normalised
from vadjax.preprocess.neural.keyframes import Rgb
from vadjax.tracks.boxes import Boxes
from vadjax.tracks.tracing import Patch, window

# Width and height, each with the share of the box that is added on either side along it.
TILES = {(96, 224): (0.3, 0.1), (160, 160): (0.2, 0.2), (224, 96): (0.1, 0.3)}
CORNER = 448  # Of the tile, in the picture that the network expects.
MASK_LEVEL = -1.0  # On tiles, the usual level of 0 gives masks that are a little too thin.
OUTSIDE = (124, 116, 104)  # Past the frame. Repeating its edge would stretch the objects on it.
BATCH = {"cpu": 8}  # Tiles at a time, so that they stay in the cache; 128 on other devices.


class TiledSam2:
    def __init__(self, folder: Path, device: torch.device) -> None:
        model = Sam2Model.from_pretrained(folder).eval().to(device)
        self.device, self.dtype = device, fast_precision(device)
        side = model.config.prompt_encoder_config.image_size // 4
        self.pixel_codes = model.vision_encoder.backbone._get_pos_embed((side, side)).to(self.dtype)
        self.prompt_codes = model.get_image_wide_positional_embeddings().to(self.dtype)
        model.vision_encoder.to(self.dtype)
        model.mask_decoder.to(self.dtype).dynamic_multimask_via_stability = False
        self.model = model

    def __call__(self, images: Sequence[Rgb], boxes: Sequence[Boxes]) -> list[list[Patch]]:
        jobs = [
            (image, box) for image, some in zip(images, boxes, strict=True) for box in some.tolist()
        ]
        patches, step = {}, BATCH.get(self.device.type, 128)
        for tile, margin in TILES.items():
            rows = [row for row, (_, box) in enumerate(jobs) if _tile_for(box) == tile]
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                maps = [_to_tile(jobs[row][1], tile, margin) for row in some]
                tiles = [_tile(jobs[row][0], to, tile) for row, to in zip(some, maps, strict=True)]
                for row, to, logits in zip(
                    some, maps, self._logits(np.stack(tiles), margin), strict=True
                ):
                    patches[row] = _patch(logits, to, *jobs[row])
        ordered = (patches[row] for row in range(len(jobs)))
        return [[next(ordered) for _ in some] for some in boxes]

    def _logits(self, tiles: np.ndarray, margin: tuple[float, float]) -> np.ndarray:
        """Each tile's mask, at a quarter of its size."""
        count, height, width, _ = tiles.shape
        encoder, prompts, decoder = (
            self.model.vision_encoder,
            self.model.prompt_encoder,
            self.model.mask_decoder,
        )

        def place(stride: int) -> tuple[slice, ...]:
            return tuple(
                slice(CORNER // stride, (CORNER + side) // stride) for side in (height, width)
            )

        tokens = encoder.backbone.patch_embed(normalised(tiles, self.device, self.dtype))
        tokens = tokens + self.pixel_codes[:, *place(4)]
        levels: list[torch.Tensor] = []
        for number, block in enumerate(encoder.backbone.blocks):
            # The block that opens a stage has the windows of the stage before.
            windowed = len(levels) - bool(block.query_stride) < 2
            tokens = _hiera_block(block, tokens, windowed)
            if number in encoder.backbone.stage_ends:
                levels.append(encoder.neck.convs[-1 - len(levels)](tokens.permute(0, 3, 1, 2)))
        embedding = levels[2] + functional.interpolate(levels[3], scale_factor=2.0)
        inset = np.array(margin) / (1 + 2 * np.array(margin))
        box = CORNER + np.concatenate([inset, 1 - inset]) * (width, height, width, height)
        corners, _ = prompts(None, None, torch.tensor([[box.tolist()]], device=self.device), None)
        masks = decoder(
            image_embeddings=embedding
            + self.model.no_memory_embedding.view(-1, 1, 1).to(self.dtype),
            image_positional_embeddings=self.prompt_codes[..., *place(16)].expand(
                count, -1, -1, -1
            ),
            sparse_prompt_embeddings=corners.to(self.dtype).expand(count, -1, -1, -1),
            dense_prompt_embeddings=prompts.no_mask_embed.weight.view(-1, 1, 1).to(self.dtype),
            multimask_output=False,
            high_resolution_features=[decoder.conv_s0(levels[0]), decoder.conv_s1(levels[1])],
        )[0]
        return masks[:, 0, 0].float().contiguous().cpu().numpy()


def _hiera_block(block: torch.nn.Module, tokens: torch.Tensor, windowed: bool) -> torch.Tensor:
    """One encoder block. From the third stage on a tile fits in one window, which is not padded."""
    normal, attention = block.layer_norm1(tokens), block.attn
    count, height, width, _ = tokens.shape
    high, wide = (block.window_size,) * 2 if windowed else (height, width)
    grid = count, height // high, width // wide
    windows = normal.view(count, grid[1], high, grid[2], wide, -1).transpose(2, 3).flatten(0, 2)
    query, key, value = attention.qkv(windows).chunk(3, dim=-1)
    if block.query_stride:
        tokens, query = _pooled(block.proj(normal)), _pooled(query)
    heads = [
        part.flatten(1, 2).unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)
        for part in (query, key, value)
    ]
    mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2)
    mixed = mixed.reshape(*grid, *query.shape[1:]).transpose(2, 3).reshape(tokens.shape)
    tokens = tokens + attention.proj(mixed)
    return tokens + block.mlp(block.layer_norm2(tokens))


def _pooled(tokens: torch.Tensor) -> torch.Tensor:
    rows = torch.maximum(tokens[:, ::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, ::2], rows[:, :, 1::2])


def _tile_for(box: Sequence[float]) -> tuple[int, int]:
    width, height = box[2] - box[0], box[3] - box[1]
    upright, square, lying = TILES
    return upright if height > 1.6 * width else lying if width > 1.6 * height else square


def _to_tile(
    box: Sequence[float], tile: tuple[int, int], margin: tuple[float, float]
) -> Float[np.ndarray, "2 2"]:
    """The zoom and the shift from frame to tile, along x and y. Pixel edges are whole numbers."""
    size = np.maximum(np.subtract(box[2:], box[:2]), 1)
    zoom = tile / (size * (1 + 2 * np.array(margin)))
    return np.array([zoom, (size * margin - box[:2]) * zoom])


def _affine(zoom: np.ndarray, shift: np.ndarray) -> Float[np.ndarray, "2 3"]:
    """The same map for OpenCV, to which pixel centres are whole numbers."""
    return np.column_stack([np.diag(zoom), shift + (zoom - 1) / 2])


def _tile(image: Rgb, to_tile: Float[np.ndarray, "2 2"], tile: tuple[int, int]) -> Rgb:
    zoom, shift = to_tile
    # A large object is sampled finely and then averaged, against aliasing.
    fine = int(np.clip(1 / zoom.min() + 0.5, 1, 4))
    size, flags = (
        (tile[0] * fine, tile[1] * fine),
        cv2.INTER_CUBIC if fine == 1 else cv2.INTER_LINEAR,
    )
    sampled = cv2.warpAffine(
        image,
        _affine(zoom * fine, shift * fine),
        size,
        flags=flags,
        borderValue=OUTSIDE,
    )
    return cv2.resize(sampled, tile, interpolation=cv2.INTER_AREA)


def _patch(
    logits: np.ndarray, to_tile: Float[np.ndarray, "2 2"], image: Rgb, box: Sequence[float]
) -> Patch:
    left, top, right, bottom = window(box)
    size = min(right, image.shape[1]) - left, min(bottom, image.shape[0]) - top
    if min(size) <= 0:
        return Patch(np.zeros((0, 0), bool))
    zoom, shift = to_tile / 4
    back = _affine(zoom, shift + zoom * (left, top))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Patch(
        cv2.warpAffine(logits, back, size, flags=flags, borderValue=-20) > MASK_LEVEL, left, top
    )

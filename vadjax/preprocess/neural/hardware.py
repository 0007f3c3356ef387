"""Where the networks run, in what precision, and their input."""

import numpy as np
import torch
from jaxtyping import UInt8

from vadjax.preprocess.neural.networks import SetupError

_MEAN = 255 * torch.tensor([0.485, 0.456, 0.406])
_DEVIATION = 255 * torch.tensor([0.229, 0.224, 0.225])


def choose_device(name: str) -> torch.device:
    # Float32 on a GPU must mean what it does on a CPU.
    torch.backends.cudnn.allow_tf32 = False
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError):
        raise SetupError(f"extract.device={name} is not a torch device of this machine") from None


def described(device: torch.device) -> str:
    return (
        f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)
    )


def fast_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def normalised(
    images: UInt8[np.ndarray, "image height width 3"], device: torch.device, dtype: torch.dtype
) -> torch.Tensor:
    """RGB pictures with ImageNet's mean and deviation, as (image, 3, height, width)."""
    pixels = (torch.from_numpy(images).to(device) - _MEAN.to(device)) / _DEVIATION.to(device)
    return pixels.to(dtype).permute(0, 3, 1, 2)

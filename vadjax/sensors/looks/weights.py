"""The backbone's weights, from the Hugging Face hub or from a folder."""

import hashlib
from pathlib import Path

import numpy as np

from vadjax.core.errors import InputError
from vadjax.core.storage import user_path
from vadjax.sensors.interface import Unavailable

HUB_NAME, FILE_NAME = "timm/resnet18.a1_in1k", "model.safetensors"
# The alarm levels hold for these weights alone.
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"


def load_weights(folder: str = "") -> dict[str, np.ndarray]:
    """The stages that are used, as float16. With no `folder`, the hub is asked once."""
    from safetensors.numpy import load

    from vadjax.models.resnet import weight_shapes

    path = user_path(folder) if folder else _from_hub()
    path = path / FILE_NAME if path.is_dir() else path
    remedy = f"get {FILE_NAME} from https://huggingface.co/{HUB_NAME}"
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}; {remedy}") from None
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise InputError(f"{path} does not have the known checksum; delete it, and {remedy}")
    arrays = load(content)
    return {name: arrays[name].astype(np.float16) for name in weight_shapes()}


def _from_hub() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(HUB_NAME, FILE_NAME)
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(HUB_NAME, FILE_NAME))
    except Exception as error:  # The client raises errors of many families.
        raise Unavailable(
            f"the weights {HUB_NAME} cannot be fetched ({type(error).__name__}), so falls, left "
            "objects, loiterers and other slow things will be missed; put their "
            f"{FILE_NAME} in a folder, name it with --config.looks.weights, and train anew"
        ) from None

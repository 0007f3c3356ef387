"""Weights on disk. What has been fetched once is used without the network."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from vadjax.core.storage import cache_folder
from vadjax.preprocess.neural.networks import YOLO_SUFFIXES, SetupError

HUB_FILES = ("config.json", "model.safetensors")


def fetch(name: str) -> Path:
    """The file or model folder for a path, the name of an Ultralytics model, or a hub name."""
    # Ultralytics finds its own model definitions by name.
    if Path(name).is_absolute() or name.endswith(".yaml"):
        return Path(name)
    try:
        if name.endswith(YOLO_SUFFIXES):
            return _from_ultralytics(name)
        return [_from_hub(name, file) for file in HUB_FILES][-1].parent
    except Exception as error:  # The clients raise errors of many families.
        raise SetupError(
            f"the weights {name} cannot be fetched ({_cause(error)}); give a path, or fetch them "
            "where there is a network with: python -m vadjax.extract --fetch"
        ) from None


def model_type(path: Path) -> str:
    try:
        return json.loads((path / "config.json").read_text(encoding="utf-8"))["model_type"]
    except (OSError, ValueError, KeyError):
        raise SetupError(f"{path} is not a model folder with a config.json") from None


@contextmanager
def loading(file: Path) -> Iterator[None]:
    """Says in one line why Ultralytics could not load or run a file."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"{file} needs the Python package {error.name}, which the neural extra does not "
            "bring; install it, or give .pt weights that Ultralytics trained"
        ) from None
    except Exception as error:  # Whatever a foreign file raises.
        raise SetupError(
            f"{file} is not a model that Ultralytics can run ({_cause(error)})"
        ) from None


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _from_hub(name: str, file: str) -> Path:
    cached = try_to_load_from_cache(name, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))


def _from_ultralytics(name: str) -> Path:
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES, attempt_download_asset

    path = cache_folder() / "weights" / name
    if not path.exists():
        if name not in GITHUB_ASSETS_NAMES:
            raise FileNotFoundError("it is neither a file nor a model that Ultralytics publishes")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(attempt_download_asset(Path(folder, name))).replace(path)
    return path

"""Writing that leaves either the whole file or the old one, and the user's paths."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def user_path(path: str | Path) -> Path:
    """Absolute, with `~` and `..` worked out. A link keeps its own name."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vadjax"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename is None:  # A failed write does not say where.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def checkpointing(path: Path) -> Iterator[None]:
    """Orbax passes on a failed write, as on a full disk, as TensorStore's long `ValueError`."""
    try:
        yield
    except ValueError as error:
        code = re.search(r"os_error_code='(\d+)'", str(error))
        if code is None:
            raise
        raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from error


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        text = json.dumps(content, indent=2, allow_nan=False)
        partial.write_text(text + "\n", encoding="utf-8")

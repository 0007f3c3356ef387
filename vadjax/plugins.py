"""Users' own code, named as `module:name` or `file.py:name`."""

import functools
import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from vadjax.errors import InputError
from vadjax.storage import user_path


def load_object(spec: str) -> Any:
    """Looks for a module in the working directory first, as `python -m` does."""
    return _load(spec)[1]


def source_digest(spec: str) -> str:
    """Changes when other code would run: after an edit of the file, or of a notebook's cell."""
    return _digest(*_load(spec))


def anchored_spec(spec: str) -> str:
    """With a file's absolute path, so that it names the same code from any working directory."""
    source, _, name = spec.rpartition(":")
    return f"{user_path(source)}:{name}" if source.endswith(".py") else spec


def _load(spec: str) -> tuple[ModuleType, Any]:
    source, _, name = spec.rpartition(":")
    if not source:
        raise InputError(f"{spec!r} must have the form module:name or file.py:name")
    path = user_path(source) if source.endswith(".py") else None
    folder = str(path.parent if path else Path.cwd())
    sys.path.insert(0, folder)
    try:
        module = _run_file(path, path.read_bytes()) if path else importlib.import_module(source)
        return module, getattr(module, name)
    except (ImportError, AttributeError, SyntaxError, OSError) as error:
        raise InputError(f"cannot load {spec}: {error}") from error
    finally:
        sys.path.remove(folder)


@functools.cache
def _run_file(path: Path, code: bytes) -> ModuleType:
    """Importing it by its name might give an earlier version, or another file of that name."""
    module = ModuleType(f"{path.stem}_{hashlib.sha256(bytes(path) + code).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(code, path, "exec"), vars(module))
    return module


@functools.cache
def _digest(module: ModuleType, target: Any) -> str:
    """Kept for each object, since an imported module goes on running its old code after an edit."""
    # A notebook has no file, but keeps the text of its cells.
    file = getattr(module, "__file__", None)
    # The named module may only pass on what another defines.
    definer = getattr(inspect.getmodule(target), "__file__", None)
    source = Path(file).read_bytes() if file else inspect.getsource(target).encode()
    return hashlib.sha256(source + (Path(definer).read_bytes() if definer else b"")).hexdigest()

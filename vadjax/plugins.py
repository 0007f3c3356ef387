"""Users' own code, named as `module:name` or `file.py:name`."""

import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

from vadjax.errors import InputError


def load_object(spec: str) -> Any:
    """Looks for a module in the working directory first, as `python -m` does."""
    module, _, name = spec.rpartition(":")
    if not module:
        raise InputError(f"{spec!r} must have the form module:name or file.py:name")
    folder = Path.cwd()
    if module.endswith(".py"):
        path = Path(module).expanduser().resolve()
        folder, module = path.parent, path.stem
    sys.path.insert(0, str(folder))
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"cannot load {spec}: {error}") from error
    finally:
        sys.path.remove(str(folder))


def source_digest(spec: str) -> str:
    """Changes when the object's module is edited or, in a notebook, when its cell is."""
    target = load_object(spec)
    module = inspect.getmodule(target)
    # A notebook has no file, but keeps the text of its cells.
    source = inspect.getsource(module if module and hasattr(module, "__file__") else target)
    return hashlib.sha256(source.encode()).hexdigest()

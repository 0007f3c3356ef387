"""Users' own code, named as `module:name` or `file.py:name`."""

import ast
import functools
import hashlib
import importlib
import inspect
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import vadjax
from vadjax.core.errors import InputError
from vadjax.core.storage import user_path


def load_object(spec: str) -> Any:
    """Looks for a module in the working directory first, as `python -m` does."""
    return _load(spec)[1]


def source_digest(spec: str) -> str:
    """Changes when other code would run: after an edit of the file, or of a notebook's cell."""
    return _digest(*_load(spec))


def code_digest(target: Any) -> str:
    """As `source_digest`, for a class or function at hand."""
    return _digest(sys.modules[target.__module__], target)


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
    # The named module may only pass on what another defines.
    modules = (module, inspect.getmodule(target))
    files = list(dict.fromkeys(Path(f) for m in modules if (f := getattr(m, "__file__", None))))
    digest, roots = hashlib.sha256(), [_import_root(file) for file in files]
    if not files:  # A notebook keeps the text of its cells; a bare interpreter keeps none.
        with suppress(OSError, TypeError):
            digest.update(inspect.getsource(target).encode())
    for file in files:  # It grows on the way.
        if not file.is_relative_to(Path(vadjax.__file__).parent):
            digest.update(b"\n".join(file.read_bytes().splitlines()))
            files += [other for other in _imported(file, roots) if other not in files]
    return digest.hexdigest()


def _import_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _imported(file: Path, roots: list[Path]) -> list[Path]:
    """The user's own files that a module imports, which leaves out installed libraries."""
    found = []
    for node in ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ():
        if isinstance(node, ast.Import | ast.ImportFrom):
            base, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
            for root, name in product([file.parents[level - 1]] if level else roots, names):
                stem = root.joinpath(*name.split("."))
                found += [stem.with_suffix(".py"), stem / "__init__.py"] if name else []
    own = (path for path in found if path.is_file() and "site-packages" not in path.parts)
    return list(dict.fromkeys(own))

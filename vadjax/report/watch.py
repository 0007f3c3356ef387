"""The page of watched cameras, and the small file of their health that it keeps reading."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vadjax.core.storage import atomic
from vadjax.report.page import render
from vadjax.report.privacy import PAGE

HEALTH = "health.js"
_COLUMNS = ("id", "camera", "kind", "description", "started", "ended", "picture", "clip")


def write_watch_page(out: Path, events: Iterable[Any], health: dict[str, Any]) -> None:
    """`events` are the store's rows, newest first."""
    rows = [[event[name] for name in (*_COLUMNS, "dismissed")] for event in events]
    health = health | {"time": time.time()}
    text = render("watch.html", columns=[*_COLUMNS, "dismissed"], rows=rows, health=health, out=out)
    with atomic(out / PAGE) as partial:
        partial.write_text(text, "utf-8", errors="replace")


def write_health(out: Path, health: dict[str, Any]) -> None:
    """A script, since a page that is opened as a file may read nothing else."""
    with atomic(out / HEALTH) as partial:
        partial.write_text(f"showHealth({json.dumps(health | {'time': time.time()})});\n")

"""The terminal of a command that runs for long: signals, and output that nobody may be reading."""

import json
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from vadjax.core.outbox import Outbox

_HELD_LINES = 10_000
_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


@contextmanager
def stopping(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C, SIGTERM or SIGHUP sets `stop`; a second acts as usual."""

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        # The interrupted code may hold the flag's own lock.
        threading.Thread(target=stop.set).start()
        restore()

    # As nohup does, the caller may have asked that one be ignored.
    heeded = [n for n in _SIGNALS if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        restore()


class _Lines(logging.Handler):
    """Writes past Python's buffer, whose lock a blocked thread would hold at exit."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor, self.outbox = descriptor, Outbox(_HELD_LINES, lambda _: None)

    def say(self, line: str) -> None:
        self.outbox.put(partial(self._write, f"{line}\n".encode(errors="replace")))

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        self.say(level + " ".join(record.getMessage().splitlines()))

    def _write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._descriptor, data) :]


@contextmanager
def printing() -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that prints a JSON line. Neither it nor the log ever waits or fails."""
    out, err, log = _Lines(1), _Lines(2), logging.getLogger("vadjax")
    before, log.handlers = log.handlers, [err]
    try:
        yield lambda fields: out.say(json.dumps(fields))
    finally:
        log.handlers = before
        out.outbox.close(0.3)
        err.outbox.close(0.3)

"""Watches the cameras of a TOML file until stopped, and keeps their events.

Example: vadjax watch cameras.toml --out=watched

    notify = ["ntfys://ntfy.example.org/my-topic"]

    [cameras.gate]
    url = "rtsp://viewer:${GATE_PASSWORD}@camera/stream"
    workdir = "runs/gate"  # Without it, the camera is learnt from its own stream first.
"""

import argparse
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any

from vadjax.cli import Parser, run_command
from vadjax.core.storage import user_path
from vadjax.watch.console import printing, stopping

_STOP_SECONDS = 3.5


def _watch(flags: argparse.Namespace) -> None:
    stop, done = threading.Event(), Future[None]()

    def work(say: Callable[[dict[str, Any]], None]) -> None:
        try:
            from vadjax.watch.service import Service
            from vadjax.watch.settings import read_settings

            Service(read_settings(flags.cameras), flags.out, flags.anonymize, say, stop).run()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    # This thread only waits, so that a signal is heard even while something compiles.
    with stopping(stop), printing() as say:
        threading.Thread(target=work, args=[say], daemon=True).start()
        while not stop.is_set():
            if wait([done], 0.1).done:
                done.result()
        wait([done], _STOP_SECONDS)
    os._exit(0)  # Threads that hang in FFmpeg or on a webhook cannot be ended otherwise.


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("watch", __doc__, configurable=False)
    add = parser.add_argument
    add("cameras", type=user_path, metavar="CAMERAS.toml", help="the cameras, and whom to tell")
    add("--out", type=user_path, required=True, help="where events and report.html go")
    add("--anonymize", action="store_true", help="keep and send shapes only, and no camera pixels")
    parser.set_defaults(no_video=False)
    return run_command(parser, _watch, argv)

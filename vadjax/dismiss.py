"""Says that an event was nothing: its footage joins its camera's normal.

Example: vadjax dismiss 3f9a0c17be --out=watched
A running `vadjax watch` picks that up by itself.
"""

import argparse
import sys
from collections.abc import Sequence

from vadjax.cli import Parser, run_command
from vadjax.core.storage import user_path


def _dismiss(flags: argparse.Namespace) -> None:
    from vadjax.watch.learning import dismiss

    dismiss(flags.out, flags.events)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("dismiss", __doc__, configurable=False)
    parser.add_argument("events", nargs="+", metavar="ID", help="as in the message or the report")
    parser.add_argument("--out", type=user_path, required=True, help="the watcher's folder")
    return run_command(parser, _dismiss, argv)


if __name__ == "__main__":
    sys.exit(main())

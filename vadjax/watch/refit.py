"""Fits a watched camera anew. It runs as a process of its own, so that watching goes on."""

import argparse
import os
import sys
from pathlib import Path

from vadjax.cli import Parser, run_command


def _refit(flags: argparse.Namespace) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    from vadjax.watch.learning import refit
    from vadjax.watch.normal import Normal

    refit(Normal(flags.folder))


if __name__ == "__main__":
    parser = Parser("refit", __doc__, configurable=False)
    parser.add_argument("folder", type=Path)
    sys.exit(run_command(parser, _refit, None))

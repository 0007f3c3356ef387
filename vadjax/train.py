"""Learns what is normal from footage, sets the alarm threshold, and evaluates if there are labels.

Example: vadjax train --config.data.root=normal_videos --workdir=runs/yard
The same command resumes a stopped run.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from vadjax.cli import Parser, config_from, run_command
from vadjax.storage import user_path


def _train(flags: argparse.Namespace) -> None:
    config = config_from(flags)
    workdir = flags.workdir or Path("runs") / Path(flags.config or "default").stem

    from vadjax.pipeline.training import train

    train(config, workdir, flags.report)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("train", __doc__)
    parser.add_argument("--workdir", type=user_path, help="default: runs/<config name>")
    parser.add_report_flags()
    return run_command(parser, _train, argv)


if __name__ == "__main__":
    sys.exit(main())

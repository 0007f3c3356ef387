"""Learns what is normal from footage, sets the alarm threshold, and evaluates if there are labels.

Example: vadjax train --config.data.root=normal_videos --workdir=runs/yard
The same command resumes a stopped run. --config=RUN/config.json trains that config again.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from vadjax.cli import Parser, config_from, run_command
from vadjax.core.storage import user_path


def default_workdir(config: str | None) -> Path:
    """A run's `config.json` gives a new run, named after that one."""
    path = user_path(config or "default")
    return Path("runs") / (f"{path.parent.name}_again" if path.name == "config.json" else path.stem)


def _train(flags: argparse.Namespace) -> None:
    config = config_from(flags)
    workdir = flags.workdir or default_workdir(flags.config)

    from vadjax.evaluation.benchmarking import train

    train(config, workdir, flags.report)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("train", __doc__)
    parser.add_argument(
        "--workdir", type=user_path, help="default: runs/<config name>, or runs/<RUN>_again"
    )
    parser.add_report_flags()
    return run_command(parser, _train, argv)


if __name__ == "__main__":
    sys.exit(main())

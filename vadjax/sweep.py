"""Trains a config with several seeds, learning rates or cluster counts, and prints mean and spread.

Example: vadjax sweep --config=tae_avenue --config.sweep.seeds=0,1,2,3
With --tables it runs the contour paper's five models on the data sets at hand, and prints the
paper's Tables 2 and 3 with our figures. Finished results in the folder are not run again.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from vadjax.cli import Parser, config_from, run_command
from vadjax.core.errors import InputError
from vadjax.core.storage import user_path


def _sweep(flags: argparse.Namespace) -> None:
    if flags.tables and flags.config:
        raise InputError("--tables takes the paper's own configs; leave out --config")
    config = config_from(flags)

    from vadjax.evaluation import sweeps
    from vadjax.report.sweeps import paper_tables, sweep_table
    from vadjax.runs.selection import open_dataset

    folder = flags.workdir or Path("runs") / ("tables" if flags.tables else "sweep")
    if flags.tables:
        print(paper_tables(sweeps.sweep_paper(flags.overrides, folder)))
    else:
        print(sweep_table(sweeps.sweep(config, open_dataset(config), folder)))


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("sweep", __doc__)
    parser.add_argument("--tables", action="store_true", help="compare all models with the paper")
    parser.add_argument("--workdir", type=user_path, help="default: runs/sweep or runs/tables")
    return run_command(parser, _sweep, argv)


if __name__ == "__main__":
    sys.exit(main())

"""Writes metrics.json for a trained run, or for anyone's predictions.

Examples:
  vadjax evaluate --workdir=runs/tae_avenue
  vadjax evaluate --workdir=out --predictions=theirs --config.data.name=shanghaitech
"""

import argparse
import sys
from collections.abc import Sequence

from vadjax.cli import Parser, config_from, run_command
from vadjax.errors import InputError
from vadjax.storage import user_path


def _evaluate(flags: argparse.Namespace) -> None:
    from vadjax.config import override
    from vadjax.pipeline import runs
    from vadjax.pipeline.benchmarking import evaluate_predictions, evaluate_run

    is_run = (flags.workdir / runs.CONFIG).exists()
    if flags.predictions:
        stored = is_run and not flags.config
        config = (
            override(runs.read_config(flags.workdir), flags.overrides)
            if stored
            else config_from(flags)
        )
        with runs.locked(flags.workdir):
            evaluate_predictions(config, flags.predictions, flags.workdir)
        return
    movable = ("data.", "extract.dir", "extract.device")
    if flags.config or not all(name.startswith(movable) for name in flags.overrides):
        raise InputError("a run keeps its own config; only --config.data.* can be changed here")
    model = runs.load_model(flags.workdir)
    with runs.locked(flags.workdir):
        evaluate_run(model, flags.overrides, flags.workdir, flags.report)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("evaluate", __doc__)
    parser.add_argument("--workdir", type=user_path, required=True, help="gets metrics.json")
    parser.add_argument(
        "--predictions", type=user_path, help="a folder of <clip>.txt boxes or <clip>.npy scores"
    )
    parser.add_report_flags()
    return run_command(parser, _evaluate, argv)


if __name__ == "__main__":
    sys.exit(main())

"""Writes metrics.json for a trained run, or for anyone's predictions.

Examples:
  vadjax evaluate --workdir=runs/tae_avenue
  vadjax evaluate --workdir=out --predictions=theirs --config.data.name=shanghaitech
In a run's folder, the metrics of --predictions=P go to evaluations/P/metrics.json.
"""

import argparse
import sys
from collections.abc import Sequence

from vadjax.cli import Parser, config_from, run_command
from vadjax.core.errors import InputError
from vadjax.core.storage import user_path


def _evaluate_predictions(flags: argparse.Namespace) -> None:
    from vadjax.config import override
    from vadjax.evaluation.benchmarking import evaluate_predictions
    from vadjax.runs import folder as runs

    is_run = (flags.workdir / runs.CONFIG).exists()
    stored = is_run and not flags.config
    config = (
        override(runs.read_config(flags.workdir), flags.overrides) if stored else config_from(flags)
    )
    for name in flags.overrides:
        if name == "data.ignore" or not name.startswith(("data.", "score.smoothing")):
            raise InputError(f"config.{name} does not apply to --predictions; leave it out")
    # A run's own metrics.json stays.
    out = flags.workdir / "evaluations" / flags.predictions.stem if is_run else flags.workdir
    with runs.locked(flags.workdir):
        evaluate_predictions(config, flags.predictions, out, "score.smoothing" in flags.overrides)


def _evaluate(flags: argparse.Namespace) -> None:
    from vadjax.evaluation.benchmarking import evaluate_run
    from vadjax.runs import folder as runs

    if flags.predictions:
        _evaluate_predictions(flags)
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

"""Writes metrics.json for a trained run, or for anyone's predictions.

Examples:
  vadjax evaluate --workdir=runs/tae_avenue
  vadjax evaluate --workdir=runs/tae_avenue --config.score.smoothing=1 --min-max
  vadjax evaluate --workdir=out --predictions=theirs --config.data.name=shanghaitech
With --predictions or another treatment of its scores, a run keeps its own metrics.json, and the
new one goes under evaluations/.
"""

import argparse
import sys
from collections.abc import Sequence

from vadjax.cli import Parser, run_command
from vadjax.core.errors import InputError
from vadjax.core.storage import user_path


def _treatments(flags: argparse.Namespace) -> list[str]:
    """Those that are asked for, as words for a folder's name."""
    smoothing = flags.overrides.get("score.smoothing")
    words = {
        f"skip-first-{flags.skip_first}": flags.skip_first,
        "higher-is-normal": flags.higher_is_normal,
        f"smoothing-{smoothing}": smoothing is not None,
        "min-max": flags.min_max,
    }
    return [word for word, asked in words.items() if asked]


def _evaluate_predictions(flags: argparse.Namespace) -> None:
    from vadjax.evaluation.api import evaluate_scores
    from vadjax.evaluation.benchmarking import publish
    from vadjax.runs import folder as runs

    out, config = flags.workdir, flags.config
    if (flags.workdir / runs.CONFIG).exists() or not flags.predictions:
        name = flags.predictions.stem if flags.predictions else "_".join(_treatments(flags))
        out, config = out / "evaluations" / name, config or runs.read_config(flags.workdir)
    with runs.locked(flags.workdir):
        metrics = evaluate_scores(
            flags.predictions or flags.workdir,
            flags.overrides,
            config=config,
            min_max=flags.min_max,
            higher_is_normal=flags.higher_is_normal,
            skip_first=flags.skip_first,
        )
        publish(metrics, out)


def _evaluate(flags: argparse.Namespace) -> None:
    from vadjax.evaluation.benchmarking import evaluate_run
    from vadjax.runs import folder as runs

    if flags.predictions or _treatments(flags):
        _evaluate_predictions(flags)
        return
    movable = ("data.", "extract.dir", "extract.device")
    if flags.config or not all(name.startswith(movable) for name in flags.overrides):
        raise InputError(
            "a run keeps its own config; only --config.data.* and --config.score.smoothing "
            "can be changed here"
        )
    model = runs.load_model(flags.workdir)
    with runs.locked(flags.workdir):
        evaluate_run(model, flags.overrides, flags.workdir, flags.report)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("evaluate", __doc__)
    parser.add_argument("--workdir", type=user_path, required=True, help="gets metrics.json")
    parser.add_argument("--predictions", type=user_path, help="a file or folder of scores or boxes")
    parser.add_argument("--higher-is-normal", action="store_true", help="negate those scores")
    parser.add_score_flags()
    parser.add_report_flags()
    return run_command(parser, _evaluate, argv)


if __name__ == "__main__":
    sys.exit(main())

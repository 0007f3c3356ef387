"""A sweep's results as text tables, alone or beside the contour paper's."""

from collections.abc import Mapping, Sequence
from typing import Any

from vadjax.config.methods import CONTOUR_MODELS
from vadjax.report import published

Result = dict[str, Any]


def sweep_table(result: Result) -> str:
    groups = result["summary"]
    names = list(dict.fromkeys(name for group in groups for name in group["settings"]))
    if not any(group["settings"]["learning_rate"] for group in groups):
        names.remove("learning_rate")
    cues = list(dict.fromkeys(cue for group in groups for cue in group["held_out_loss"]))
    rows = [
        [
            *(_setting(group["settings"].get(name, "-")) for name in names),
            str(group["seeds"]),
            *(_loss(group["held_out_loss"].get(cue)) for cue in cues),
            *(_percent(group["all"].get(name)) for name in published.CONTOUR_METRICS),
            group["folder"],
        ]
        for group in groups
    ]
    losses = ["held-out loss" + f" of {cue}" * (len(cues) > 1) for cue in cues]
    header = [*names, "seeds", *losses, "AUC", "RBDC", "TBDC", "folder"]
    notes = ["Per cent; mean ± standard deviation over seeds."]
    if _protocol(result)["partial"]:
        notes.append("The data is partial.")
    if len(rows) > 1:
        notes.append("To choose a row by test figures is to tune on the test clips.")
        if all(group["all"] == groups[0]["all"] for group in groups):
            notes.append("All rows have the same figures: the method may not read these settings.")
    return _aligned([header, *rows]) + "\n" + " ".join(notes)


def paper_tables(results: Mapping[tuple[str, str], Result]) -> str:
    """Tables 2 and 3 of the contour paper, with a row of ours under each of its models."""
    reasons = {name: published.differences(_protocol(r)) for (_, name), r in results.items()}
    blocks = []
    for title, table, subset, prefix in (
        ("Table 2", published.TABLE_2, "all", ""),
        ("Table 3", published.TABLE_3, "hr", "HR-"),
    ):
        rows = [["AUC / RBDC / TBDC", *(prefix + name for name in published.CONTOUR_DATASETS)]]
        for method, printed in table.items():
            cells = [" / ".join(f"{value:.2f}" for value in row) or "-" for row in printed]
            rows.append([f"{method}, paper" if method in CONTOUR_MODELS else method, *cells])
            if method in CONTOUR_MODELS:
                ours = [
                    _cell(results.get((method, name)), subset, bool(reasons.get(name)))
                    for name in published.CONTOUR_DATASETS
                ]
                rows.append([f"{method}, ours", *ours])
        blocks.append(f"{title}\n{_aligned(rows)}")
    notes = [f"* Not comparable, {name}: {', '.join(why)}." for name, why in reasons.items() if why]
    notes += dict.fromkeys(
        f"HR-{name}: {_protocol(result)['hr']}."
        for (_, name), result in results.items()
        if not result["summary"][0]["hr"]
    )
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()


def _protocol(result: Result) -> Result:
    return next(run["metrics"]["protocol"] for run in result["runs"] if run["metrics"])


def _cell(result: Result | None, subset: str, starred: bool) -> str:
    if not (spread := result and result["summary"][0][subset]):
        return "-"
    return (
        " / ".join(_percent(spread.get(name)) for name in published.CONTOUR_METRICS)
        + " *" * starred
    )


def _setting(value: Any) -> str:
    if isinstance(value, list):
        return f"({','.join(map(_setting, value))})"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _loss(value: Mapping[str, Any] | None) -> str:
    return f"{value['mean']:.4g}" if value else "-"


def _percent(value: Mapping[str, Any] | None) -> str:
    if not value:
        return "-"
    spread = "" if value["std"] is None else f" ± {100 * value['std']:.2f}"
    return f"{100 * value['mean']:.2f}{spread}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

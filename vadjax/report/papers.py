"""The papers' figures to set beside a result, and why they may not compare."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from vadjax.config.methods import CONTOUR_MODELS
from vadjax.report import published


class PaperRow(NamedTuple):
    title: str
    figures: dict[str, float]
    differences: list[str]


def paper_rows(protocol: Mapping[str, Any], hr: bool) -> list[PaperRow]:
    """The row of the run's own method if a paper has one, else every row for its data set."""
    rows = {
        method: row(method, figures, protocol)
        for method, row in _PAPERS.items()
        if (figures := published.figures(method, protocol["dataset"], hr))
    }
    return [rows[protocol["method"]]] if protocol["method"] in rows else list(rows.values())


def _differencing(method: str, figures: dict[str, float], protocol: Mapping[str, Any]) -> PaperRow:
    """That paper has no extractor, and its UMN labels are not ours."""
    reasons = {"partial data": protocol["partial"], "other labels": protocol["dataset"] == "umn"}
    return PaperRow("Differencing paper", figures, [why for why, holds in reasons.items() if holds])


def _contours(method: str, figures: dict[str, float], protocol: Mapping[str, Any]) -> PaperRow:
    derived = "rbdc" in figures and protocol.get("regions") == "derived"
    differences = published.differences(protocol) + ["derived true regions"] * derived
    return PaperRow(f"Contour paper, {method.upper()}", figures, differences)


_PAPERS = {**dict.fromkeys(CONTOUR_MODELS, _contours), "arima": _differencing}

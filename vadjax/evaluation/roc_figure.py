"""ROC curves as an SVG figure, drawn without a plotting library."""

from collections.abc import Sequence
from html import escape

from vadjax.metrics import Curve

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes serve grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "7 3", "2 2", "9 3 2 3")
_LEFT, _TOP, _SIDE, _LINE, _LETTER = 60, 36, 360, 20, 8


def roc_svg(title: str, labels: Sequence[str], curves: Sequence[Curve]) -> str:
    right, bottom, middle = _LEFT + _SIDE, _TOP + _SIDE, _SIDE / 2
    parts = [
        _text(_LEFT, _TOP - 14, title, "start"),
        _text(_LEFT + middle, bottom + 40, "False-positive rate"),
        f'<g transform="rotate(-90)">{_text(-_TOP - middle, 20, "True-positive rate")}</g>',
        f'<path d="M{_LEFT} {bottom}L{right} {_TOP}" stroke="#bbb"/>',
    ]
    for step in range(6):
        x, y, tick = _LEFT + _SIDE * step / 5, bottom - _SIDE * step / 5, f"{step / 5:.1f}"
        parts.append(f'<path d="M{x} {_TOP}V{bottom}M{_LEFT} {y}H{right}" stroke="#e4e4e4"/>')
        parts += [_text(x, bottom + 18, tick), _text(_LEFT - 8, y + 4, tick, "end")]
    for at, (label, curve) in enumerate(zip(labels, curves, strict=True)):
        pen = (
            f'fill="none" stroke-width="1.8" stroke="{_COLOURS[at % len(_COLOURS)]}" '
            f'stroke-dasharray="{_DASHES[at % len(_DASHES)]}"'
        )
        places = zip(_LEFT + _SIDE * curve.x, bottom - _SIDE * curve.y, strict=True)
        points, row = " ".join(f"{x:.1f},{y:.1f}" for x, y in places), bottom + 66 + at * _LINE
        parts += [f'<polyline points="{points}" {pen}/>', f'<path d="M{_LEFT} {row}h28" {pen}/>']
        parts.append(_text(_LEFT + 36, row + 4, label, "start"))
    width = max(right + 20, _LEFT + 36 + _LETTER * max(map(len, [title, *labels])))
    height = bottom + 62 + _LINE * len(curves)
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([start, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'

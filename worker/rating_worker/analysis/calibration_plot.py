"""Draws a comparison's calibration as SVG."""

from html import escape
from itertools import cycle

from rating_worker.analysis.compare import RulesetScore

_SIDE = 400
_MARGIN = 60
_LEGEND_WIDTH = 220
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def calibration_svg(labels: list[str], scores: list[RulesetScore]) -> str:
    """A line for each ruleset. A dot's area shows how many forecasts it rests on."""
    width = _SIDE + _MARGIN + _LEGEND_WIDTH
    height = max(_SIDE + 2 * _MARGIN, 2 * _MARGIN + 20 * len(scores))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'role="img" font-family="sans-serif" font-size="13">',
        "<title>Predicted against real score</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *_axes(),
    ]
    most = max((tenth.forecasts for score in scores for tenth in score.calibration), default=1)
    for row, (label, score, colour) in enumerate(zip(labels, scores, cycle(_COLOURS))):
        points = " ".join(f"{_x(t.predicted)},{_y(t.real)}" for t in score.calibration)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}"/>')
        parts += (
            f'<circle cx="{_x(tenth.predicted)}" cy="{_y(tenth.real)}" fill="{colour}" '
            f'fill-opacity="0.7" r="{2 + 7 * (tenth.forecasts / most) ** 0.5:.1f}">'
            f"<title>{tenth.forecasts:,} forecasts</title></circle>"
            for tenth in score.calibration
        )
        place = f'x="{_x(1) + 20}" y="{_MARGIN + 10 + 20 * row}"'
        parts.append(f'<text {place} fill="{colour}">● {escape(label)}</text>')
    return "\n".join([*parts, "</svg>\n"])


def _axes() -> list[str]:
    parts = []
    for at in (tenth / 10 for tenth in range(11)):
        parts += [
            f'<path d="M{_x(at)} {_y(0)}V{_y(1)}M{_x(0)} {_y(at)}H{_x(1)}" stroke="#e4e4e4"/>',
            f'<text x="{_x(at)}" y="{_y(0) + 18}" text-anchor="middle">{at:g}</text>',
            f'<text x="{_x(0) - 8}" y="{_y(at) + 4}" text-anchor="end">{at:g}</text>',
        ]
    centred = 'text-anchor="middle"'
    return [
        *parts,
        f'<path d="M{_x(0)} {_y(0)}L{_x(1)} {_y(1)}" stroke="#777" stroke-dasharray="5"/>',
        f'<text x="{_x(0.5)}" y="{_y(0) + 42}" {centred}>Predicted score</text>',
        f'<text transform="translate(18 {_y(0.5)}) rotate(-90)" {centred}>Real score</text>',
        f'<text x="{_x(0.5)}" y="35" {centred}>Nearer the dashed line is better</text>',
    ]


def _x(score: float) -> float:
    return round(_MARGIN + _SIDE * score, 1)


def _y(score: float) -> float:
    return round(_MARGIN + _SIDE * (1 - score), 1)

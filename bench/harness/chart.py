"""The large cases as an SVG chart: a row for each, and a mark for each rate on a logarithmic axis."""

import math
from html import escape

from .cases import Case
from .peers import PEERS
from .results import INSPAN, Results

WIDTH, LEFT, RIGHT, TOP, ROW = 860, 270, 770, 72, 24
# Okabe and Ito's colours. Shapes differ too, for print.
MARKS = [
    ("#0072b2", "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"),
    ("#e69f00", "M-4-4h8v8h-8z"),
    ("#009e73", "M0-5L5 4H-5z"),
    ("#d55e00", "M0-5L5 0 0 5-5 0z"),
    ("#cc79a7", "M0 5L5-4H-5z"),
]


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def mark(x: float, y: float, series: int) -> str:
    colour, path = MARKS[series % len(MARKS)]
    return f'<path transform="translate({x:.1f} {y})" d="{path}" fill="{colour}"/>'


def chart(results: Results) -> str:
    cases = [case for case in results.in_group("large") if results.rate(case)]
    if not cases:
        raise LookupError("the chart shows the large cases, and these results hold none")
    series = [who for who in (INSPAN, *results.peers) if any(results.rate(case, who) for case in cases)]
    rates = [rate for case in cases for who in series if (rate := results.rate(case, who))]
    low, high, bottom = min(rates) / 1.2, max(rates) * 1.2, TOP + ROW * len(cases)

    def place(rate: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(rate / low) / math.log(high / low)

    parts = [text(16, 18, results.device, weight="bold"), text(WIDTH - 16, TOP - 12, "speed-up", "end")]
    for n, who in enumerate(series):
        parts += [mark(LEFT + 105 * n, 44, n), text(LEFT + 105 * n + 10, 44, PEERS[who].title if n else "Inspan")]
    for tick in (digit * 10.0**power for power in range(-3, 6) for digit in (1, 2, 5)):
        if low <= tick <= high:
            parts.append(f'<path d="M{place(tick):.0f} {TOP}V{bottom}" stroke="#ddd"/>')
            parts.append(text(place(tick), bottom + 12, f"{tick:g}", "middle"))
    parts.append(text((LEFT + RIGHT) / 2, bottom + 32, "Gcell/s (logarithmic; further right is faster)", "middle"))
    for row, case in enumerate(cases):
        y, parsed = TOP + ROW * row + ROW // 2, Case.parse(case)
        parts.append(f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#eee"/>')
        parts.append(text(LEFT - 10, y, f"{parsed.member_name}, {parsed.size}, {parsed.precision}", "end"))
        parts += [mark(place(rate), y, n) for n, who in enumerate(series) if (rate := results.rate(case, who))]
        if speedup := results.speedup(case):
            parts.append(text(WIDTH - 16, y, f"{speedup:.1f}x", "end", "bold"))
    size = f'width="{WIDTH}" height="{bottom + 50}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])

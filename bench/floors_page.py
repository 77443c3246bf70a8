"""The chart and the tables that `bench.floors` puts in docs/performance.md."""

import math
import re
from statistics import geometric_mean

from bench import report
from tougda_fast.reports.figures import colour
from tougda_fast.reports.page import tag

CHART = "ratios.svg"
_LEFT, _RIGHT, _ROW, _TOP = 210, 700, 30, 50


def chart(groups):
    """For each group, a dot a case, its geometric mean and its floor, on a logarithmic axis."""
    found = {g: list(r.values()) for g, cases in groups.items() if (r := report.ratios(cases))}
    values = [1, 2, *(v for g, ratios in found.items() for v in (*ratios, g.floor or 1))]
    low, high = math.floor(math.log2(min(values))), math.ceil(math.log2(max(values)))
    bottom = _TOP + _ROW * (len(found) - 0.5)

    def x(ratio):
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log2(ratio) - low) / (high - low), 1)

    def dot(at, y, radius, opacity=1):
        return tag("circle", cx=at, cy=y, r=radius, fill=colour(0), opacity=opacity)

    def floor(at, y):
        return tag("path", d=f"M{at} {y - 10}v20", stroke=colour(3), stroke_width=2)

    marks = [dot(_LEFT, 16, 3, 0.4), dot(_LEFT + 80, 16, 6), floor(_LEFT + 220, 16)]
    for at, name in ((10, "a case"), (92, "geometric mean"), (228, "its floor")):
        marks.append(tag("text", name, x=_LEFT + at, y=20))
    for ratio in (2.0**power for power in range(low, high + 1)):
        shade = "#555" if ratio == 1 else "#ddd"
        marks.append(tag("path", d=f"M{x(ratio)} {_TOP - 15}V{bottom}", stroke=shade))
        marks.append(tag("text", f"{ratio:g}x", x=x(ratio), y=bottom + 16, text_anchor="middle"))
    for number, (group, ratios) in enumerate(found.items()):
        y, mean = _TOP + _ROW * number, geometric_mean(ratios)
        marks.append(tag("text", group.name, x=_LEFT - 14, y=y + 4, text_anchor="end"))
        marks += [*(dot(x(ratio), y, 3, 0.4) for ratio in ratios), dot(x(mean), y, 6)]
        marks += [floor(x(group.floor or 1), y), tag("text", f"{mean:.2f}x", x=716, y=y + 4)]
    marks.append(tag("text", "the fastest peer's time over ours", x=360, y=bottom + 36))
    size = {"width": 770, "height": bottom + 48}
    font = {"font_family": "sans-serif", "font_size": 13}
    paper = tag("rect", fill="#fff", **size)
    return tag("svg", paper, *marks, xmlns="http://www.w3.org/2000/svg", **size, **font) + "\n"


def _markdown(table):
    header, *body = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([header, "|---|" + "--:|" * (len(table[0]) - 1), *body])


def rewrite(page, verdicts, notes, groups):
    """Replace what stands between the page's pairs of markers, and write the chart beside it."""
    parts = {
        "floors": [f"![Each ratio beside its floor]({CHART})", _markdown(verdicts), *notes],
        "cases": [_markdown(report.rows(group, cases)) for group, cases in groups.items()],
    }
    text = page.read_text("utf-8")
    for name, blocks in parts.items():
        before, marker, _, after = re.fullmatch(
            f"(.*?)(<!-- {name} -->)(.*?)(<!-- /{name} -->.*)", text, re.DOTALL
        ).groups()
        text = "\n\n".join([before + marker, *blocks, after])
    page.with_name(CHART).write_text(chart(groups), "utf-8")
    page.write_text(text, "utf-8")

"""What `bench.floors --docs` writes: bench/timings.md, its chart, and the manual's table."""

import re
from statistics import geometric_mean

from matplotlib import rc_context
from matplotlib.figure import Figure

from bench import report

CHART = "ratios.svg"
_INTRODUCTION = """# Recorded timings

`python -m bench.floors --docs` writes this file. [README.md](README.md) explains its terms."""


def draw_chart(path, ratios):
    """For each group, a dot a case, its geometric mean and its floor, on a logarithmic axis.

    Args:
        path: The SVG file to write.
        ratios: The ratios of each `Group`'s cases.
    """
    rows, means = range(len(ratios)), [geometric_mean(found) for found in ratios.values()]
    cases = [(ratio, row) for row, found in enumerate(ratios.values()) for ratio in found]
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*cases, strict=True), "C0o", markersize=4, alpha=0.4, label="a case")
    axes.plot(means, rows, "C0o", markersize=9, label="geometric mean")
    floors = [group.floor or 1 for group in ratios]
    axes.plot(floors, rows, "C3|", markersize=15, markeredgewidth=2, label="its floor")
    axes.axvline(1, color="0.3", linewidth=1, zorder=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("the fastest peer's time over ours")
    axes.set_yticks(rows, [group.name for group in ratios])
    axes.secondary_yaxis("right").set_yticks(rows, [f"{mean:.2f}x" for mean in means])
    axes.invert_yaxis()
    axes.grid(axis="x", color="0.5", alpha=0.25)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": CHART}):  # no random ids
        figure.savefig(path, metadata={"Date": None})


def _markdown(table):
    header, *body = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([header, "|---|" + "--:|" * (len(table[0]) - 1), *body])


def write_timings(file, verdicts, notes, cases):
    """Write the floors' table, the notes on it, and a table of `cases` for each group."""
    floors = ["## Floors", f"![Each ratio beside its floor]({CHART})", _markdown(verdicts), *notes]
    blocks = [_INTRODUCTION, *floors, "## Every case", *map(_markdown, cases)]
    file.write_text("\n\n".join(blocks) + "\n", "utf-8")


def write_headlines(page, ratios):
    """Replace what stands between the page's two markers with each group's mean and range."""
    table = [["What", "Times as fast", "Lowest case", "Highest case"]]
    for group, found in ratios.items():
        figures = geometric_mean(found), min(found), max(found)
        table.append([group.name, *(f"{figure:.2f}" for figure in figures)])
    before, _, after = re.split("<!-- /?headlines -->", page.read_text("utf-8"))
    block = f"<!-- headlines -->\n\n{_markdown(table)}\n\n<!-- /headlines -->"
    page.write_text(before + block + after, "utf-8")


def ratios_by_group(groups):
    """The ratios of each group in which both we and a peer ran."""
    found = {group: list(report.ratios(cases).values()) for group, cases in groups.items()}
    return {group: ratios for group, ratios in found.items() if ratios}


def record(root, verdicts, notes, groups):
    """Record a run's timings in the checkout at `root`."""
    ratios = ratios_by_group(groups)
    cases = [report.rows(group, timings) for group, timings in groups.items()]
    write_timings(root / "bench" / "timings.md", verdicts, notes, cases)
    draw_chart(root / "bench" / CHART, ratios)
    write_headlines(root / "docs" / "performance.md", ratios)

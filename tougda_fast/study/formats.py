"""Tables as CSV, Markdown and LaTeX. A user's text stays text in each."""

import re
from collections.abc import Iterable, Sequence

from tougda_fast.reports.page import Table

# What a spreadsheet would run. A signed number is only a number.
_FORMULA = re.compile(r"(?![+-]?[0-9]*\.?[0-9]+\Z)\s*[=+\-@]")
# A spreadsheet may take any of these for the separator, and start a formula after it.
_NEEDS_QUOTES = re.compile("[,;'\t\"\r\n]")
_TEXT_WIDTH = 345  # in points: that of LaTeX's article class
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "*": "{*}"}  # after the end of a row, these would be its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "→": r"$\to$",
    }
)


def csv_cell(value: object) -> str:
    """A value as one CSV cell, with a `'` before any text that a spreadsheet would run."""
    text = f"'{value}" if _FORMULA.match(str(value)) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table as CSV.

    Args:
        header: The columns' names.
        rows: Their values. Floats get six decimals, and None an empty cell.

    Returns:
        The file's text.
    """

    def cell(value: object) -> str:
        if value is None:
            return ""
        return f"{value:.6f}" if isinstance(value, float) else csv_cell(value)

    return "".join(",".join(map(cell, row)) + "\n" for row in (header, *rows))


def markdown(table: Table) -> str:
    """A table as Markdown, under its title and its note."""

    def text(value: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(value.split()))

    header, *rows = (f"| {' | '.join(map(text, row))} |\n" for row in (table.header, *table.rows))
    rule = "|---|" + "--:|" * (len(table.header) - 1)
    return f"## {text(table.title)}\n\n{text(table.note)}\n\n{header}{rule}\n{''.join(rows)}"


def latex(table: Table) -> str:
    """A table as LaTeX that needs no package, split into several if it is wider than a page."""
    first, *rest = zip(table.header, *table.rows, strict=True)
    pages = [[first]]
    for column in rest:
        if len(pages[-1]) > 1 and sum(map(_width_in_points, [*pages[-1], column])) > _TEXT_WIDTH:
            pages.append([first])
        pages[-1].append(column)
    captions = [f"{table.title}. {table.note}", *[f"{table.title}, continued."] * len(pages)]
    return "\n".join(map(_latex_table, captions, pages))


def _header_lines(header: str) -> list[str]:
    return re.split("(?<= →) ", header)


def _width_in_points(column: Sequence[str]) -> float:
    """An estimate, from the longest line."""
    return 6 + 4.2 * max(map(len, [*_header_lines(column[0]), *column[1:]]))


def _latex_table(caption: str, columns: Sequence[Sequence[str]]) -> str:
    def text(value: str) -> str:
        return " ".join(value.split()).translate(_LATEX)

    def stacked(header: str) -> str:
        lines = [*map(text, _header_lines(header))]
        return r"\shortstack[r]{\strut " + r" \\ ".join(lines) + "}" if len(lines) > 1 else lines[0]

    cells = ([stacked(header), *map(text, values)] for header, *values in columns)
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*cells, strict=True))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(caption)}}}",
        r"\footnotesize \setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"

"""The parts of a self-contained HTML page. Whatever is not `Html` is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

# No script runs and nothing is fetched, whatever the page holds.
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


class Html(str):
    """Markup, which `tag` takes as it is."""


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. `tag("p.note", ...)` has the class `note`; `_` in an attribute stands for `-`."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    opening = "".join(f' {k.replace("_", "-")}="{escape(str(v))}"' for k, v in attributes.items())
    content = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children)
    return Html(f"<{name}{opening}>{content}</{name}>")


def table(header: Sequence[object], rows: Iterable[Iterable[object]], kind: str = "plain") -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div.scroll", tag(f"table.{kind}", head, body))


def facts(values: dict[str, object]) -> Html:
    return tag("dl", *(tag("div", tag("dt", k), tag("dd", v)) for k, v in values.items()))


def tile(value: str, name: str, meaning: str = "") -> Html:
    """A headline figure."""
    return tag("div.tile", tag("strong", value), tag("b", name), tag("small", meaning))


def captioned(caption: object, *content: Html) -> Html:
    return tag("figure", tag("figcaption", caption), *content)


def grid(*parts: Html, columns: int = 2) -> Html:
    """Parts side by side, in fewer columns on a narrow screen."""
    return tag("div.grid", *parts, style=f"--columns:{columns}")


def section(title: str, guide: str, *content: Html) -> Html:
    """`guide` says how to read the content."""
    return tag("section", tag("h2", title), tag("p.guide", guide), *content)


def page(title: str, subtitle: str, *sections: Html) -> str:
    style = Html(files(__package__).joinpath("page.css").read_text("utf-8"))
    body = tag("body", tag("header", tag("h1", title), tag("p.guide", subtitle)), *sections)
    return f"{_HEAD}{tag('title', title)}\n{tag('style', style)}\n{body}\n</html>\n"

"""Fills a template to give a self-contained HTML page."""

import functools
from typing import TYPE_CHECKING, NamedTuple

from tougda_fast.reports import drawing
from tougda_fast.reports.charts import colour

if TYPE_CHECKING:
    import jinja2


class Table(NamedTuple):
    """A table whose cells are already text, with a note on how to read it."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"colour": colour, "drawing": drawing, "zip": zip}
    environment.filters |= {"thousands": "{:,}".format, "percent": lambda x: f"{100 * x:.1f} %"}
    return environment


def render(template: str, /, **values: object) -> str:
    """Make a page.

    Args:
        template: A file's name in `templates/`.
        **values: What the template shows. All text is escaped.

    Returns:
        HTML that needs no other file, runs no script and fetches nothing.
    """
    return _environment().get_template(template).render(values)

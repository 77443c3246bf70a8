"""A MkDocs hook that fills the settings page from the settings' own declarations."""

import inspect
import math
from collections.abc import Iterable
from dataclasses import Field, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import griffe

from tougda_fast.read_options import ReadOptions
from tougda_fast.settings import SettingsGroup
from tougda_fast.tougda.settings import TougdaSettings


def on_page_markdown(markdown: str, **_: object) -> str:
    if "<!-- settings -->" not in markdown:
        return markdown
    groups = "\n\n".join(map(_group, TougdaSettings.groups()))
    return markdown.replace("<!-- settings -->", groups).replace("<!-- reading -->", _reading())


def _group(group: type[SettingsGroup]) -> str:
    """The first sentence of a group's docstring is its title."""
    title, _, rest = inspect.getdoc(group).partition(".")
    rows = (
        [f"`{field.name}`", f"`{field.default}`", _values(field), field.metadata["help"]]
        for field in fields(group)
    )
    table = _table(["Setting", "Default", "Values", "Meaning"], rows)
    return f"## {title}\n\n{rest.strip()}\n\n{table}"


def _values(field: Field) -> str:
    if get_origin(field.type) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.type))
    if field.type not in (int, float):
        return "`True`, `False`" if field.type is bool else "text"
    low, high = field.metadata["low"], field.metadata["high"]
    return f"{low:,} or more" if high == math.inf else f"{low:,} to {high:,}"


def _reading() -> str:
    """Each option's help is the docstring under it, which only its source file holds."""
    file = Path(inspect.getfile(ReadOptions))
    declared = griffe.visit(file.stem, file, file.read_text("utf-8"))[ReadOptions.__name__]
    rows = (
        [f"`{field.name}`", f"`{field.default}`", declared[field.name].docstring.value]
        for field in fields(ReadOptions)
    )
    return _table(["Option", "Default", "Meaning"], rows)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "\n".join(f"| {' | '.join(cells)} |".replace("\n", " ") for cells in lines)

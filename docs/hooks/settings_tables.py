"""A MkDocs hook that fills the settings page from the settings' own declarations."""

from dataclasses import fields

from tougda_fast.tougda.settings import TougdaSettings


def on_page_markdown(markdown: str, **_: object) -> str:
    lines = []
    for group in TougdaSettings.groups():
        title, _, more = group.__doc__.partition(".")
        lines += [f"## {title}", "", more.strip(), "", "| Setting | In `paper` | Meaning |"]
        rows = (f"| `{f.name}` | `{f.default}` | {f.metadata['help']} |" for f in fields(group))
        lines += ["|---|---|---|", *rows, ""]
    return markdown.replace("<!-- settings -->", "\n".join(lines))

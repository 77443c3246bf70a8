"""A MkDocs hook that fills the settings page from the settings' own declarations."""

from dataclasses import fields

from tougda_fast.training.settings import Settings


def on_page_markdown(markdown: str, **_: object) -> str:
    rows = (f"| `{f.name}` | `{f.default}` | {f.metadata['help']} |" for f in fields(Settings))
    table = "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows])
    return markdown.replace("<!-- settings -->", table)

"""Reading a report in tests, and sparing other tests the time of its figures."""

import re
from xml.etree import ElementTree

from tougda_fast.reports import drawing, embeddings


def sections_of(page):
    """The page's sections by title. It must be well formed, and refer to nothing outside itself."""
    assert not re.search(r'\bnan\b|<script|src=|href="(?!#)|url\((?!#)', page)
    assert "default-src 'none'" in page
    body = ElementTree.fromstring(re.search(r"<body>.*</body>", page, re.S)[0])
    return {part.findtext("h2"): part for part in body.iter("section")}


def rows(table):
    return [["".join(cell.itertext()) for cell in row] for row in table.findall(".//tbody/tr")]


def text(part):
    return " ".join(" ".join(part.itertext()).split())


def skip_drawing(monkeypatch):
    monkeypatch.setattr(embeddings, "tsne", lambda points: points[:, :2])
    monkeypatch.setattr(drawing, "svg", lambda *chart_and_size: "")
    monkeypatch.setattr(drawing, "pdf", lambda figures: b"%PDF")

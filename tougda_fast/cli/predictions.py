"""The predictions file: `id`, `label`, `confidence`, then `p_<class>` for each class."""

import re
from pathlib import Path

from tougda_fast.data.arrays import Array
from tougda_fast.errors import InputError
from tougda_fast.files import replacing

_HEADER = "id,label,confidence,"
# What a spreadsheet would run. A signed number is only a number.
_FORMULA = re.compile(r"(?![+-]?[0-9]*\.?[0-9]+\Z)\s*[=+\-@]")
# A spreadsheet may take any of these for the separator, and start a formula after it.
_NEEDS_QUOTES = re.compile("[,;'\t\"\r\n]")


def _cell(value: object) -> str:
    text = f"'{value}" if _FORMULA.match(str(value)) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def check_replaceable(path: Path) -> None:
    """Refuse a path that holds anything but earlier predictions."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_HEADER)) in (b"", _HEADER.encode()):
                return
    if path.exists():
        raise InputError(f"{path} exists, and is not a file of predictions. Choose another --out.")


def write_predictions(path: Path, ids: Array, classes: Array, probabilities: Array) -> None:
    labels = [_cell(label) for label in classes.tolist()]
    line = "%s,%s" + ",%.6g" * (1 + len(labels)) + "\n"
    rows = zip(ids.tolist(), probabilities.argmax(axis=1).tolist(), probabilities, strict=True)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(_HEADER + ",".join(_cell(f"p_{label}") for label in classes.tolist()) + "\n")
        file.writelines(
            line % (_cell(name), labels[best], row[best], *row.tolist()) for name, best, row in rows
        )

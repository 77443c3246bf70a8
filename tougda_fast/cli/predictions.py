"""The predictions file: `id`, `label`, `confidence`, then `p_<class>` for each class."""

from pathlib import Path

from tougda_fast.data.arrays import Array
from tougda_fast.errors import InputError
from tougda_fast.files import replacing
from tougda_fast.study.formats import csv_cell

_HEADER = "id,label,confidence,"


def check_replaceable(path: Path) -> None:
    """Refuse a path that holds anything but earlier predictions."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_HEADER)) in (b"", _HEADER.encode()):
                return
    if path.exists():
        raise InputError(f"{path} exists, and is not a file of predictions. Choose another --out.")


def write_predictions(path: Path, ids: Array, classes: Array, probabilities: Array) -> None:
    labels = [csv_cell(label) for label in classes.tolist()]
    line = "%s,%s" + ",%.6g" * (1 + len(labels)) + "\n"
    rows = zip(ids.tolist(), probabilities.argmax(axis=1).tolist(), probabilities, strict=True)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(_HEADER + ",".join(csv_cell(f"p_{label}") for label in classes.tolist()) + "\n")
        file.writelines(
            line % (csv_cell(name), labels[best], row[best], *row.tolist())
            for name, best, row in rows
        )

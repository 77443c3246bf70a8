"""The predictions file: `id`, `label`, `confidence`, then `p_<class>` for each class."""

from pathlib import Path

import numpy as np

from tougda_fast.data.arrays import Array
from tougda_fast.files import write_result
from tougda_fast.study.formats import csv_cell


def write_predictions(
    path: Path, ids: Array, classes: Array, probabilities: Array, *, or_beside: bool = False
) -> Path:
    """Write a row for each sample: as Parquet if `path` ends in .parquet, and otherwise as CSV.

    Args:
        path: the file, which `files.write_result` guards.
        ids: [samples].
        classes: [classes], the label of each column of `probabilities`.
        probabilities: [samples, classes]. A row of NaN gets an empty label and empty numbers.
        or_beside: as for `files.write_result`.

    Returns:
        The path that was written.
    """
    write = _write_parquet if path.suffix.lower() == ".parquet" else _write_csv
    return write_result(
        path, lambda scratch: write(scratch, ids, classes, probabilities), or_beside=or_beside
    )


def _header(classes: Array) -> list[str]:
    return ["id", "label", "confidence", *(f"p_{label}" for label in classes.tolist())]


def _write_csv(path: Path, ids: Array, classes: Array, probabilities: Array) -> None:
    labels = [csv_cell(label) for label in classes.tolist()]
    line = "%s,%s" + ",%.6g" * (1 + len(labels)) + "\n"
    blanks = "," * (2 + len(labels)) + "\n"
    likeliest, missing = probabilities.argmax(axis=1), np.isnan(probabilities[:, 0])
    rows = zip(map(csv_cell, ids.tolist()), likeliest.tolist(), probabilities, missing, strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(csv_cell, _header(classes))) + "\n")
        file.writelines(
            name + blanks if is_missing else line % (name, labels[best], row[best], *row.tolist())
            for name, best, row, is_missing in rows
        )


def _write_parquet(path: Path, ids: Array, classes: Array, probabilities: Array) -> None:
    """No spreadsheet runs a Parquet cell, so ids and labels keep their exact text and type."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    missing = np.isnan(probabilities[:, 0])
    values = classes[probabilities.argmax(axis=1)], probabilities.max(axis=1), *probabilities.T
    columns = [pa.array(ids), *(pa.array(column, mask=missing) for column in values)]
    pq.write_table(pa.table(columns, names=_header(classes)), path)

"""Parquet files as tables."""

from dataclasses import replace

import pandas as pd

from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.table import Table
from tougda_fast.data.limits import MAX_COLUMNS, check_expansion, check_size
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions


def is_parquet(file: File) -> bool:
    """Whether the file's name ends in `.parquet`."""
    return file.name.lower().endswith(".parquet")


def read_parquet(file: File, options: ReadOptions) -> Table:
    """The file's columns, and any named index that pandas stored. Rows are counted from 1."""
    import pyarrow
    import pyarrow.parquet

    try:
        with file.open() as stream:
            stored = pyarrow.parquet.ParquetFile(stream)
            groups = map(stored.metadata.row_group, range(stored.num_row_groups))
            expanded = sum(group.total_byte_size for group in groups)
            check_expansion(file.path.stat().st_size, expanded, file)
            check_size(stored.metadata.num_columns, MAX_COLUMNS, f"columns of {file}")
            frame: pd.DataFrame = stored.read().to_pandas()
    except pyarrow.ArrowException as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from None
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = Table.of(frame.reset_index(named) if named else frame, str(file), options)
    return replace(table, where=lambda row: f"{file}, row {row + 1}")

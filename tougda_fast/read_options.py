"""How a user's files are read."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    """How a user's own files are read. Benchmarks ignore these options."""

    id_column: str = "id"
    """The column that names each node, graph or molecule."""
    label_column: str = "label"
    """The column that holds the class. An empty cell means unlabelled."""
    ignore: tuple[str, ...] = ()
    """Columns to leave out."""
    categorical: tuple[str, ...] = ()
    """Columns that are categories even though they hold numbers or nearly unique text."""
    directed: bool = False
    """Pass messages from source to target only, not both ways."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark, for files in which a number such as 1,234 can be read in two ways."""


DEFAULT_OPTIONS = ReadOptions()

"""How a user's files are read."""

from dataclasses import dataclass
from typing import Literal

from tougda_fast.errors import InputError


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
    unlabelled: tuple[str, ...] | None = None
    """The labels that mean "no label", such as NA. Give it no value if all of them are classes."""
    edge_columns: tuple[str, str] | None = None
    """The columns that hold the two ends of each edge, if they do not have usual names."""
    numeric: tuple[str, ...] = ()
    """Columns to keep as numbers even though they look like row numbers, ids or time stamps."""
    encoding: str = "utf-8"
    """The encoding of text files, such as cp1252 or utf-16."""
    text: tuple[str, ...] = ()
    """Columns whose words are counted, even though they do not look like free text."""

    def __post_init__(self) -> None:
        for option in ("ignore", "categorical", "unlabelled", "edge_columns", "numeric", "text"):
            if (given := getattr(self, option)) is not None:
                values = [given] if isinstance(given, str | int) else given
                object.__setattr__(self, option, tuple(map(str, values)))
        if (ends := self.edge_columns) is not None and not len(ends) == len(set(ends)) == 2:
            raise InputError(f"`edge_columns=` needs two different names, not {ends}.")
        if both := {*self.text} & {*self.categorical, *self.numeric}:
            raise InputError(
                f"`text=` names {min(both)!r}, and so does `categorical=` or `numeric=`. Keep one."
            )
        try:
            "text".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"`encoding=` names no known encoding: {self.encoding!r}. Common ones are utf-8, "
                "utf-16 and cp1252."
            ) from None


DEFAULT_OPTIONS = ReadOptions()

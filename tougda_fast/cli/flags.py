"""What the parser leaves undone: flags given twice, and flags in the library's messages."""

import ast
import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, get_args

from tougda_fast.cli.arguments import COMMANDS
from tougda_fast.errors import InputError

_MENTION = re.compile(r"`(\w+)=([^`]*)`")


def _flag_types(command: type) -> dict[str, Any]:
    """The type of each flag of a command's dataclass, by the name of its field."""
    types: dict[str, Any] = {}
    for field in fields(command):
        kind: Any = field.type
        types |= _flag_types(kind) if is_dataclass(field.type) else {field.name: kind}
    return types


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def naming_flags(message: str) -> str:
    """A library's message for the command line: `ignore=["age"]` becomes --ignore age.

    An argument that only Python has stays as it is.
    """
    names = {name for command in COMMANDS.values() for name in _flag_types(command)}

    def rewritten(mention: re.Match[str]) -> str:
        name, written = mention.groups()
        if name not in names:
            return mention[0]
        try:
            value = ast.literal_eval(written)
        except (SyntaxError, ValueError):
            value = written
        if value is True and _flag_types(COMMANDS["train"]).get(name) is bool:
            return _flag(name)
        values = value if isinstance(value, list | tuple) else [value]
        return " ".join([_flag(name), *map(str, values)]).strip()

    return _MENTION.sub(rewritten, message)


def _takes_list(kind: object) -> bool:
    return kind is ... or any(map(_takes_list, get_args(kind)))


def without_repeats(command: type, words: Sequence[str]) -> list[str]:
    """The words of a command line, with the values of a repeated list flag joined.

    Raises:
        InputError: any other flag is given twice with different values.
    """
    groups: list[list[str]] = [[]]  # each flag with the words that follow it
    for word in words:
        if word.startswith("--"):
            groups.append([])
        groups[-1].append(word)
    types, kept = _flag_types(command), [groups[0]]
    first_use: dict[str, list[str]] = {}
    for group in groups[1:]:
        name = group[0][2:].partition("=")[0].replace("-", "_")
        name = name if name in types else name.removeprefix("no_")
        earlier = first_use.setdefault(name, group)
        if earlier is group or name not in types:
            kept.append(group)
        elif _takes_list(types[name]):
            earlier[:] = [*_spaced(earlier), *_spaced(group)[1:]]
        elif _spaced(earlier) != _spaced(group):
            raise InputError(
                f"{_flag(name)} is given twice: as {' '.join(earlier)} and as {' '.join(group)}. "
                "Keep one of them."
            )
    return [word for group in kept for word in group]


def _spaced(group: list[str]) -> list[str]:
    """`--flag=value` as `--flag value`."""
    return [*group[0].split("=", 1), *group[1:]]

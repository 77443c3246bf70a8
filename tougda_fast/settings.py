"""How settings are declared and checked. Flags, help and saved files derive from the declarations.

Each package declares the settings that it reads, as a small group in its own `settings.py`.
`tougda.settings.TougdaSettings` inherits every group, so that users see one flat list of names.
None of these files imports torch, which keeps `--help` quick.
"""

import difflib
import math
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar, get_args

from tougda_fast.errors import InputError

_T = TypeVar("_T")
Changes = dict[str, Any]  # some settings, by name


def setting(default: _T, help: str, low: float = 0, high: float = math.inf) -> _T:
    """Declare a field of a `SettingsGroup`.

    Args:
        default: its value where no recipe, method or user gives another.
        help: one sentence, for `--help-all` and the manual.
        low: the least value of a number.
        high: its largest value.
    """
    return field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclass(frozen=True)
class SettingsGroup:
    """The base of a frozen dataclass of settings. It checks each field's type and range."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            object.__setattr__(
                self, declared.name, _checked(declared, getattr(self, declared.name))
            )

    @classmethod
    def groups(cls) -> list[type["SettingsGroup"]]:
        """The small groups that this class inherits, in the order of their fields."""
        return [base for base in reversed(cls.__mro__) if SettingsGroup in base.__bases__]

    @classmethod
    def checked(cls, changes: Mapping[str, object]) -> Changes:
        """Some of the group's settings, as it would hold them.

        Raises:
            InputError: a name is unknown, or a value is of the wrong type or out of range.
        """
        known = {declared.name: declared for declared in fields(cls)}
        for name in changes.keys() - known.keys():
            near = difflib.get_close_matches(name, known, 1)
            raise InputError(
                f"There is no setting {name!r}." + "".join(f" Did you mean `{n}=`?" for n in near)
            )
        return {name: _checked(known[name], value) for name, value in changes.items()}


def _checked(declared: Field[Any], value: Any) -> object:
    kind, low, high = declared.type, declared.metadata["low"], declared.metadata["high"]
    if kind is int or kind is float:
        is_number = isinstance(value, Integral if kind is int else Real)
        if is_number and not isinstance(value, bool) and low <= value <= high and value < math.inf:
            return int(value) if kind is int else float(value)  # JSON cannot hold numpy's numbers
        wanted = f"{'a whole' if kind is int else 'a'} number, "
        wanted += f"{low} or more" if high == math.inf else f"from {low} to {high}"
    elif kind is bool or kind is str:
        if isinstance(value, bool if kind is bool else str):
            return value
        wanted = "True or False" if kind is bool else "text"
    elif value in get_args(kind):
        return value
    else:
        wanted = f"one of {', '.join(get_args(kind))}"
    raise InputError(f"`{declared.name}=` must be {wanted}, not {value!r}.")


def non_defaults(options: Any) -> Changes:
    """The fields of a dataclass that were changed. A field added by a later release is not one."""
    pairs = ((declared, getattr(options, declared.name)) for declared in fields(options))
    return {declared.name: value for declared, value in pairs if value != declared.default}


def deciding(changes: Changes) -> Changes:
    """Those of some settings that tell one run from another. The memory at hand does not."""
    return {name: value for name, value in changes.items() if name != "memory_gb"}

"""The `tougda` command. Only the module of the chosen command is loaded, so that help is quick."""

import importlib
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from tougda_fast.errors import InputError

# torch reports a failed allocation, on the CPU or a GPU, as a RuntimeError that says one of these.
_NO_MEMORY = re.compile("out of memory|allocate memory|not enough memory|bad_alloc")
_NO_MEMORY_ADVICE = (
    "ran out of memory. Close other programs, or use less: lower --width or --batch-size, or pass "
    "--memory-gb with the amount that is free."
)


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command in `argv`, or in `sys.argv`. What a user can put right ends in one line."""
    try:
        _run(*(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if _is_out_of_memory(error):
            _fail(_NO_MEMORY_ADVICE)
        if isinstance(error, InputError | OSError):
            _fail(str(error))
        raise


def _fail(message: str) -> NoReturn:
    from tougda_fast.cli.flags import naming_flags

    print(f"error: {naming_flags(message)}", file=sys.stderr)
    sys.exit(2)


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Causes count too, since a reader may have taken the failure for a damaged file."""
    if error is None:
        return False
    says_so = isinstance(error, RuntimeError | OSError) and _NO_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or bool(says_so) or _is_out_of_memory(error.__context__)


def _run(name: str = "--help", *words: str) -> None:
    import tyro  # here, so that Ctrl-C during an import also ends in one line

    from tougda_fast.cli.arguments import COMMANDS
    from tougda_fast.cli.flags import without_repeats
    from tougda_fast.cli.help import show_help_if_asked

    if name not in COMMANDS:
        tyro.extras.subcommand_cli_from_dict(COMMANDS, prog="tougda", args=[name])  # exits
    show_help_if_asked(name, COMMANDS[name], words)
    flags = without_repeats(COMMANDS[name], words)
    config = tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone  # A label may be called None.
    options = tyro.cli(COMMANDS[name], prog=f"tougda {name}", args=flags, config=config)
    importlib.import_module(f".{name}", __name__).run(options)

"""The `tougda` command. Only the module of the chosen command is loaded, so that help is quick."""

import importlib
import sys
from collections.abc import Sequence

from tougda_fast.errors import InputError


def main(argv: Sequence[str] | None = None) -> None:
    try:
        _run(*(sys.argv[1:] if argv is None else argv))
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _run(name: str = "--help", *flags: str) -> None:
    import tyro  # here, so that Ctrl-C during an import also ends in one line

    from tougda_fast.cli.arguments import COMMANDS

    if name not in COMMANDS:
        tyro.extras.subcommand_cli_from_dict(COMMANDS, prog="tougda", args=[name])  # exits
    options = tyro.cli(
        COMMANDS[name], prog=f"tougda {name}", args=flags, config=(tyro.conf.OmitArgPrefixes,)
    )
    importlib.import_module(f".{name}", __name__).run(options)

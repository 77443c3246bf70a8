"""The `tougda` command. Only the command that is chosen loads torch, so that help is quick."""

import importlib
import sys
from collections.abc import Sequence

import tyro

from ..errors import InputError
from .arguments import COMMANDS


def main(argv: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name not in COMMANDS:
        tyro.extras.subcommand_cli_from_dict(COMMANDS, prog="tougda", args=[name])  # exits
    options = tyro.cli(
        COMMANDS[name], prog=f"tougda {name}", args=rest, config=(tyro.conf.OmitArgPrefixes,)
    )
    try:
        importlib.import_module(f".{name}", __name__).run(options)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)

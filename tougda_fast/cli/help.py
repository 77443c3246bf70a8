"""`--help` shows the flags that most people need, and `--help-all` shows every one."""

from collections.abc import Sequence
from dataclasses import field, fields, make_dataclass

import tyro

_ONLY_IN_FULL_HELP = "settings", "checkpoint_seconds", "cuda_graph"
_EXAMPLES = {
    "train": [
        "--source old --target new --out run",
        "--dataset ACMv9",
        "--dataset ACMv9 --method gcn --epochs 50",
    ],
    "predict": ["run/model later --out later.csv"],
    "study": ["citation --out study", "old new --out study --methods gcn tougda --runs 5"],
}


def show_help_if_asked(name: str, command: type, words: Sequence[str]) -> None:
    """Print the help of a command's dataclass and exit, if its command line asks for that."""
    if not {"--help-all", "--help", "-h"} & set(words):
        return
    paragraphs = [command.__doc__ or ""]
    if name in _EXAMPLES:
        examples = (f"  tougda {name} {example}" for example in _EXAMPLES[name])
        paragraphs.append("\n".join(["For example:", *examples]))
    hidden = [declared.name for declared in fields(command) if declared.name in _ONLY_IN_FULL_HELP]
    if hidden and "--help-all" not in words:
        paragraphs.append("--help-all also lists the method's settings, such as --epochs.")
        suppressed = [(name, tyro.conf.Suppress[object], field(default=None)) for name in hidden]
        command = make_dataclass("Brief", suppressed, bases=(command,), frozen=True)
    tyro.cli(
        command,
        prog=f"tougda {name}",
        description="\n\n".join(paragraphs),
        args=["--help"],
        config=(tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone, tyro.conf.FlagCreatePairsOff),
    )

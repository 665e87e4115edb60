"""The `dyadscope` command. Each command is imported only when it is called."""

import ast
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dyadscope import __version__
from dyadscope.errors import InputError, suggest

COMMANDS = {
    path.stem.replace("_", "-"): path for path in sorted(Path(__file__).parent.glob("commands/[a-z]*.py"))
}


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake in the input, 1 for a failing disk."""
    name, *rest = (sys.argv[1:] if args is None else args) or ["--help"]
    _show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        if name in ("-h", "--help"):
            print(_overview())
        elif name == "--version":
            print(f"dyadscope {__version__}")
        elif name in COMMANDS:
            importlib.import_module(f"experiments.commands.{COMMANDS[name].stem}").main(rest)
        else:
            raise InputError(f"There is no command {name!r}. {suggest(name, COMMANDS)}")
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"dyadscope: {error}", file=sys.stderr)
        bad_path = FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError
        return 2 if isinstance(error, InputError | PermissionError | bad_path) else 1
    except KeyboardInterrupt:
        print("dyadscope: interrupted.", file=sys.stderr)
        return 130
    return 0


def _overview() -> str:
    lines = ["usage: dyadscope COMMAND [--help] ...", ""]
    for name, path in COMMANDS.items():
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        lines.append(f"  {name:<11}{summary.splitlines()[0]}")
    return "\n".join(lines)


def _show_messages() -> None:
    log = logging.getLogger("dyadscope")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)


if __name__ == "__main__":  # how Lightning starts the other processes of a sweep's trial
    sys.exit(main())

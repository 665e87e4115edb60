"""The `dyadscope` command. Each command is imported only when it is called."""

import ast
import errno
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dyadscope import __version__
from dyadscope.errors import InputError, suggest
from experiments.stopping import end_with_launcher, ended_by_ctrl_c

COMMANDS = {
    path.stem.replace("_", "-"): path for path in sorted(Path(__file__).parent.glob("commands/[a-z]*.py"))
}
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_BAD_PATH = (
    *(errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.EACCES, errno.EPERM, errno.EROFS),
)


def main(args: Sequence[object] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake in the input, 1 for a failing disk.

    Without `args`, the command is the whole process.
    """
    if args is not None:
        return _run(list(map(str, args)))
    end_with_launcher()
    with ended_by_ctrl_c():
        return _run(sys.argv[1:])


def _run(args: Sequence[str]) -> int:
    name, *rest = args or ["--help"]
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
    except InputError as error:
        print(f"dyadscope: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"dyadscope: {_in_words(error)}", file=sys.stderr)
        return 2 if error.errno in _BAD_PATH else 1
    return 0


def _in_words(error: OSError) -> str:
    what = f"{error.filename}: {error.strerror}" if error.filename else str(error).rstrip(".")
    if error.errno in _BAD_PATH:
        return f"{what}. Check the path, or name another."
    return f"{what}. Make room, and repeat the command." if error.errno in _FULL else f"{what}."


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

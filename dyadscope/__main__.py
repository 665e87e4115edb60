"""Starts the `dyadscope` command."""

import sys

from dyadscope import import_own


def main() -> int:
    try:
        cli = import_own("experiments.cli")
    except ImportError as error:
        if error.name:  # a missing library
            raise
        print(f"dyadscope: {error}", file=sys.stderr)
        return 2
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())

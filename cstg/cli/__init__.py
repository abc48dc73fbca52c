"""The `cstg` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys
from typing import NoReturn


def main() -> NoReturn:
    from cstg.cli.entry import run

    sys.exit(run(sys.argv[1:]))

"""The `cstg` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    from cstg.cli.entry import run

    collect_rarely()
    code = run(sys.argv[1:])
    # Python would otherwise spend seconds collecting the libraries' objects on its way out.
    gc.freeze()
    sys.exit(code)


def collect_rarely() -> None:
    """By default, much of the time to import Prefect, MLflow and torch goes to the collector."""
    gc.set_threshold(100_000)

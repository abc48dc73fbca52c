"""The `cstg` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import os
import sys
import threading
from typing import NoReturn

# Set when a library would wait for a server that is gone, before it lets Python exit.
stuck_at_exit = threading.Event()


def main() -> NoReturn:
    from cstg.cli.entry import run
    from cstg.store.scratch import remove_scratch_folders

    collect_rarely()
    code = run(sys.argv[1:])
    if stuck_at_exit.is_set():
        sys.stdout.flush()
        remove_scratch_folders()
        os._exit(code)
    # Python would otherwise spend seconds collecting the libraries' objects on its way out.
    gc.freeze()
    sys.exit(code)


def collect_rarely() -> None:
    """By default, much of the time to import Prefect, MLflow and torch goes to the collector."""
    gc.set_threshold(100_000)

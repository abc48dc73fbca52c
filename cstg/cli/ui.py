"""`cstg ui`."""

import os
import sys
import webbrowser
from argparse import Namespace
from contextlib import suppress

from cstg.cli import console
from cstg.cli.children import LOOPBACK, Child, free_port
from cstg.cli.prefect_server import USUAL_PORT, OwnServer, prefect_server
from cstg.errors import CstgError, InputError
from cstg.messages.exit_codes import PASSED
from cstg.store.home import home


def ui(options: Namespace) -> int:
    if (
        not os.environ.get("PREFECT_API_URL" if options.prefect else "MLFLOW_TRACKING_URI")
        and not (home() / ("prefect" if options.prefect else "mlflow.db")).exists()
    ):
        raise InputError(
            f"Nothing has been logged in {home()}. Run `cstg demo` or `cstg audit` here first, "
            "or set CSTG_HOME to where you did."
        )
    with suppress(KeyboardInterrupt):
        (_prefect if options.prefect else _mlflow)(options)
    return PASSED


def _prefect(options: Namespace) -> None:
    with prefect_server(home(), free_port(options.port, USUAL_PORT)) as server:
        server.start()
        server.wait()
        _open("Prefect", f"{server.address}/runs", options, lasting=server.own)
        if isinstance(server, OwnServer):
            server.child.hear()


def _mlflow(options: Namespace) -> None:
    from cstg.store.tracking import server

    uri = server.tracking_uri(home())
    try:
        experiment = server.experiment(server.connect(uri), options.experiment, home())
    except Exception as error:
        raise CstgError(f"MLflow at {uri} cannot be opened: {server.cause(error)}") from error
    if server.is_remote(uri):
        _open("MLflow", server.page(uri, experiment), options, lasting=False)
        return
    port = free_port(options.port, 5000)
    # A password in the URI would be on show among a process's arguments.
    with Child("MLflow", "cstg.cli.mlflow_child", [str(port)], {"MLFLOW_BACKEND_STORE_URI": uri}) as child:
        console.say("Starting MLflow", "dim")
        child.hear()
        _open("MLflow", server.page(f"http://{LOOPBACK}:{port}", experiment), options, lasting=True)
        child.hear()


def _open(name: str, address: str, options: Namespace, lasting: bool) -> None:
    console.show(f"{name} is at {address}")
    if lasting:
        console.say("Ctrl-C stops it.", "dim")
    # Without a display, the browser would be one that takes over the terminal.
    desktop = sys.platform != "linux" or any(
        os.environ.get(v) for v in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    if desktop and not options.no_browser:
        webbrowser.open(address)

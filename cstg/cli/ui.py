"""`cstg ui`."""

import os
import sys
import webbrowser
from argparse import Namespace
from contextlib import suppress

from cstg.cli import console
from cstg.cli.children import LOOPBACK, Child, free_port
from cstg.cli.prefect_server import USUAL_PORT, OwnServer, prefect_server
from cstg.cli.sign_in import TOKEN_VARIABLE, new_token, sign_in_page, with_token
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
        if isinstance(server, OwnServer):
            _open_own("Prefect", with_token(f"{server.address}/runs", server.token), server.child, options)
        else:
            _open_teams("Prefect", f"{server.address}/runs", options)


def _mlflow(options: Namespace) -> None:
    from cstg.store.tracking import server

    uri = server.tracking_uri(home())
    try:
        experiment = server.experiment(server.connect(uri), options.experiment, home())
    except Exception as error:
        raise CstgError(f"MLflow at {uri} cannot be opened: {server.cause(error)}") from error
    if server.is_remote(uri):
        _open_teams("MLflow", server.page(uri, experiment), options)
        return
    port, token = free_port(options.port, 5000), new_token()
    with Child("MLflow", "cstg.cli.mlflow_child", [str(port)], {TOKEN_VARIABLE: token}) as child:
        console.say("Starting MLflow", "dim")
        address = f"http://{LOOPBACK}:{child.hear()}"
        child.hear()
        _open_own("MLflow", with_token(server.page(address, experiment), token), child, options)


def _open_teams(name: str, address: str, options: Namespace) -> None:
    console.show(f"{name} is at {address}")
    _browse(address, options)


def _open_own(name: str, link: str, server: Child, options: Namespace) -> None:
    """Show the `link` that signs in, and wait for the server to end."""
    with sign_in_page(link, home()) as page:
        console.show_secret(f"{name} is at {link}")
        console.say("Keep this link to yourself. Ctrl-C stops the server.", "dim")
        _browse(page, options)
        server.hear()


def _browse(address: str, options: Namespace) -> None:
    # Without a display, the browser would be one that takes over the terminal.
    desktop = sys.platform != "linux" or any(
        os.environ.get(v) for v in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    if desktop and not options.no_browser:
        webbrowser.open(address)

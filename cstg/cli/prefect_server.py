"""The Prefect server that a command talks to: the team's, or one that lasts as long as the command."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from cstg.cli.children import LOOPBACK, Child
from cstg.cli.sign_in import TOKEN_VARIABLE, new_token
from cstg.errors import CstgError
from cstg.messages.secrets import link
from cstg.store.atomic import disk_errors
from cstg.store.home import make_folder

USUAL_PORT = 4200
NO_TELEMETRY = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
}
# Meant for some other server.
_FOREIGN = ("PROFILE", "DATABASE", "API_KEY", "AUTH_STRING", "API_URL", "BASE_PATH")


class TeamServer:
    own = False

    def __init__(self) -> None:
        self.address = link(os.environ["PREFECT_API_URL"]).rstrip("/").removesuffix("/api")

    def start(self) -> None:
        """Fail now, and with a clear message, if it does not answer."""
        import httpx
        from prefect import get_client
        from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

        try:
            with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
                get_client(sync_client=True, httpx_settings={"timeout": 10}).read_flows(limit=1)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise CstgError(
                f"The Prefect server at {os.environ['PREFECT_API_URL']} cannot be used ({_cause(error)}). "
                "Check PREFECT_API_URL and the credentials for it. An audit with --direct needs no server."
            ) from error

    def wait(self) -> None:
        """It has answered already."""

    def cause(self, error: Exception) -> str:
        """Why a request met with `error`."""
        return _cause(error)

    def advice(self) -> str:
        return "Try again, or add --direct."


class OwnServer:
    """Until `start`, it only loads its code, which takes longest: it writes nothing and serves nobody."""

    own = True

    def __init__(self, child: Child, token: str, home: Path, lasting: bool) -> None:
        self.child, self.token, self._home = child, token, home
        self.address = f"http://{LOOPBACK}:{child.hear()}"
        proxy_free = ",".join(
            filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK])
        )
        os.environ.update(
            PREFECT_HOME=str(home / "prefect"),
            PREFECT_API_URL=f"{self.address}/api",
            PREFECT_API_AUTH_STRING=token,
            # Links must outlast a passing server, so they lead to where `cstg ui --prefect` listens.
            PREFECT_UI_URL=self.address if lasting else f"http://{LOOPBACK}:{USUAL_PORT}",
            no_proxy=proxy_free,
            NO_PROXY=proxy_free,
        )

    def start(self) -> None:
        with disk_errors(self._home):
            make_folder(self._home / "prefect")
        self.child.release()

    def wait(self) -> None:
        try:
            self.child.hear()
        except CstgError as error:
            raise CstgError(f"{str(error).rstrip('.')}. {self.advice()}") from error

    def cause(self, error: Exception) -> str:
        """Why a request met with `error`. The server's answer does not say, but its log does."""
        return self.child.last_error() or _cause(error)

    def advice(self) -> str:
        return (
            f"It must be able to write to {self._home / 'prefect'}: check the free space, your quota and the "
            "permissions. If they are in order, delete that folder, which holds only the history of flow runs. "
            "An audit with --direct needs no server."
        )


def _cause(error: Exception) -> str:
    import httpx

    return (
        error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else str(error).rstrip(".")
    )


@contextmanager
def prefect_server(home: Path, lasting_port: int | None = None) -> Iterator[TeamServer | OwnServer]:
    """Enter before Prefect is imported. With `lasting_port`, our server has its UI and its scheduler."""
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
    # A flow would otherwise keep its state beside its settings file, where `cstg ui` does not look.
    os.environ["CSTG_HOME"] = str(home)
    if os.environ.get("PREFECT_API_URL"):
        yield TeamServer()
        return
    for name in list(os.environ):
        if name.startswith("PREFECT_") and any(word in name for word in _FOREIGN):
            del os.environ[name]
    arguments = [str(home / "prefect"), *([] if lasting_port is None else [str(lasting_port)])]
    token = new_token()
    environment = NO_TELEMETRY | {TOKEN_VARIABLE: token}
    with Child("The local Prefect server", "cstg.cli.prefect_child", arguments, environment) as child:
        try:
            yield OwnServer(child, token, home, lasting_port is not None)
        finally:
            drain(1)


def drain(seconds: float) -> set[Future]:
    """Wait a while for the task runs, events and logs that are sent in the background. Returns what is left."""
    unsent: set[Future] = set()
    for module, name in (
        ("prefect.events.worker", "EventsWorker"),
        ("prefect.logging.handlers", "APILogWorker"),
    ):
        if worker := getattr(sys.modules.get(module), name, None):
            unsent |= worker.drain_all(timeout=seconds).not_done
    return unsent

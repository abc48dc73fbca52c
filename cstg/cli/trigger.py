"""`cstg trigger`."""

import json
import os
from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from cstg.cli import ci, console, flags
from cstg.cli.prefect_server import prefect_server
from cstg.errors import CstgError, InputError
from cstg.messages.exit_codes import BAD_INPUT, BROKEN
from cstg.messages.secrets import redact
from cstg.report import exports
from cstg.store.home import home

if TYPE_CHECKING:
    from cstg.flows.remote import Ending

_MOST_KIB = 512  # what Prefect takes for a flow run's parameters


def trigger(options: Namespace) -> int:
    if not os.environ.get("PREFECT_API_URL"):
        raise InputError(
            "Set PREFECT_API_URL to the server that has the deployment, such as http://host:4200/api."
        )
    parameters: dict[str, Any] = {"settings": shareable(flags.settings(options))}
    if options.config:
        parameters["config"] = options.config
    with console.working(), prefect_server(home()) as server:
        server.start()
        from cstg.flows import remote

        ended = remote.trigger(options.deployment, parameters, options.timeout)
    if options.json:
        console.show_json(asdict(ended))
    code = conclude(ended, quietly=options.json)
    ci.write(options, ended.checks, ended.markdown or f"{exports.escaped(ended.message)}\n")
    return code


def shareable(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings that become a flow run's parameters, which all users of the Prefect server can read."""
    if redact(settings) != settings:
        raise InputError(
            "A URL with credentials or a query would be on show in Prefect. Put it in the settings file, "
            "or give the credentials in the environment of the process that runs the audit."
        )
    sizes = {name: len(json.dumps(value, separators=(",", ":"))) / 1024 for name, value in settings.items()}
    if sum(sizes.values()) > _MOST_KIB - 4:  # the names and the file's path count too
        raise InputError(
            f"The settings given as flags take {sum(sizes.values()):,.0f} KiB, and Prefect has room for less than "
            f'{_MOST_KIB} KiB. Put "{max(sizes, key=sizes.__getitem__)}" in the settings file.'
        )
    return settings


def conclude(ended: "Ending", quietly: bool = False) -> int:
    """Say how a flow run ended, and return its exit code or raise its error."""
    if ended.exit_code == BAD_INPUT:
        raise InputError(ended.message)
    if ended.exit_code == BROKEN:
        raise CstgError(f"Flow run {ended.flow_run} ended as {ended.state}: {ended.message}")
    if not quietly:
        console.show(f"{ended.state}: {ended.message}")
        for check in ended.checks if ended.state == "Skipped" else ():
            console.show(f"The last audit stands. {check.message}")
    return ended.exit_code

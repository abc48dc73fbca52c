"""`cstg serve`."""

import glob
import json
import sys
from argparse import Namespace
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from cstg.cli import console, flags, summary
from cstg.cli.children import Child, free_port
from cstg.cli.prefect_server import USUAL_PORT, OwnServer, prefect_server
from cstg.cli.sign_in import sign_in_page, with_token
from cstg.cli.trigger import conclude, shareable
from cstg.config import AuditConfig
from cstg.config.file import anchored, configure
from cstg.errors import InputError
from cstg.messages import progress
from cstg.messages.exit_codes import PASSED
from cstg.messages.secrets import link
from cstg.store.home import home


def serve(options: Namespace) -> int:
    file = Path(options.config).expanduser().absolute()
    parameters: dict[str, Any] = {
        "config": str(file),
        "settings": shareable(anchored(flags.settings(options), Path())),
    }
    config = configure(file, parameters["settings"])
    if not config.data:
        raise InputError(f'{options.config} needs the setting "data": a file, a glob, a folder or a URL.')
    if options.once:
        return _once(parameters)
    with suppress(KeyboardInterrupt):
        _on_schedule(config, parameters, options)
    return PASSED


def _once(parameters: dict[str, Any]) -> int:
    with console.working() as pause, prefect_server(home()) as server:
        progress.stage("Looking at the source")
        server.start()
        from cstg.cli.prefect_flow import after_task, run_flow
        from cstg.flows.remote import ending
        from cstg.flows.states import data_of
        from cstg.flows.watch import watch
        from cstg.tasks.audit import store

        def show(result: Any) -> None:
            with pause():
                console.show(f"Verdict: {result.summary.verdict}")

        with after_task(store, show):
            state = run_flow(server, watch, parameters["config"], parameters["settings"])
    return conclude(ending(state.state_details.flow_run_id, state, data_of(state)))


def _on_schedule(config: AuditConfig, parameters: dict[str, Any], options: Namespace) -> None:
    from cstg.pipeline.series import HISTORY, series_folder

    first = _first_look(options)
    folder = str(series_folder(config, parameters["config"], home())).rstrip("/")
    with prefect_server(home(), free_port(options.port, USUAL_PORT)) as server, ExitStack() as stack:
        console.say("Starting Prefect", "dim")
        server.start()
        order = {"name": Path(link(folder)).name, "parameters": parameters, "cron": options.cron}
        order |= {"interval": options.interval, "timezone": options.timezone}
        with Child("The schedule", "cstg.cli.schedule_child", [], {}) as child:
            server.wait()
            child.release(json.dumps(order))
            places = {"Results": summary.near(folder), "History": summary.near(f"{folder}/{HISTORY}")}
            places["Prefect"] = server.address
            if isinstance(server, OwnServer):
                signing_in = with_token(server.address, server.token)
                page = stack.enter_context(sign_in_page(signing_in, home()))
                places["Sign in"] = signing_in if sys.stdout.isatty() else page  # a log gets no token
            console.show_pairs([*places.items(), ("Next look", first)])
            if config.newest and any(
                glob.has_magic(source) and not source.startswith("http") for source in config.data
            ):
                console.show("A glob means its newest match. With --no-newest it means all of them.")
            console.show()
            while True:
                console.show(child.hear())


def _first_look(options: Namespace) -> str:
    try:
        zone = ZoneInfo(options.timezone or "UTC")
    except (KeyError, ValueError, OSError):
        raise InputError(f'"{options.timezone}" is not a time zone. Give one such as Europe/Paris.') from None
    if options.cron is None:
        return f"within {options.interval:g} seconds"
    try:
        return f"{next(CronSim(options.cron, datetime.now(zone))):%Y-%m-%d %H:%M %Z}"
    except (CronSimError, StopIteration):
        raise InputError(
            f'--cron "{options.cron}" is not a schedule. Give five fields, such as "0 6 * * *" for 06:00 daily.'
        ) from None

"""Keep the scheduled flow running, with no work pool and no worker."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from cstg.flows.watch import watch

_POLL_SECONDS = 2


async def serve(
    name: str,
    parameters: dict[str, Any],
    cron: str | None,
    interval: float,
    timezone: str | None,
    say: Callable[[str], None],
) -> None:
    """Run the deployment cstg-watch/`name` until cancelled, and `say` how each run ends."""
    schedule = Cron(cron, timezone=timezone) if cron else Interval(timedelta(seconds=interval))
    runner = Runner(name=name, query_seconds=_POLL_SECONDS, prefetch_seconds=_POLL_SECONDS, limit=1)
    deployment = await watch.ato_deployment(
        name,
        schedule=schedule,
        paused=False,
        parameters=parameters,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment_id = await runner.aadd_deployment(deployment)
    say(f"Serving cstg-watch/{name}. Ctrl-C stops it.")
    narrator = asyncio.create_task(_narrate(deployment_id, say))
    try:
        await runner.start()
    finally:
        narrator.cancel()


async def _narrate(deployment: UUID, say: Callable[[str], None]) -> None:
    ended = filters.FlowRunFilter(
        deployment_id=filters.FlowRunFilterDeploymentId(any_=[deployment]),
        end_time=filters.FlowRunFilterEndTime(after_=datetime.now(UTC)),
    )
    told: set[UUID] = set()
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            async with get_client() as client:
                runs = await client.read_flow_runs(
                    flow_run_filter=ended, sort=FlowRunSort.END_TIME_DESC, limit=10
                )
        except Exception as error:
            say(f"The Prefect server does not answer: {error}")
            await asyncio.sleep(60)
            continue
        for run in reversed(runs):
            if run.id not in told and run.state and run.end_time:
                say(f"{run.end_time.astimezone():%Y-%m-%d %H:%M:%S} {run.state.name}: {run.state.message}")
        told = {run.id for run in runs}

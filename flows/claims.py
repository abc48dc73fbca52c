"""Close the flow runs whose process was killed, which Prefect would show as running for ever."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prefect import get_client, runtime
from prefect.client.schemas import filters
from prefect.client.schemas.objects import StateType
from prefect.states import Crashed

from cstg.store.folder import RunFolder
from cstg.tasks.base import PrefectGoneError

_OPEN = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]


def _busy_tag(audit_id: str) -> str:
    """A flow run has this tag only while it holds the lock on that audit's folder."""
    return f"cstg-busy-{audit_id[:12]}"


@contextmanager
def claimed(audit_id: str, folder: RunFolder | None = None, name: str | None = None) -> Iterator[bool]:
    """Mark this flow run as the one at work on an audit, and give it the audit's `name`.

    Enter with the lock held. Any other flow run that still claims this audit, or another unfinished one in
    its `folder`, is then known to be dead. Yields whether Prefect is still there.
    """
    tags = set(runtime.flow_run.tags) - {_busy_tag(audit_id)}
    is_heard = _update(tags | {_busy_tag(audit_id)}, name)
    with suppress(PrefectGoneError):
        _close([_busy_tag(each) for each in (audit_id, *(folder.unfinished_ids() if folder else ()))])
    # After an interrupt the tag stays, since the process may go before Prefect has heard of it.
    try:
        yield is_heard
    except Exception:
        _update(tags)
        raise
    _update(tags)


def _update(tags: set[str], name: str | None = None) -> bool:
    with suppress(PrefectGoneError), get_client(sync_client=True) as client:
        client.update_flow_run(runtime.flow_run.id, tags=sorted(tags), name=name)
        return True
    return False


def _close(tags: list[str]) -> None:
    dead = filters.FlowRunFilter(
        id=filters.FlowRunFilterId(not_any_=[runtime.flow_run.id]),
        tags=filters.FlowRunFilterTags(any_=tags),
        state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=_OPEN)),
    )
    open_tasks = filters.TaskRunFilter(
        state=filters.TaskRunFilterState(type=filters.TaskRunFilterStateType(any_=_OPEN))
    )
    message = "Its process died, and a later run took over its folder."
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(flow_run_filter=dead, task_run_filter=open_tasks):
            client.set_task_run_state(task_run.id, Crashed(message=message), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=dead):
            client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)

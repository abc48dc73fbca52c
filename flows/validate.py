"""The flow that tests an audit's frozen panel on a second cohort."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import SecretStr

from cstg.flows import states
from cstg.flows.parameters import with_secrets_shown
from cstg.store.fetch import is_local
from cstg.store.home import home
from cstg.tasks import validate as tasks
from cstg.tasks.base import PrefectGoneError


@flow(name="cstg-validate", persist_result=False, retries=0)
@states.ending_cleanly
def validate(
    run: str | SecretStr,
    data: str | list[str] | None = None,
    settings: dict[str, Any] | None = None,
    out: str | None = None,
) -> State:
    """Validate the panel of `run` on `data`, read with `settings`. The page goes to `out`."""
    base = Path.home()  # since a worker runs a flow in a temporary folder
    given = with_secrets_shown(settings) | ({"data": data} if data else {})
    run = with_secrets_shown({"run": run})["run"]
    audit = tasks.load_panel(str(base / Path(run).expanduser()) if is_local(run) else run, home(base))
    cohort = tasks.load_cohort(audit, given, base)
    result = tasks.evaluate(audit, cohort)
    result = tasks.store(result, out and base / Path(out).expanduser(), home(base))
    logged = tasks.log(result, home(base), audit.config.experiment)
    with suppress(PrefectGoneError):
        tasks.announce(result.summary)
    return states.audited([result.summary.check], result.page, data=(result, logged))

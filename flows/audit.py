"""The audit flow. The command line and a deployment both start here."""

from contextlib import suppress
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State

from cstg.flows import states
from cstg.flows.claims import claimed
from cstg.flows.parameters import read_parameters
from cstg.pipeline.run import Run, open_run
from cstg.results.audit import Audit
from cstg.results.checks import checks_of
from cstg.store.identity import run_name
from cstg.tasks import audit as tasks
from cstg.tasks.announce import announce
from cstg.tasks.base import PrefectGoneError


@flow(name="cstg-audit", persist_result=False, retries=0)
@states.ending_cleanly
def audit(config: str | None = None, settings: dict[str, Any] | None = None) -> State:
    """Audit a table. `config` is the path of a TOML file on the worker, and `settings` override it."""
    options, home = read_parameters(config, settings)
    inputs = tasks.load(options, home)
    with open_run(inputs, home / "runs") as run, claimed(run.id, run.folder, run_name(options)):
        result = audit_and_store(run)
        logged = tasks.log(result, home, options)
        checks = checks_of(result.summary, options)
        with suppress(PrefectGoneError):
            announce(result.summary, checks)
    return states.audited(checks, result.address, data=(result, logged))


def audit_and_store(run: Run) -> Audit:
    """Resample the table, train c-STG on each resample, assemble Z, measure its stability, and judge it."""
    if run.finished:
        return tasks.store(run, run.finished)
    treatment = tasks.estimate_treatment(run.inputs)
    tuning = tasks.tune(run)
    plan = tasks.bootstrap(run)
    fits = tasks.train(run, tuning, plan)
    selection = tasks.assemble(run.inputs, fits)
    discoveries = tasks.discover(run.inputs, selection)
    stability = tasks.measure_stability(run.inputs, selection, discoveries)
    answer = tasks.find_signature(run.inputs, tuning, fits, discoveries)
    others = tasks.try_other_selectors(run, discoveries, answer)
    result = tasks.judge(run, tuning, fits, selection, stability, discoveries, answer, others, treatment)
    return tasks.store(run, result)

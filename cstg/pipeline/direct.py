"""An audit without Prefect, for `--direct` and `cstg.audit`. A test holds it to the steps of the flow."""

from pathlib import Path

from cstg.messages import progress
from cstg.pipeline.loading import Inputs
from cstg.pipeline.other_selectors import try_other_selectors
from cstg.pipeline.run import open_run
from cstg.pipeline.selection import assemble, discover, find_signature
from cstg.pipeline.stability import measure_stability
from cstg.pipeline.storing import store
from cstg.pipeline.summary import judge
from cstg.pipeline.training import bootstrap, train, tune
from cstg.results.audit import Audit
from cstg.treatment.steps import estimate_treatment


def run_audit(inputs: Inputs, runs: Path | None = None) -> Audit:
    """Audit a loaded table in this process.

    Parameters
    ----------
    inputs : Inputs
    runs : Path, optional
        Where the run folder is made, unless the setting `out` names one.

    Returns
    -------
    Audit
    """
    if inputs.config.register:
        progress.warn("This audit does not use MLflow, so nothing is registered until you run: cstg log RUN")
    with open_run(inputs, runs) as run:
        if run.finished:
            return store(run, run.finished)
        treatment = estimate_treatment(inputs.dataset, inputs.config)
        tuning = tune(run)
        plan = bootstrap(run)
        fits = train(run, tuning, plan)
        selection = assemble(inputs, fits)
        discoveries = discover(inputs, selection)
        stability = measure_stability(inputs, selection, discoveries)
        answer = find_signature(inputs, tuning, fits, discoveries)
        others = try_other_selectors(run, discoveries, answer)
        audit = judge(run, tuning, fits, selection, stability, discoveries, answer, others, treatment)
        return store(run, audit)

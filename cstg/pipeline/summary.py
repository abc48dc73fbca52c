"""Put an audit's parts together, and judge it."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cstg.config import AuditConfig
from cstg.data.records import TableSummary
from cstg.data.stops import settled
from cstg.discovery.records import Discoveries, Discovery, Inference
from cstg.drift.comparison import compare_audits, sentences
from cstg.drift.sketching import sketch_table
from cstg.pipeline.builds import builds_of
from cstg.pipeline.other_selectors import Contender, compare
from cstg.pipeline.run import Run
from cstg.pipeline.selection import usable_fits
from cstg.pipeline.verdict import with_verdict
from cstg.reproducibility import evidence, nogueira
from cstg.reproducibility.records import GuardedEstimate, StabilityAnalysis
from cstg.results.audit import Audit
from cstg.results.comparison import Drift
from cstg.results.model import FittedModel
from cstg.results.summary import FORMAT_VERSION, FlowRun, ListedDiscovery, PanelSummary, Provenance, Summary
from cstg.results.verdict import Checks
from cstg.selection.diagnostics import SELECTION_CODES, fit_findings, selection_findings
from cstg.selection.fitting import NULL_RESAMPLES
from cstg.selection.jobs import Fit, most_kept, widened
from cstg.selection.lists import SelectionMatrix
from cstg.selection.matrix import Selection
from cstg.selection.problem import problem_of
from cstg.selection.records import Instability, PermutationTest, TuningSummary
from cstg.selection.risk_groups import risk_groups
from cstg.selection.scoring import held_out
from cstg.selection.tuning import Tuning
from cstg.signature.records import Signature
from cstg.signature.steps import Answer
from cstg.store import identity
from cstg.store.write import stored_settings
from cstg.treatment.records import Treatment
from cstg.workers.threads import serial_libraries


def judge(
    run: Run,
    tuning: Tuning,
    fits: Sequence[Fit],
    selection: Selection,
    stability: StabilityAnalysis,
    discoveries: Discoveries,
    answer: Answer,
    others: Sequence[Contender],
    treatment: Treatment | None,
    flow_run: FlowRun | None = None,
) -> Audit:
    """Score the fits on held-out rows, give the verdict, and compare with the baseline if there is one."""
    dataset, config, baseline = run.inputs.dataset, run.inputs.config, run.inputs.baseline
    problem, usable = problem_of(dataset), usable_fits(fits, config)
    final = [fit for fit in fits if fit.job.kind == "final" and not fit.failure]
    model = FittedModel(dataset.schema, final[0].arrays) if final else None
    panel, screened = answer.panel, most_kept(usable)
    prediction = held_out(problem, usable, config.alpha)
    own = Contender.of(run, tuning, usable, answer, stability.stability, prediction)
    after_training = list(discoveries.findings)
    if dataset.features:
        after_training += fit_findings(problem, config, tuning, fits)
        after_training += selection_findings(stability, config, dataset.groups is not None)
    unjudged = Summary(
        format_version=FORMAT_VERSION,
        verdict="inconclusive",
        reasons=[],
        checks=Checks(stability="inconclusive", skill="inconclusive"),
        findings=[
            *dataset.findings,
            *(treatment.findings if treatment else ()),
            *settled(after_training, config.accept),
        ],
        treatment=treatment and treatment.effects,
        treatment_design=treatment and treatment.design,
        discoveries=_with_frequencies(discoveries.found, run.inputs.table, selection, config.threshold),
        inference=Inference(**{name: getattr(discoveries, name) for name in Inference.model_fields}),
        signature=_with_stability(answer.signature, run.inputs.table, selection, config),
        replication=answer.replication,
        panel=PanelSummary(columns=panel.columns if panel else [], score=panel and panel.record.held_out),
        selector=config.selector_name,
        selectors=compare(run.inputs, own, others),
        prediction=prediction,
        survival=risk_groups(dataset, usable, config.alpha),
        permutation=_permutation_test(fits),
        instability=_instability(fits, selection, problem.weights, config.threshold),
        tuning=TuningSummary(**tuning.as_dict()),
        screened=screened if screened < problem.features else None,
        data=run.inputs.table,
        encoded_columns=list(dataset.columns),
        run=_provenance(run, fits, model is not None, flow_run),
        **stability.fields(),
    )
    with serial_libraries():
        sketch = sketch_table(dataset, unjudged).as_evidence() if dataset.features else {}
    matrices = {other.record.name: other.matrix for other in others}
    selection = replace(selection, evidence=selection.evidence | sketch)
    audit = Audit(with_verdict(unjudged), config, selection, model, panel=panel, others=matrices)
    if baseline is None:
        return audit
    comparison = compare_audits(baseline, audit)
    drift = Drift(**dict(comparison), baseline=str(baseline.address), sentences=sentences(comparison))
    return replace(audit, summary=audit.summary.replace(drift=drift))


def rethreshold(audit: Audit, threshold: float) -> Audit:
    """Read the same fits at another gate threshold. Figures that need the table or more fits are left out."""
    config, summary = AuditConfig.parse(audit.config.as_dict() | {"threshold": threshold}), audit.summary
    if threshold == audit.config.threshold:
        return audit
    groups = [context.groups for context in summary.contexts]
    differing = {name for one in summary.discoveries or [] if one.differs for name in one.features}
    differing |= {one.feature for one in summary.features.context_dependent}
    stability = SelectionMatrix(
        audit.selection, config, summary.data, summary.encoded_columns, groups, differing
    ).analyse()
    findings = [finding for finding in summary.findings if finding.code not in SELECTION_CODES]
    findings += selection_findings(stability, config, bool(summary.data.groups or summary.data.blocks))
    if summary.discoveries:
        listed = _with_frequencies(summary.discoveries, summary.data, audit.selection, threshold)
        summary = summary.replace(discoveries=listed)
    if summary.signature:
        summary = summary.replace(
            signature=_with_stability(summary.signature, summary.data, audit.selection, config)
        )
    permutation = summary.permutation
    if permutation:
        permutation = permutation.replace(stability_p_value=None, stability=None, null_stability=None)
    summary = summary.replace(
        **stability.fields(),
        findings=findings,
        permutation=permutation,
        instability=None,
        drift=None,
        selectors=None,
    )
    return replace(audit, summary=with_verdict(summary), config=config, others={})


def _with_stability(
    signature: Signature, table: TableSummary, selection: Selection, config: AuditConfig
) -> Signature:
    """Measure the stability with each feature of the signature and its near copies counted as one."""
    Z, place = selection.gates > config.threshold, {name: j for j, name in enumerate(table.features)}
    copies = [place[name] for feature in signature.features for name in feature.stands_for]
    if not Z[:, :, copies].any():
        return signature.replace(stability=None)
    for feature in signature.features:
        together = [place[name] for name in (feature.name, *feature.stands_for)]
        Z[:, :, together[0]] = Z[:, :, together].any(2)
    Z[:, :, copies] = False
    weights = np.array([context.weight for context in table.reference_contexts])
    merged = nogueira.stability(Z, config.alpha, weights=weights, paired=config.paired)
    return signature.replace(stability=GuardedEstimate(estimate=merged.estimate, interval=merged.interval))


def _with_frequencies(
    found: Sequence[Discovery], table: TableSummary, selection: Selection, threshold: float
) -> list[ListedDiscovery]:
    """Give each discovery its stability: how often the resamples selected it where it is claimed."""
    place = {name: j for j, name in enumerate(table.features)}
    labels, listed = [context.label for context in table.reference_contexts], []
    for discovery in found:
        gates = selection.gates[:, :, [place[name] for name in discovery.features]]
        shares = (gates > threshold).any(2).mean(0)
        frequency = {label: float(shares[labels.index(label)]) for label in discovery.contexts}
        listed.append(ListedDiscovery(**dict(discovery) | {"frequency": frequency}))
    return listed


def _permutation_test(fits: Sequence[Fit]) -> PermutationTest | None:
    """The first null job has the true target, and the others shuffled ones."""
    nulls = [fit for fit in fits if fit.job.kind == "null" and not fit.failure]
    if len(nulls) < 2 or nulls[0].job.index:
        return None
    values = np.array([fit.arrays["stability_and_skill"] for fit in nulls]).T
    stability, skill = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
    return PermutationTest(
        permutations=len(nulls) - 1,
        resamples=NULL_RESAMPLES,
        p_value=evidence.permutation_p(skill[0], skill[1:]),
        stability_p_value=evidence.permutation_p(stability[0], stability[1:]),
        skill=skill[0],
        stability=stability[0],
        null_skill=skill[1:],
        null_stability=stability[1:],
    )


def _instability(
    fits: Sequence[Fit], selection: Selection, weights: np.ndarray, threshold: float
) -> Instability | None:
    """Compare the resamples that were trained twice with their first fits."""
    row_of = {int(index): row for row, index in enumerate(selection.resamples)}
    repeats = [
        fit for fit in fits if fit.job.kind == "repeat" and not fit.failure and fit.job.index in row_of
    ]
    if len(repeats) < 2:
        return None
    first = selection.gates[[row_of[fit.job.index] for fit in repeats]]
    second = widened(repeats, "gates", *first.shape[1:])
    return Instability(**evidence.instability_split(first > threshold, second > threshold, weights=weights))


def _provenance(run: Run, fits: Sequence[Fit], has_model: bool, flow_run: FlowRun | None) -> Provenance:
    config, builds = run.inputs.config, builds_of(fits)
    return Provenance(
        id=run.id,
        key=run.key,
        table=identity.table_key(run.inputs.dataset),
        name=identity.run_name(config),
        folder=run.folder.place.address if run.folder else None,
        started=run.started.isoformat(timespec="milliseconds"),
        seconds=round(time.monotonic() - run.clock, 2),
        settings=stored_settings(config),
        engine=run.workers.engine,
        versions=identity.versions() | ({"engine": "; ".join(builds)} if builds else {}),
        model=has_model,
        resumed=sum(fit.resumed for fit in fits),
        flow_run=flow_run,
    )

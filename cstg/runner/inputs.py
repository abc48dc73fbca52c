"""What an audit starts from. All bad input surfaces here, before anything is written or started."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cstg import pipeline
from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.spelling import fold
from cstg.errors import InputError
from cstg.results.audit import AuditResult
from cstg.store.read import read_run


@dataclass(frozen=True)
class Inputs:
    config: AuditConfig
    dataset: Dataset
    baseline: AuditResult | None


def read_inputs(config: AuditConfig, frame: pd.DataFrame | None = None) -> Inputs:
    """Read the table. With a baseline, the audit is made at the baseline's reference contexts."""
    baseline = read_run(config.baseline) if config.baseline else None
    if (
        baseline
        and baseline.folder
        and config.out
        and baseline.folder.resolve() == Path(config.out).resolve()
    ):
        raise InputError("--out is the baseline's own folder. Choose another, so that the baseline is kept.")
    if baseline:
        _require_same_question(baseline, config)
        if config.context and not config.reference_contexts:
            contexts = [context["values"] for context in baseline.summary["contexts"]]
            config = config.model_copy(update={"reference_contexts": contexts, "extend_contexts": True})
    dataset = pipeline.prepare(config, frame)
    if baseline and (gap := _nothing_in_common(baseline, dataset)):
        raise InputError(
            f"The baseline {baseline.folder} cannot be compared with this table: {gap}. "
            "Choose another baseline or, on a schedule, another `out` to start a new series."
        )
    return Inputs(config, dataset, baseline)


def _nothing_in_common(baseline: AuditResult, dataset: Dataset) -> str | None:
    """The comparison would refuse these too, but only after the training."""
    task = baseline.summary["data"]["task"]
    if (task == "regression") != (dataset.task == "regression"):
        return f"its task is {task}, and this one is {dataset.task}"
    for kind, before, now in (
        ("feature", baseline.features, dataset.features),
        ("context", baseline.contexts, dataset.contexts.labels),
    ):
        if set(map(fold, before)).isdisjoint(map(fold, now)):
            return f"they have no {kind} in common"
    return None


def asks_the_same(baseline: AuditConfig, config: AuditConfig) -> bool:
    """Whether two audits have one target and the same context columns, in any order or letter case."""

    def question(settings: AuditConfig) -> tuple[str, list[str]]:
        return fold(settings.target), sorted(map(fold, settings.context))

    return question(baseline) == question(config)


def _require_same_question(baseline: AuditResult, config: AuditConfig) -> None:
    if not asks_the_same(baseline.config, config):
        flags = "".join(f' --context "{name}"' for name in baseline.config.context)
        raise InputError(
            f'The baseline {baseline.folder} was audited with --target "{baseline.config.target}"'
            f"{flags or ' and no --context'}. Use the same, or choose another baseline."
        )

"""What an audit starts from. All bad input surfaces here, before anything is trained or stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from cstg.config import AuditConfig
from cstg.config.run import LATEST, LOGGED
from cstg.data import Dataset, load_dataset
from cstg.data.records import TableSummary
from cstg.data.spelling import fold
from cstg.data.stops import readings_taken
from cstg.drift.line import LineEnd, starts_a_line
from cstg.errors import InputError, TransientError
from cstg.messages import progress
from cstg.results.audit import Audit
from cstg.selection.problem import problem_of
from cstg.store import identity
from cstg.store.fetch import latest_pass
from cstg.store.folder import RunFolder
from cstg.store.place import place_of
from cstg.store.read import read_run

_FEWEST_UNITS = 4


@dataclass(frozen=True)
class Inputs:
    """With the baseline `latest`, `config` names the run that it meant, and `request` stands for the command."""

    config: AuditConfig
    dataset: Dataset
    baseline: Audit | None = None
    request: str | None = None

    @cached_property
    def table(self) -> TableSummary:
        return TableSummary.model_validate(self.dataset.describe())


def load_inputs(config: AuditConfig, frame: pd.DataFrame | None = None, home: Path | None = None) -> Inputs:
    """Read and check the table, and the baseline if there is one.

    Parameters
    ----------
    config : AuditConfig
    frame : DataFrame, optional
        The table, in place of the files that the setting `data` names.
    home : Path, optional
        Of a command or a flow: it has the local MLflow store, and the runs that have no `out`.

    Returns
    -------
    Inputs
        With a baseline, its `config` has the baseline's reference contexts.
    """
    if config.baseline == LATEST:
        return _against_latest(config, frame, home)
    baseline = read_run(config.baseline, home) if config.baseline else None
    if baseline:
        config = _aligned(config, baseline)
    inputs = Inputs(config, load_dataset(config, frame), baseline)
    check_trainable(inputs.dataset, config)
    for message in readings_taken(inputs.dataset.findings):
        progress.note(message)
    if baseline:
        _require_comparable(baseline, inputs)
    if config.out:
        RunFolder(place_of(config.out)).check()
    return inputs


def in_line(inputs: Inputs, start: Audit | None) -> Inputs:
    """The inputs with their baseline as the end of a line from `start`, or else as a line by itself."""
    assert inputs.baseline is not None
    if start:
        _require_comparable(start, inputs)
    return replace(inputs, baseline=LineEnd.of(inputs.baseline, start or inputs.baseline))


def check_trainable(dataset: Dataset, config: AuditConfig) -> None:
    """Raise InputError if the table is too small to resample, or the selector cannot work on it."""
    for name in () if dataset.features else ("other_selectors", "permutations", "seed_repeats", "baseline"):
        if getattr(config, name):
            raise InputError(f'The table has no feature to select, only the treatment. Leave out "{name}".')
    problem = problem_of(dataset)
    if len(problem.units) < _FEWEST_UNITS:
        raise InputError(
            f"The table has {len(problem.units)} {'rows' if dataset.groups is None else 'groups'}, and resampling "
            f"needs at least {_FEWEST_UNITS}. A column with a few values, such as a site, belongs in --context."
        )
    for one in (config, *config.other_audits().values()):
        if not one.gated and problem.features:
            from cstg.selection.selectors import SelectorLearner

            SelectorLearner(one).check(problem)


def question(config: AuditConfig) -> list[tuple[str, str]]:
    """The columns of the target, the context and the design, whatever their order or letter case."""
    return sorted((role, fold(name)) for role, name in _roles(config))


def _against_latest(config: AuditConfig, frame: pd.DataFrame | None, home: Path | None) -> Inputs:
    """The inputs with MLflow's newest pass as the baseline, or with the one that this audit began with."""

    def against(baseline: str | None, out: str | None) -> Inputs:
        return load_inputs(config.model_copy(update={"baseline": baseline, "out": out}), frame, home)

    newest = latest_pass(config, home)
    inputs = against(newest, config.out)
    request = identity.request_key(config, inputs.dataset)
    # The usual name of a run folder depends on the baseline, so it would move with `latest`.
    out = config.out or (str(home / "runs" / identity.folder_name(config, request)) if home else None)
    chosen = RunFolder(place_of(out)).kept_baseline(request, config.overwrite, newest) if out else newest
    if chosen != newest:
        inputs = against(chosen, out)
    if inputs.baseline:
        inputs = in_line(inputs, _logged_start(inputs.baseline, config, home))
        progress.note(f"The baseline is {chosen}, the latest pass when this audit began.")
    else:
        progress.warn(
            f'This is a first run: the experiment "{config.experiment}" had no passing audit of this question '
            "when it began, so drift is not tested."
        )
    return replace(inputs, config=inputs.config.model_copy(update={"out": out}), request=request)


def _logged_start(last: Audit, config: AuditConfig, home: Path | None) -> Audit | None:
    """The audit in MLflow at which the line that ends with `last` starts, unless that is `last` itself."""
    drift = last.summary.drift
    start = drift.line_start.folder if drift and drift.line_start else None
    if starts_a_line(last.summary, config.new_normal) or not (start and start.startswith(LOGGED)):
        return None
    try:
        return read_run(start, home)
    except InputError as error:
        if isinstance(error, TransientError):
            raise
        raise InputError(
            f"The line of audits starts with {start}, which cannot be read. {error} To start the line at the "
            f'latest pass instead, give new_normal = "{last.summary.run.id[:12]}".'
        ) from error


def _roles(config: AuditConfig) -> list[tuple[str, str]]:
    """Each column or method that is part of the question, after its setting."""
    single = [(role, getattr(config, role)) for role in ("target", "treatment", "event", "entry", "exposure")]
    single.append(("normalize", None if config.normalize == "none" else config.normalize))
    several = [(role, name) for role in ("context", "adjust") for name in getattr(config, role)]
    return [(role, name) for role, name in single + several if name is not None]


def _aligned(config: AuditConfig, baseline: Audit) -> AuditConfig:
    """The settings with the baseline's reference contexts, or an InputError if it cannot serve."""
    out = place_of(config.out) if config.out else None
    if out and (out.url == baseline.address or out.path.resolve() == Path(baseline.folder or "").resolve()):
        raise InputError("--out is the baseline's own folder. Choose another, so that the baseline is kept.")
    if question(baseline.config) != question(config):
        flags = " ".join(f'--{role} "{name}"' for role, name in _roles(baseline.config))
        unused = {role for role, _ in _roles(config)} - {role for role, _ in _roles(baseline.config)}
        flags += "".join(f" and no --{role}" for role in sorted(unused))
        raise InputError(
            f"The baseline {baseline.address} was audited with {flags}. Use the same, or choose another baseline."
        )
    if config.reference_contexts or not config.context:
        return config
    contexts = [context.values for context in baseline.summary.contexts]
    return config.model_copy(update={"reference_contexts": contexts, "extend_contexts": True})


def _require_comparable(baseline: Audit, inputs: Inputs) -> None:
    if gap := _nothing_in_common(baseline, inputs):
        raise InputError(
            f"The baseline {baseline.address} cannot be compared with this table: {gap}. "
            "Choose another baseline or, on a schedule, another `out` to start a new series."
        )


def _nothing_in_common(baseline: Audit, inputs: Inputs) -> str | None:
    """The comparison would refuse these too, but only after the training."""
    before, now = baseline.summary.data, inputs.table
    if before.outcome.family != now.outcome.family:
        return f"its task is {before.task}, and this one is {now.task}"
    if set(map(fold, before.features)).isdisjoint(map(fold, now.features)):
        return "they have no feature in common"
    if set(map(fold, baseline.contexts)).isdisjoint(map(fold, inputs.dataset.contexts.labels)):
        return "they have no context in common"
    return None

"""Read a second cohort as the audit read its own table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cstg.config import AuditConfig
from cstg.config.file import configure
from cstg.config.table import COHORT_SETTINGS
from cstg.data.association import plain_response
from cstg.data.cohort import cohort_table
from cstg.data.groups import read_groups
from cstg.data.roles import Roles
from cstg.data.schema import Encoder, Schema
from cstg.data.times import order_rows, read_steps
from cstg.errors import InputError
from cstg.glm.hazards import STRATUM
from cstg.io import Table
from cstg.io.text import fold
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote
from cstg.results.audit import Audit
from cstg.signature.fitting import LabelledRows
from cstg.signature.panel import FrozenPanel, Rows
from cstg.validation.checks import changed_columns, shared_with_audit, unseen_levels
from cstg.validation.readings import blank_codes, group_subjects
from cstg.validation.target import read_known_target

_FEWEST_ROWS = 4
_OUTCOME_ROLES = ("target", "event", "entry", "exposure")


@dataclass(frozen=True, eq=False)
class Cohort:
    """The rows of `data` that have a target, in the panel's encoding. `groups` counts them, if there are any."""

    sample: LabelledRows
    groups: int | None
    data: list[str]
    findings: list[Finding]


def cohort_settings(audit: Audit, given: Mapping[str, Any], base: Path | None = None) -> AuditConfig:
    """How to read a cohort: with the audit's roles and missing codes unless `given`, and its layout guessed.

    Paths start at `base`. It is an InputError if the audit has no panel, or `given` holds another setting.
    """
    if audit.panel is None:
        raise InputError(audit.summary.why_no_panel)
    if foreign := [name for name in given if name not in COHORT_SETTINGS]:
        raise InputError(
            f"A validation does not take {listing(foreign)}: the panel is frozen. "
            f"It takes {', '.join(COHORT_SETTINGS)}."
        )
    task = audit.panel.schema.task
    applies = {"positive": task in ("binary", "survival"), "event": task == "survival"}
    applies["entry"] = applies["event"]
    applies["exposure"] = audit.config.exposure is not None
    if needless := [name for name in applies if given.get(name) and not applies[name]]:
        raise InputError(f"--{needless[0]} has no part in this audit, whose task is {task}. Leave it out.")
    settings = {name: getattr(audit.config, name) for name in (*_OUTCOME_ROLES, "id", "not_missing")}
    # The audit may have taken these without being told.
    settings |= {"time": audit.summary.data.time, "group": audit.summary.data.group}
    settings["task"] = "count" if task == "count" else None
    return configure(None, settings | dict(given), base)


def read_cohort(audit: Audit, settings: AuditConfig, frame: Any = None) -> Cohort:
    """Read and check a cohort.

    Parameters
    ----------
    audit
        With a panel.
    settings
        From `cohort_settings`.
    frame
        A DataFrame, in place of the files that the setting `data` names.

    Raises
    ------
    InputError
        If it lacks a column of the panel or the target, or the target cannot be coded as the audit's was.
    """
    panel = audit.panel
    assert panel is not None
    if frame is None and not settings.data:
        raise InputError("No cohort was given. Name its file after the run folder.")
    hints = {"context": list(panel.schema.context), "adjust": list(panel.schema.adjust)}
    settings = settings.model_copy(update=hints)
    table = cohort_table(frame, settings, audit.config, panel.schema)
    _require_columns(table, panel, settings)
    findings = [finding for finding in table.findings if finding.severity != "info"]
    roles = Roles(table, _for_table(table, audit, settings, findings))
    if "possible_missing_code" not in audit.config.accept:
        findings += blank_codes(roles, panel.schema)

    y, used = read_known_target(roles, panel, settings, findings)
    if len(used) < _FEWEST_ROWS:
        raise InputError(
            f"{table.label} has a usable {quote(settings.target)} in only {count(len(used), 'row')}, "
            f"and a validation needs at least {_FEWEST_ROWS}."
        )
    if roles.group is None and "repeated_subjects" not in audit.config.accept:
        findings += group_subjects(roles, used, plain_response(y, bool(panel.schema.classes)))
    if roles.group is not None:
        findings = [finding for finding in findings if finding.code != "cohort_not_grouped"]
    units, groups = np.arange(len(used)), None
    if roles.group is not None:
        name, column = table.names[roles.group], table.columns[roles.group].take(used)
        units, remarks = read_groups(name, column, roles.rules(roles.group).missing, False)
        groups = int(units.max()) + 1
        findings += [remark for remark in remarks if remark.code != "group_all_different"]
    if roles.time is not None:
        name, times = table.names[roles.time], roles.read(roles.time).take(used)
        if times.absent.any():
            raise InputError(f"Some rows of {table.label} have no {quote(name)}. Fill it in, or remove them.")
        _, units = order_rows(name, read_steps(name, times), units if groups else None)

    schema = _for_reading(panel.schema, roles)
    rows = _encoded(panel, schema, table).take(used)
    if schema.design.event:
        y[:, STRATUM] = schema.design.stratum_of(rows.z)
    sample = LabelledRows(panel.outcome, rows, y, units)
    findings += unseen_levels(schema, table, used)
    findings += changed_columns(panel, sample)
    findings += shared_with_audit(panel, _with_witnesses(panel, sample, roles, used))
    findings.sort(key=lambda finding: ("error", "warning", "info").index(finding.severity))
    return Cohort(sample, groups, settings.data, findings)


def _require_columns(table: Table, panel: FrozenPanel, settings: AuditConfig) -> None:
    """Name all that is lacking at once."""
    schema = panel.schema
    lacking = [schema.source_of(name) for name in schema.inputs if table.match(name) is None]
    lacking = [name for name in dict.fromkeys(lacking) if table.match(name) is None]
    if lacking:
        raise InputError(
            f"{table.label} lacks {len(lacking)} of the panel's {count(len(panel.columns), 'column')}: "
            f"{listing(lacking, 20)}. Add or rename them; a frozen panel cannot do without any. "
            f"Its columns are {listing(table.names, 8)}."
        )
    for role in _OUTCOME_ROLES:
        name = getattr(settings, role)
        if name and table.match(name) is None:
            raise InputError(
                f"The {role} {quote(name)} is not in {table.label}. If it has another name there, "
                f"give that as --{role}. Its columns are {listing(table.names, 15)}."
            )


def _for_table(table: Table, audit: Audit, settings: AuditConfig, findings: list[Finding]) -> AuditConfig:
    """The settings, less whatever the audit's own say about columns that this table lacks."""
    update: dict[str, Any] = {"context": [], "adjust": [], "id": None}
    renamed = {}
    for role in _OUTCOME_ROLES:
        if name := getattr(settings, role):
            update[role] = table.names[table.match(name) or 0]
            renamed[fold(getattr(audit.config, role) or name)] = update[role]
    # The codes of one feature, context or covariate are in its encoder.
    inherited = []
    for code in audit.config.missing:
        name, _, value = code.rpartition("=")
        if not (name.strip("<>= ") and value):
            inherited.append(code)
        elif fold(name) in renamed:
            inherited.append(f"{renamed[fold(name)]}={value}")
    update["missing"] = [*inherited, *settings.missing]
    for role, verb in (("group", "grouped"), ("time", "ordered")):
        name = getattr(settings, role)
        if not name or name != getattr(audit.summary.data, role):
            continue
        place = table.match(name)
        update[role] = None if place is None else table.names[place]
        if place is None:
            message = (
                f"The audit's rows were {verb} by {quote(name)}, which {table.label} lacks. Its rows count as "
                f"independent, and if they are not, the intervals are too narrow: give --{role}."
            )
            findings.append(Finding(f"cohort_not_{verb}", "warning", message))
    return settings.model_copy(update=update)


def _for_reading(schema: Schema, roles: Roles) -> Schema:
    """`schema`, with this table's decimal mark and missing codes."""

    def codes(name: str) -> tuple[str, ...]:
        place = roles.table.match(name)
        return (roles.shared if place is None else roles.rules(place)).missing

    return replace(schema.with_missing(codes), decimal=roles.shared.decimal or schema.decimal)


def _encoded(panel: FrozenPanel, schema: Schema, table: Table) -> Rows:
    """The table's rows as the panel would encode them, if its schema were `schema`."""
    reader = FrozenPanel(panel.record.replace(encoding=schema.to_dict()))
    return reader.rows_of(table)


def _with_witnesses(panel: FrozenPanel, sample: LabelledRows, roles: Roles, used: np.ndarray) -> LabelledRows:
    """`sample` with the further columns by which audited rows are known, if the table has them in that form."""
    witnesses = tuple(map(Encoder.from_dict, panel.record.witnesses))
    schema = replace(panel.schema, feature_encoders=panel.schema.feature_encoders + witnesses)
    try:
        return replace(sample, rows=_encoded(panel, _for_reading(schema, roles), roles.table).take(used))
    except InputError:
        return sample

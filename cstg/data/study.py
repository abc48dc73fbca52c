"""Reading the target together with the columns that the study's design names, such as the event and the covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cstg.config import TableSettings
from cstg.data import rates
from cstg.data.cells import Cells
from cstg.data.covariates import covariate_design, covariate_encoder, treatment_encoder
from cstg.data.design import Design
from cstg.data.events import read_events
from cstg.data.roles import Roles
from cstg.data.schema import FEATURE_BOUND, Encoder, side_by_side
from cstg.data.target import Target, read_target
from cstg.messages.findings import Finding
from cstg.outcomes import outcome_of


class Study(NamedTuple):
    """The target, and the encoded covariates w (n, r) with their encoders."""

    target: Target
    design: Design
    encoders: tuple[Encoder, ...]
    w: np.ndarray


def read_outcome(
    roles: Roles, cells: Mapping[int, Cells], settings: TableSettings, *, trusted: bool = False
) -> tuple[Target, Design]:
    """Read the target, with its event and entry or its exposure.

    Parameters
    ----------
    roles, cells
        The table's columns by position. Those with a role have the rows in use, and no missing value.
    settings, trusted
        As for `read_target`.

    Returns
    -------
    The target, all of whose rows are as yet in one stratum, and the part of the design that names its columns.
    """
    names = roles.table.names
    name, own = names[roles.target], cells[roles.target]
    if roles.event is not None:
        times = rates.read_times(name, own)
        events = read_events(names[roles.event], cells[roles.event], times, settings)
        findings: tuple[Finding, ...] = (
            events.finding,
            *rates.check_events(int(events.seen.sum()), trusted=trusted),
        )
        y = np.column_stack([times, events.seen, np.zeros(len(times))])
        design = Design(names[roles.event], events.values, competing_values=events.competing_values)
        if roles.entry is not None:
            design = replace(design, entry=names[roles.entry])
            y = np.column_stack([y, rates.read_entries(names[roles.entry], cells[roles.entry], name, times)])
        return Target(y, "survival", (), findings, events.competing), design
    if settings.task != "count":
        return read_target(name, own, settings, trusted=trusted), Design()
    counts = rates.read_counts(name, own)
    design, exposure = Design(), np.ones(len(counts))
    if roles.exposure is not None:
        design = Design(exposure=names[roles.exposure])
        exposure = rates.read_exposure(names[roles.exposure], cells[roles.exposure])
    findings = () if trusted else rates.check_rates(name, counts, exposure)
    return Target(np.column_stack([counts, exposure]), "count", (), findings), design


def complete_study(
    roles: Roles,
    cells: Mapping[int, Cells],
    outcome: tuple[Target, Design],
    context: tuple[Sequence[Encoder], np.ndarray],
    groups: np.ndarray | None,
) -> Study:
    """Add the covariates and the strata to what `read_outcome` gave.

    Parameters
    ----------
    roles, cells
        As for `read_outcome`.
    outcome
        Its result.
    context
        The contexts' encoders, and z (n, q).
    groups
        (n,) codes, or None.
    """
    (target, design), (context_encoders, z) = outcome, context
    if design.event is not None:
        design = replace(design, strata=rates.choose_strata(context_encoders, z, target.y[:, 1]))
        target = replace(target, y=np.column_stack([target.y[:, :2], design.stratum_of(z), target.y[:, 3:]]))
    encoders, blocks = [], []
    for index in roles.adjust:
        name, missing = roles.table.names[index], roles.rules(index).missing
        choose = treatment_encoder if index == roles.treatment else covariate_encoder
        encoder, own = choose(name, cells[index], missing, declared=index in roles.kinds)
        encoders.append(encoder)
        blocks.append(encoder.encode(own, FEATURE_BOUND))
    w = side_by_side(blocks, len(z))
    if encoders:
        worth = outcome_of(target.task, "", target.classes).informative_rows(target.y)
        worth = worth if groups is None else min(worth, 2 * (int(groups.max()) + 1))
        expansion = covariate_design(encoders, w, context_encoders, worth)
        design = replace(design, covariates=expansion.covariates, products=expansion.products)
    if roles.treatment is not None:
        design = replace(design, treatment=encoders[-1].name)
    return Study(target, design, tuple(encoders), w)

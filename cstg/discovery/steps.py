"""Discoveries of a dataset: select, test the differences between contexts, and estimate the effects."""

import numpy as np
from scipy import special

from cstg.bayes.space import SearchSpace, search_space
from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.discovery import claims as selection
from cstg.discovery import designs, differences, remainder
from cstg.discovery.averaging import SampledModels
from cstg.discovery.claims import Claims
from cstg.discovery.effects import Reporter, measured, plain_effect
from cstg.discovery.estimation import Estimator
from cstg.discovery.model import TermRegression
from cstg.discovery.proportionality import proportionality_findings
from cstg.discovery.records import Curve, Detectable, Discoveries, Discovery, Effect
from cstg.discovery.wording import discovery_of, encoder_of, members
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, quote
from cstg.workers.threads import serial_libraries

_THIN = 0.01  # the p-value under which what remains counts as signal
_UNLIKELY = 0.1  # the same for the posterior probability that no feature matters


def discover(dataset: Dataset, config: AuditConfig, frequency: np.ndarray | None = None) -> Discoveries:
    """Find what matters given the other columns, where, and by how much.

    Parameters
    ----------
    dataset
        The table.
    config
        Its `fdr`, `alpha` and `seed` are used.
    frequency
        (K, d) how often the resampled fits selected each feature. In a table too large for all pairs of
        features to be tried, the often selected ones go first. It has no say in the evidence.
    """
    if not dataset.features:
        return Discoveries(fdr=config.fdr, alpha=config.alpha, rows=len(dataset.y))
    with serial_libraries():
        space = search_space(dataset)
        record = Discoveries(fdr=config.fdr, alpha=config.alpha, rows=space.rows, findings=space.findings)
        if not space.dictionary.columns.usable.any():
            return record
        hints = np.zeros(len(dataset.features)) if frequency is None else np.max(frequency, axis=0)
        chosen = selection.select(space, hints[dataset.feature_of], config.fdr, config.seed)
        model = chosen.model.ordinary(
            space.target, [one for claim in chosen.claims for one in claim.group.features]
        )
        estimator = Estimator(space, model)
        record = _with_blanks(_with_discoveries(record, estimator, chosen), estimator, chosen)
        record = record.replace(findings=(*record.findings, *proportionality_findings(space, chosen)))
        return _with_remainder(record, space, chosen, model)


def select(
    dataset: Dataset, config: AuditConfig, rows: np.ndarray, hints: np.ndarray
) -> tuple[Discovery, ...]:
    """The discoveries, with their terms, that the indices `rows` alone give.

    This is for repeating the selection in folds. It samples for a shorter time and tests no differences.
    `hints` (d,) is how often the fold's fits selected each feature.
    """
    with serial_libraries():
        space = search_space(dataset)
        space = space.take(space.among(rows), np.arange(len(dataset.columns)))
        if not space.dictionary.columns.usable.any():
            return ()
        chosen = selection.select(space, hints[dataset.feature_of], config.fdr, config.seed, quick=True)
        return tuple(discovery_of(space, claim) for claim in chosen.claims)


def _with_discoveries(record: Discoveries, estimator: Estimator, chosen: Claims) -> Discoveries:
    space = estimator.space
    claims, features = chosen.claims, len(space.dataset.features)
    if not claims:
        return record
    p_values = _differences(space, chosen)
    # The deviate at which the Benjamini-Hochberg rule would have given a list of this length.
    threshold = -special.ndtri(record.fdr * len(claims) / features / 2)
    models = SampledModels(estimator.model, chosen.posterior)
    found: list[Discovery] = []
    effects: list[Effect] = []
    curves: list[Curve] = []
    for claim, p_value in zip(claims, p_values, strict=True):
        differs = p_value is not None and p_value <= record.alpha
        own, own_curves = Reporter(estimator, models, claim, differs, record.alpha, threshold).report()
        found.append(discovery_of(space, claim).replace(differs=differs, differs_p=p_value))
        effects += own
        curves += own_curves
    return record.replace(found=tuple(found), effects=tuple(effects), curves=tuple(curves))


def _with_blanks(record: Discoveries, estimator: Estimator, chosen: Claims) -> Discoveries:
    """An effect and a finding for each column whose being blank is shown to matter."""
    space, terms = estimator.space, estimator.model.terms
    for blanks in (one for one in chosen.blanks if one.probability >= 1 - record.fdr):
        column = int(blanks.terms["column"][0])
        name, design = encoder_of(space, column).name, designs.blank(space, column)
        cells = estimator.pooled(design, np.isin(terms, blanks.terms)).cells(design.contrasts, profiled=True)
        effects = [plain_effect(estimator, f"{name} is blank", one, record.alpha) for one in cells]
        message = (
            f"The {count(int(design.columns.sum()), 'row')} in which {quote(name)} is blank differ in the target from "
            "the others. That is no effect of its values. Find out why they are blank, and whether that would be "
            "known when a prediction is made."
        )
        finding = Finding("blanks_matter", "info", message, (name,))
        record = record.replace(effects=(*record.effects, *effects), findings=(*record.findings, finding))
    return record


def _differences(space: SearchSpace, chosen: Claims) -> list[float | None]:
    """For each claim, the adjusted p-value of a difference between contexts."""
    if not space.context.blocks:
        return [None] * len(chosen.claims)
    contrasts = differences.contrasts_of(space.context)
    tests = []
    for claim in chosen.claims:
        rest = chosen.model.without(claim.group.features)
        tests.append(differences.difference(space.dictionary, rest, claim, chosen.rivals, contrasts))
    p_values, overall = np.transpose(tests)
    adjusted = differences.adjusted(p_values, overall, len(space.dataset.features))
    # A difference is no surer than the effect, which may be that of a correlated feature.
    return np.maximum(adjusted, [1 - claim.probability.max() for claim in chosen.claims]).tolist()


def _with_remainder(
    record: Discoveries, space: SearchSpace, chosen: Claims, model: TermRegression
) -> Discoveries:
    dictionary, rest = space.dictionary, chosen.model.without(())
    plain = model.without(()) if space.logged else rest
    sizes = remainder.detectable(dictionary, plain, len(chosen.claims), record.fdr)
    if sizes is not None:
        unrelated, typical = measured(space, sizes * space.target.family.unit)
        record = record.replace(
            detectable=Detectable(measure=space.measure, per_sd=unrelated, per_sd_typical=typical)
        )
    named = [feature for claim in chosen.claims for feature in members(space, claim)]
    others = np.flatnonzero(dictionary.columns.usable & ~np.isin(dictionary.columns.feature_of, named))
    if len(others):
        p_value = remainder.remainder_test(dictionary, rest, others)
        unplaced = not chosen.claims and chosen.empty < _UNLIKELY
        record = record.replace(remainder_p=p_value, spread_thin=p_value < _THIN or unplaced)
    if chosen.full:
        message = (
            "The target depends on more terms than the search for discoveries can hold. Some that matter are "
            "missing, and a listed feature may stand in for them, so the false discovery rate is not assured."
        )
        record = record.replace(findings=(*record.findings, Finding("discovery_limit", "info", message)))
    return record

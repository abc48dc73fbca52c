"""Estimate a dataset's treatment: choose what to adjust for, and then fit it plain, adjusted and by subgroup."""

from dataclasses import replace

import numpy as np

from cstg.bayes.profiles import Context, baseline_of
from cstg.bayes.space import SearchSpace, search_space
from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.stops import settled
from cstg.discovery.differences import contrasts_of
from cstg.glm.counts import COUNT
from cstg.glm.hazards import EVENT, unstratified
from cstg.messages import progress
from cstg.outcomes import outcome_of
from cstg.selection.risk_groups import survival_curves
from cstg.treatment import overlap
from cstg.treatment.absolute import absolute_differences
from cstg.treatment.adjustment import Adjusters, choose_adjusters, stepwise
from cstg.treatment.arms import ArmRegression, Arms, arms_of, standardised
from cstg.treatment.modifiers import find_modifiers, with_interactions
from cstg.treatment.records import Arm, Treatment, TreatmentDesign, TreatmentEffect
from cstg.treatment.subgroups import Reporting, heterogeneity_p, within_subgroups
from cstg.workers.threads import serial_libraries


def estimate_treatment(dataset: Dataset, config: AuditConfig) -> Treatment | None:
    """The treatment's effects, or None if the study names none.

    Parameters
    ----------
    dataset
        The table. All its rows are used.
    config
        Its `alpha` and `seed` are used. The resampled fits have no say.

    Raises
    ------
    InputError
        If the contexts and covariates determine the treatment.
    """
    name = dataset.schema.design.treatment
    if name is None:
        return None
    progress.stage("Estimating the treatment")
    with serial_libraries():
        arms, context = arms_of(dataset), _context(dataset)
        plain, adjusted = _regressions(dataset, arms, context)
        overlap.refuse_determined(name, arms, adjusted.held)
        adjusted = _with_bends(dataset, arms, adjusted)
        space, inseparable = _separable_features(dataset, arms)
        adjusters = choose_adjusters(space, adjusted, config.seed) if space else Adjusters(plain.held)
        adjusted = adjusted.holding(adjusters.columns)
        is_ratio = plain.outcome.measure != "difference"
        reporting = Reporting(arms.step, is_ratio, config.alpha, adjusters.widening)
        effects = _effects(dataset, space, arms, context, (plain, adjusted), reporting)
    has_curves = dataset.task == "survival" and arms.levels
    design = TreatmentDesign(
        arms=tuple(_arm(dataset, level, arms.codes == code) for code, level in enumerate(arms.levels)),
        features=tuple(dataset.features[feature] for feature in adjusters.features),
        imbalanced=tuple(dataset.features[feature] for feature in adjusters.imbalanced),
        components=adjusters.components,
        widening=adjusters.widening,
        curves=survival_curves(dataset.y, dataset.competing, arms.codes, arms.levels, config.alpha)
        if has_curves
        else None,
    )
    findings = [overlap.overlap_finding(name, inseparable)] if inseparable else []
    return Treatment(effects, design, settled(findings, config.accept))


def _effects(
    dataset: Dataset,
    space: SearchSpace | None,
    arms: Arms,
    context: Context,
    regressions: tuple[ArmRegression, ArmRegression],
    reporting: Reporting,
) -> list[TreatmentEffect]:
    plain, adjusted = regressions
    count, measure = adjusted.effects, adjusted.outcome.measure
    plain_fit, fit = plain.fit(), adjusted.fit()

    model, contrasts = fit.nuisance, contrasts_of(context)
    p_values = [
        heterogeneity_p(model, adjusted, one, contrasts) if contrasts else None for one in range(count)
    ]
    differs = [p is not None and p * count <= reporting.alpha for p in p_values]
    contexts: list = [()] * count
    if contrasts:
        contexts = within_subgroups(adjusted, arms, context.assignment, dataset.contexts.labels, reporting)
    if any(differs):
        model = with_interactions(model, adjusted, contrasts)
    modifiers = find_modifiers(dataset, space, adjusted, model, arms, reporting)
    absolute = absolute_differences(dataset, arms, plain, adjusted, reporting)

    effects, classes = [], dataset.classes if dataset.task == "multiclass" else ()
    for place, (arm, output) in enumerate(np.ndindex(len(arms.columns), len(adjusted.outputs))):
        effects.append(
            TreatmentEffect(
                level=arms.levels[arm + 1] if arms.levels else None,
                reference=arms.levels[0] if arms.levels else None,
                per=arms.per,
                target_class=classes[adjusted.outputs[output]] if classes else None,
                reference_class=classes[_reference_class(dataset)] if classes else None,
                measure=measure,
                **dict(reporting.contrast(fit, place)),
                plain=reporting._replace(widening=1.0).contrast(plain_fit, place),
                heterogeneity_p=p_values[place],
                differs=differs[place],
                contexts=contexts[place],
                modifiers=modifiers[place],
                absolute=absolute[place],
            )
        )
    return effects


def _context(dataset: Dataset) -> Context:
    widths = [encoder.width for encoder in dataset.schema.context_encoders]
    ends = np.cumsum(widths, dtype=int).tolist()
    blocks = tuple(tuple(range(end - width, end)) for end, width in zip(ends, widths, strict=True))
    return Context(dataset.z, blocks, dataset.contexts.z, dataset.contexts.assignment)


def _regressions(dataset: Dataset, arms: Arms, context: Context) -> tuple[ArmRegression, ArmRegression]:
    """The target on the treatment alone, and with the contexts, the covariates' lines and any trend in time."""
    outcome, y = outcome_of(dataset.task, dataset.schema.target, dataset.classes), dataset.y
    outputs = np.zeros(1, int)
    if dataset.task == "multiclass":
        outputs = np.delete(np.arange(len(dataset.classes)), _reference_class(dataset))
    nothing = np.zeros((0, len(y)))
    plain = ArmRegression(outcome, y, arms.columns, outputs, nothing, dataset.groups, dataset.ordering)
    lines = [covariate.lines(dataset.w).T for covariate in dataset.schema.design.covariates[:-1]]
    trend = dataset.ordering.trend() if dataset.ordering else ()
    adjusted = plain.holding(np.vstack([baseline_of(context, outcome.informative_rows(y)), *lines, *trend]))
    return replace(plain, y=unstratified(y)) if dataset.task == "survival" else plain, adjusted


def _with_bends(dataset: Dataset, arms: Arms, regression: ArmRegression) -> ArmRegression:
    """Add those of the covariates' curves and products that the target or the treatment asks for."""
    if len(dataset.schema.covariate_encoders) == 1:
        return regression
    others = dataset.w.copy()
    others[:, arms.place] = 0
    bends = standardised(dataset.schema.design.basis(others, dataset.z).T.astype(float))
    return regression.holding(bends[stepwise(regression, bends, len(bends)).chosen])


def _separable_features(dataset: Dataset, arms: Arms) -> tuple[SearchSpace | None, list[str]]:
    """The features that can be adjusted for, if there are any, and the names of those too like the treatment.

    A feature that gives the target away would leave the treatment nothing to explain, so it is barred too.
    """
    if not dataset.features:
        return None, []
    space = search_space(dataset)
    columns, inseparable = space.dictionary.columns, overlap.inseparable(space, arms)
    leaks = {
        name
        for one in dataset.findings
        if one.code == "target_leak" and one.severity != "info"
        for name in one.columns
    }
    barred = [*inseparable, *(place for place, name in enumerate(dataset.features) if name in leaks)]
    usable = columns.usable & ~np.isin(columns.feature_of, barred)
    space = replace(space, dictionary=replace(space.dictionary, columns=replace(columns, usable=usable)))
    return space if usable.any() else None, [dataset.features[feature] for feature in inseparable]


def _reference_class(dataset: Dataset) -> int:
    given = dataset.schema.reference_class
    return dataset.classes.index(given) if given else int(np.bincount(dataset.y).argmax())


def _arm(dataset: Dataset, level: str, rows: np.ndarray) -> Arm:
    y, arm = dataset.y[rows], Arm(level=level, rows=int(rows.sum()))
    if dataset.task == "regression":
        return arm.replace(mean=float(y.mean()), sd=float(y.std(ddof=len(y) > 1)))
    if dataset.task in ("multiclass", "ordinal"):
        return arm.replace(classes=tuple(np.bincount(y, minlength=len(dataset.classes)).tolist()))
    events = y if dataset.task == "binary" else y[:, EVENT if dataset.task == "survival" else COUNT]
    return arm.replace(events=int(events.sum()))

"""A dataset as the search for discoveries takes it."""

from dataclasses import dataclass, replace

import numpy as np

from cstg.bayes.columns import prepare
from cstg.bayes.curves import curves_of
from cstg.bayes.profiles import Context, baseline_of, profiles_of
from cstg.bayes.terms import Dictionary
from cstg.data import Dataset
from cstg.glm.dependence import dependence_of
from cstg.glm.families import Family, Gaussian, Logistic, Multinomial
from cstg.glm.noise import multiplies
from cstg.glm.rates import Cox, OverdispersedPoisson
from cstg.glm.solver import Response
from cstg.messages.findings import Finding
from cstg.outcomes.base import Measure

_MOST_ROWS = 50_000  # times the number of linear predictors
_MOST_CELLS = 20_000_000
_FEWEST_ROWS = 2000
_MOST_CLASSES = 12
_MOST_DRIVERS = 100
OTHER_CLASSES = "(other classes)"


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The rows of `dataset` that are `used`. `classes` names the linear predictors, if there are several.

    `logged` is the target's logarithm, if that is what the features add up to.
    """

    dataset: Dataset
    dictionary: Dictionary
    target: Response
    context: Context
    measure: Measure
    classes: tuple[str, ...]
    findings: tuple[Finding, ...]
    used: np.ndarray
    logged: Response | None = None

    @property
    def rows(self) -> int:
        return len(self.context.z)

    @property
    def searched(self) -> Response:
        return self.logged or self.target


def search_space(dataset: Dataset, rows: np.ndarray) -> SearchSpace:
    """Prepare `rows` of the dataset, or as many of them as can be searched."""
    findings: list[Finding] = []
    y, classes = _pooled_classes(dataset, rows, findings)
    rows = _affordable(dataset, y, rows, len(classes), findings)
    y = y[rows]
    groups = None if dataset.groups is None else dataset.groups[rows]
    family, measure = _family(dataset, y, len(classes), groups)
    ordering = dataset.ordering.take(rows) if dataset.ordering else None
    dependence = dependence_of(groups, y, whitened=family.whitened, ordering=ordering)

    widths = [encoder.width for encoder in dataset.schema.context_encoders]
    ends = np.cumsum(widths, dtype=int).tolist()
    blocks = tuple(tuple(range(end - width, end)) for end, width in zip(ends, widths, strict=True))
    context = Context(dataset.z[rows], blocks, dataset.contexts.z, dataset.contexts.assignment[rows])

    residuals = family.linearise(family.start()).residuals.astype(np.float32)
    columns = prepare(dataset.x[rows], dataset.feature_of, residuals)
    dictionary = Dictionary(columns, curves_of(columns), profiles_of(context), family.outputs)
    closest = np.argsort(-np.abs(columns.lines @ residuals[0]), kind="stable")[:_MOST_DRIVERS]
    drivers = np.vstack([columns.lines[closest], context.z.T, dataset.w[rows].T])
    baseline = baseline_of(context, dependence.informative_rows(len(y)))
    baseline = np.vstack([baseline, family.fixed_columns(len(y)), dataset.covariates[rows].T])
    if ordering:
        baseline = np.vstack([baseline, *ordering.trend()])
    target = Response(family, dependence, baseline, drivers)
    logged = _logged(target, y, findings) if dataset.task == "regression" else None
    return SearchSpace(dataset, dictionary, target, context, measure, classes, tuple(findings), rows, logged)


def _logged(target: Response, y: np.ndarray, findings: list[Finding]) -> Response | None:
    """The target's logarithm, if effects multiply. Otherwise correlated features would mend the sum's misfit."""
    if not multiplies(y, np.vstack([target.baseline, target.drivers[: len(y) // 5]])):
        return None
    message = (
        "The target is skewed, so features were selected, and contexts compared, on its logarithm. "
        "The effects are still average differences in its own units."
    )
    findings.append(Finding("discovery_on_logarithm", "info", message))
    return replace(target, family=Gaussian.of(np.log(y)))


def _family(
    dataset: Dataset, y: np.ndarray, classes: int, groups: np.ndarray | None
) -> tuple[Family, Measure]:
    """The model of the target, and the measure of its effects."""
    if dataset.task == "regression":
        return Gaussian.of(y), "difference"
    if dataset.task == "binary":
        return Logistic(y), "odds_ratio"
    if dataset.task == "count":
        return OverdispersedPoisson(y), "rate_ratio"
    if dataset.task == "survival":
        return Cox(y, groups), "hazard_ratio"
    return Multinomial(y, classes), "odds_ratio"


def _pooled_classes(
    dataset: Dataset, rows: np.ndarray, findings: list[Finding]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The target, and of several classes the names. The commonest comes first, and the rarest are pooled."""
    if dataset.task != "multiclass":
        return dataset.y, ()
    order = np.argsort(-np.bincount(dataset.y[rows], minlength=len(dataset.classes)), kind="stable")
    names = [dataset.classes[code] for code in order]
    if len(names) > _MOST_CLASSES:
        message = (
            f"For the discoveries, the {len(names) - _MOST_CLASSES + 1} rarest classes count as one. "
            "A feature that only tells those apart is not found."
        )
        findings.append(Finding("discovery_classes_pooled", "info", message))
        names[_MOST_CLASSES - 1 :] = [OTHER_CLASSES]
    return np.minimum(np.argsort(order), len(names) - 1)[dataset.y], tuple(names)


def _affordable(
    dataset: Dataset, y: np.ndarray, rows: np.ndarray, outputs: int, findings: list[Finding]
) -> np.ndarray:
    """`rows`, or a sample of them that is the same for every seed.

    It is of whole groups where those are many. Otherwise it spares the rare classes, which leaves odds ratios
    as they are (Prentice and Pyke 1979).
    """
    most = max(_FEWEST_ROWS, min(_MOST_ROWS // max(outputs // 2, 1), _MOST_CELLS // dataset.x.shape[1]))
    if len(rows) <= most:
        return rows
    rng = np.random.default_rng(0)
    turn = rng.random(len(rows))
    if dataset.groups is not None:
        groups = dataset.groups[rows]
        if np.bincount(groups).max() < most / 200:
            turn = rng.random(groups.max() + 1)[groups]
    elif dataset.classes:
        turn *= np.bincount(y[rows])[y[rows]]
    message = (
        f"The discoveries and their effects come from a sample of {most:,} of the {len(rows):,} rows. "
        "Their error rate holds, but all rows might show still smaller effects."
    )
    findings.append(Finding("discovery_rows_sampled", "info", message))
    return rows[np.sort(np.argsort(turn, kind="stable")[:most])]

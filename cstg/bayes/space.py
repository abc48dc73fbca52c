"""A dataset as the sampler takes it: the dictionary of terms, and the response that they are to explain."""

from dataclasses import dataclass, replace

import numpy as np

from cstg.arrays import alike, beside, fetched, namespace
from cstg.bayes.columns import prepare
from cstg.bayes.curves import curves_of
from cstg.bayes.profiles import Context, baseline_of, profiles_of
from cstg.bayes.terms import Dictionary
from cstg.data import Dataset
from cstg.data.caching import once_for_each
from cstg.glm.dependence import dependence_of
from cstg.glm.families import Family, Gaussian, Multinomial
from cstg.glm.noise import multiplies
from cstg.glm.rates import Cox
from cstg.glm.solver import Response
from cstg.messages.findings import Finding
from cstg.outcomes import Outcome, outcome_of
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

    def among(self, rows: np.ndarray) -> np.ndarray:
        """Those of the table's ascending `rows` that are used."""
        return (
            rows if self.rows == len(self.dataset.y) else np.intersect1d(rows, self.used, assume_unique=True)
        )

    def take(self, rows: np.ndarray, columns: np.ndarray, source: np.ndarray | None = None) -> "SearchSpace":
        """Narrow it to some of the used `rows` of the table, and to some ascending `columns`.

        With `source` (n,), each row has the target and the covariates of that other row, as in a shuffle.
        """
        places = np.searchsorted(self.used, rows)
        dictionary = self.dictionary.take(places, columns)
        context = replace(self.context, z=self.context.z[places], assignment=self.context.assignment[places])
        own = rows if source is None else source[rows]
        y = _codes(self.dataset, self.classes)[own]
        target = _response(self.dataset, rows, own, y, context, dictionary)
        logged = replace(target, family=Gaussian.of(np.log(y))) if self.logged and y.min() > 0 else None
        return replace(self, dictionary=dictionary, target=target, context=context, used=rows, logged=logged)


@once_for_each
def search_space(dataset: Dataset) -> SearchSpace:
    """Prepare all rows of the dataset, or as many of them as can be searched."""
    findings: list[Finding] = []
    classes = _classes(dataset, findings)
    y = _codes(dataset, classes)
    rows = _affordable(dataset, y, len(classes), findings)
    y = y[rows]

    widths = [encoder.width for encoder in dataset.schema.context_encoders]
    ends = np.cumsum(widths, dtype=int).tolist()
    blocks = tuple(tuple(range(end - width, end)) for end, width in zip(ends, widths, strict=True))
    context = Context(dataset.z[rows], blocks, dataset.contexts.z, dataset.contexts.assignment[rows])

    family = _family(dataset, y, None)
    columns = prepare(dataset.x[rows], dataset.feature_of, _first_residuals(family))
    candidates = len(np.unique(columns.feature_of[columns.usable]))
    dictionary = Dictionary(columns, curves_of(columns), profiles_of(context), family.outputs, candidates)
    target = _response(dataset, rows, rows, y, context, dictionary)
    logged = _logged(target, y, findings) if dataset.task == "regression" else None
    measure = _outcome(dataset).measure
    # A copy, since what is kept for a dataset must not keep it alive.
    return SearchSpace(
        replace(dataset), dictionary, target, context, measure, classes, tuple(findings), rows, logged
    )


def _response(
    dataset: Dataset,
    rows: np.ndarray,
    own: np.ndarray,
    y: np.ndarray,
    context: Context,
    dictionary: Dictionary,
) -> Response:
    """The target `y` of `rows`, beside the context's own effect and the covariates of the rows `own`."""
    groups = None if dataset.groups is None else dataset.groups[rows]
    family, lines = _family(dataset, y, groups), dictionary.columns.lines
    ordering = dataset.ordering.take(rows) if dataset.ordering else None
    dependence = dependence_of(groups, y, whitened=family.whitened, ordering=ordering)
    closeness = np.abs(fetched(lines @ beside(_first_residuals(family)[0], lines)))
    closest = np.argsort(-closeness, kind="stable")[:_MOST_DRIVERS]
    drivers = namespace(lines).concat(
        [lines[closest], alike(np.vstack([context.z.T, dataset.w[own].T]), lines)]
    )
    baseline = baseline_of(context, dependence.informative_rows(len(y)))
    trend = ordering.trend() if ordering else ()
    baseline = np.vstack([baseline, family.fixed_columns(len(y)), dataset.covariates[own].T, *trend])
    return Response(family, dependence, baseline, drivers)


def _first_residuals(family: Family) -> np.ndarray:
    return family.linearise(family.start()).residuals.astype(np.float32)


def _outcome(dataset: Dataset) -> Outcome:
    return outcome_of(dataset.task, dataset.schema.target, dataset.classes)


def _family(dataset: Dataset, y: np.ndarray, groups: np.ndarray | None) -> Family:
    if dataset.task == "survival":
        return Cox(y, groups)
    if dataset.task == "multiclass":
        return Multinomial(y, min(len(dataset.classes), _MOST_CLASSES))
    return _outcome(dataset).distribution(y)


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


def _classes(dataset: Dataset, findings: list[Finding]) -> tuple[str, ...]:
    """The names of several classes. The commonest comes first, and the rarest are pooled."""
    if dataset.task != "multiclass":
        return ()
    order = np.argsort(-np.bincount(dataset.y, minlength=len(dataset.classes)), kind="stable")
    names = [dataset.classes[code] for code in order]
    if len(names) > _MOST_CLASSES:
        message = (
            f"For the discoveries, the {len(names) - _MOST_CLASSES + 1} rarest classes count as one. "
            "A feature that only tells those apart is not found."
        )
        findings.append(Finding("discovery_classes_pooled", "info", message))
        names[_MOST_CLASSES - 1 :] = [OTHER_CLASSES]
    return tuple(names)


def _codes(dataset: Dataset, classes: tuple[str, ...]) -> np.ndarray:
    """The target, with several classes coded in the order of `classes`."""
    if not classes:
        return dataset.y
    codes = [classes.index(name) if name in classes else len(classes) - 1 for name in dataset.classes]
    return np.array(codes)[dataset.y]


def _affordable(dataset: Dataset, y: np.ndarray, outputs: int, findings: list[Finding]) -> np.ndarray:
    """All rows, or a sample of them that is the same for every seed.

    It is of whole groups where those are many. Otherwise it spares the rare classes, which leaves odds ratios
    as they are (Prentice and Pyke 1979).
    """
    rows = np.arange(len(y))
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

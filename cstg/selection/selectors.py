"""The selectors without gates as learners. All but the shortlist are fitted within each context's rows."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from cstg.config import AuditConfig
from cstg.config.selector import PENALISED, build
from cstg.errors import InputError
from cstg.glm.linear import regress
from cstg.selection.learner import Candidate, FitEffects, Learned, T, effect_sizes
from cstg.selection.offset_lasso import OffsetLasso
from cstg.selection.problem import Problem, Resample
from cstg.selection.scaling import learn_scaling, standardised, thinned
from cstg.selection.screening import columns_worth_reading
from cstg.selection.shortlist import shortlist
from cstg.workers.threads import serial_libraries

_LASSO_PATH = 0.01 * 1.5 ** np.arange(12)
_MIXING = 0.5  # of the elastic net, as in scikit-learn
_FEWEST_ROWS = 5


class SelectorLearner:
    def __init__(self, config: AuditConfig) -> None:
        self.selector, self.penalty = build(config.selector), config.model.penalty
        self.is_penalised = self.selector in PENALISED

    def simplest(self, problem: Problem, unexplained: float) -> Candidate:
        return self._path(problem, unexplained)[0]

    def challengers(self, problem: Problem, unexplained: float, choice: Candidate) -> list[Candidate]:
        return self._path(problem, unexplained)[1:]

    def _path(self, problem: Problem, unexplained: float) -> list[Candidate]:
        """The lasso's penalties, from the largest down. Any other selector has nothing to tune."""
        if not self.is_penalised:
            return [Candidate()]
        if self.penalty != "auto":
            return [Candidate(self.penalty)]
        penalties = _LASSO_PATH[::-1] * unexplained**0.5 * problem.outcome.lasso_scale
        return [Candidate(float(f"{penalty:.3g}")) for penalty in penalties]

    def fit(
        self,
        problem: Problem,
        trials: Sequence[tuple[Candidate, Resample]],
        read: Callable[[Learned, Resample], T],
    ) -> list[T]:
        # One at a time: liblinear and many selectors draw from a global generator.
        with serial_libraries(), warnings.catch_warnings(action="ignore"):
            kind = LearnedSelector if problem.is_plain and self.selector != "elastic-net" else OffsetSelector
            kind = ShortlistSelector if self.selector == "shortlist" else kind
            return [
                read(kind(resample.shuffled or problem, resample, self, candidate), resample)
                for candidate, resample in trials
            ]

    def check(self, problem: Problem) -> None:
        """Raise InputError for a selector that cannot work on this table, before anything is trained."""
        if isinstance(self.selector, str):
            return
        name, rows = type(self.selector).__name__, thinned(problem.scored, 200)
        problem.outcome.check_selector(self.selector)
        x = problem.table.x[rows]
        try:
            with warnings.catch_warnings(action="ignore"):
                x = standardised(x, *learn_scaling(x, problem.feature_of))
                fitted = self.estimator(problem, Candidate(), rows, np.random.default_rng(0)).fit(
                    x, _target(problem, rows)
                )
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"{name} cannot be fitted: {error}. Correct the selector's parameters."
            ) from None
        except ValueError:
            return  # may be down to these few rows; if not, every fit fails and says why
        _support(fitted, x.shape[1])

    def estimator(
        self, problem: Problem, candidate: Candidate, rows: np.ndarray, rng: np.random.Generator
    ) -> Any:
        """A fresh, seeded copy of the selector, to be fitted on `rows`."""
        seed = int(rng.integers(2**31))
        if self.selector == "elastic-net":
            return OffsetLasso(problem, candidate.penalty or 0.0, _MIXING)
        if self.is_penalised and not problem.is_plain:
            return OffsetLasso(problem, candidate.penalty or 0.0)
        if self.is_penalised:
            spread = problem.table.y[problem.scored].std()
            return problem.outcome.lasso(max(candidate.penalty or 0.0, 1e-6), len(rows), spread, seed)
        selector = clone(self.selector)
        for name, value in selector.get_params().items():
            short = name.rpartition("__")[2]
            if short == "random_state" and value is None:
                selector.set_params(**{name: seed})
            elif short == "cv" and (
                isinstance(value, int) or value is None and _has_default_folds(selector, name)
            ):
                # Plain folds would put copies of a row on both sides, and reward overfitting.
                among = np.bincount(problem.units.of_row[rows], minlength=len(problem.units)) > 0
                fold = problem.units.folds(rng, value or 5, among)[problem.units.of_row[rows]]
                selector.set_params(
                    **{name: [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in set(fold)]}
                )
        return selector


def _has_default_folds(selector: Any, name: str) -> bool:
    """For scikit-learn's ridge models, cv=None means leave-one-out in closed form, not five folds."""
    owner = selector.get_params().get(name.rpartition("__")[0], selector)
    return not type(owner).__name__.startswith("Ridge")


def _target(problem: Problem, rows: np.ndarray) -> np.ndarray:
    y = problem.table.y[rows]
    return problem.outcome.fit_target(y if y.ndim == 1 else problem.targets(rows)[:, 0])


def _support(fitted: Any, columns: int) -> np.ndarray:
    """(p,) which columns a fitted selector, sparse model or pipeline of them uses."""
    if hasattr(fitted, "get_support"):
        return np.asarray(fitted.get_support(), bool)
    if hasattr(fitted, "best_estimator_"):
        return _support(fitted.best_estimator_, columns)
    if isinstance(fitted, OneVsRestClassifier):
        return np.any([_support(one, columns) for one in fitted.estimators_], axis=0)
    if isinstance(fitted, Pipeline):
        kept = np.arange(columns)
        for _, step in fitted.steps:
            if getattr(step, "n_features_in_", len(kept)) != len(kept) or hasattr(step, "components_"):
                raise InputError(
                    "A step of the selector makes new columns, so its choice names no feature. Remove it."
                )
            if any(hasattr(step, name) for name in ("get_support", "coef_", "feature_importances_")):
                kept = kept[_support(step, len(kept))]
        return np.isin(np.arange(columns), kept)
    if hasattr(fitted, "coef_"):
        return np.abs(np.reshape(fitted.coef_, (-1, columns))).max(0) > 1e-10
    if hasattr(fitted, "feature_importances_"):
        return fitted.feature_importances_ > 0
    raise InputError(
        f"{type(fitted).__name__} has no get_support(), coef_ or feature_importances_, so its selection "
        "cannot be read. Use a selector or a sparse model."
    )


class LearnedSelector:
    """A context with too few rows, or with one value of the target, selects nothing."""

    def __init__(
        self, problem: Problem, resample: Resample, learner: SelectorLearner, candidate: Candidate
    ) -> None:
        self.problem = problem
        self.failure: str | None = None
        self.features, self.columns = np.arange(problem.features), np.arange(len(problem.feature_of))
        self.gates = np.zeros((len(problem.reference), problem.features), np.float32)
        self.weights = np.ones_like(self.gates)
        self._distinct = problem.distinct_rows(resample)
        self._scaling = learn_scaling(problem.table.x[thinned(self._distinct)], problem.feature_of)
        self._predictors: dict[int, tuple[Any, np.ndarray, np.ndarray]] = {}
        self._fit(resample, learner, candidate)

    def _fit(self, resample: Resample, learner: SelectorLearner, candidate: Candidate) -> None:
        problem = self.problem
        rows, rng = problem.units.rows(resample.counts), np.random.default_rng(resample.seed)
        for k in range(len(problem.reference)):
            own = rows[problem.assignment[rows] == k]
            y = _target(problem, own)
            if len(np.unique(own)) < _FEWEST_ROWS or len(np.unique(y)) < 2:
                continue
            try:
                self._fit_context(k, own, learner.estimator(problem, candidate, own, rng))
            except InputError:
                raise
            except (ValueError, ArithmeticError, RuntimeError) as error:
                self.failure = f"The selector failed: {str(error).strip().rstrip('.')}."
                return

    def _x(self, rows: np.ndarray) -> np.ndarray:
        return standardised(self.problem.table.x[rows], *self._scaling)

    def _fit_context(self, k: int, rows: np.ndarray, selector: Any) -> None:
        x, y = self._x(rows), _target(self.problem, rows)
        used = _support(selector.fit(x, y), x.shape[1])
        self.gates[k, self.problem.feature_of[used]] = 1
        if not used.any():
            return
        # The score should be the selector's own where it can predict, and a plain linear one otherwise.
        method = self.problem.outcome.predict_method
        if hasattr(selector, method):
            self._predictors[k] = selector, self.columns, used
            return
        inner = selector.estimator_ if isinstance(selector, SelectFromModel) else None
        predictor = clone(inner) if hasattr(inner, method) else self.problem.outcome.linear_model()
        self._predictors[k] = predictor.fit(x[:, used], y), np.flatnonzero(used), used

    def _predict(self, k: int, x: np.ndarray) -> np.ndarray:
        predictor, columns, _ = self._predictors[k]
        return self.problem.outcome.predict_with(predictor, x[:, columns])

    def predict(self, rows: np.ndarray) -> np.ndarray:
        prediction = self.problem.baseline(self._distinct, rows)
        for k in self._predictors:
            if (own := self.problem.assignment[rows] == k).any():
                prediction[own] = self._predict(k, self._x(rows[own]))
        return prediction

    def effects(self) -> FitEffects:
        """Slopes from a line through the predictor's answers to small random nudges."""
        problem = self.problem
        outputs = problem.outcome.outputs
        slopes = np.zeros((len(self.gates), outputs, len(self.columns)), np.float32)
        sizes, rng = np.zeros_like(self.gates), np.random.default_rng(0)
        for k, (_, _, used) in self._predictors.items():
            x, chosen = self._x(problem.context_samples[k]), np.flatnonzero(used)[:300]
            around = x[np.arange(max(len(x), 3 * len(chosen))) % len(x)]
            nudge = np.zeros_like(around)
            nudge[:, chosen] = rng.normal(0, 0.2, (len(around), len(chosen)))
            change = (self._predict(k, around + nudge) - self._predict(k, around - nudge))[:, -outputs:] / 2
            slopes[k][:, chosen] = np.linalg.lstsq(nudge[:, chosen], change)[0].T
            sizes[k] = effect_sizes(slopes[k], x, problem.feature_of, problem.features)
        return FitEffects(slopes, sizes)

    def checks(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {}


class OffsetSelector(LearnedSelector):
    """A selector beyond the null model, for covariates and for targets that scikit-learn does not know.

    A selector other than the lasso sees the null model's residuals, or else the classes, and is scored by a ridge
    fit of the columns that it chose.
    """

    def _offset(self, rows: np.ndarray) -> np.ndarray:
        return self.problem.null_model.predictor(self._distinct, rows)

    def _fit_context(self, k: int, rows: np.ndarray, selector: Any) -> None:
        outcome, y = self.problem.outcome, self.problem.table.y[rows]
        x, offset = self._x(rows), self._offset(rows)
        if isinstance(selector, OffsetLasso):
            model = selector.fit(x, y, offset)
            used, columns = np.count_nonzero(model.coefficients, axis=1) > 0, self.columns
        else:
            residuals = outcome.residuals(y, outcome.inverse_link(offset))[:, 0]
            target = outcome.fit_target(y) if outcome.classes else residuals
            used = _support(selector.fit(x, target), x.shape[1])
            model, columns = regress(outcome.distribution(y), x[:, used], offset=offset), np.flatnonzero(used)
        self.gates[k, self.problem.feature_of[used]] = 1
        if used.any():
            self._predictors[k] = (model, offset.mean(0)), columns, used

    def _predict(self, k: int, x: np.ndarray, offset: np.ndarray | None = None) -> np.ndarray:
        (model, usual), columns, _ = self._predictors[k]
        predictor = model.predictor(x[:, columns]) + (usual if offset is None else offset)
        return self.problem.outcome.inverse_link(predictor)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        offset = self._offset(rows)
        prediction = self.problem.outcome.inverse_link(offset.copy())
        for k in self._predictors:
            if (own := self.problem.assignment[rows] == k).any():
                prediction[own] = self._predict(k, self._x(rows[own]), offset[own])
        return prediction


class ShortlistSelector(OffsetSelector):
    """The default selector without its network: the same shortlist, in one ridge regression for all contexts."""

    def __init__(
        self, problem: Problem, resample: Resample, learner: SelectorLearner, candidate: Candidate
    ) -> None:
        readable = columns_worth_reading(problem, problem.distinct_rows(resample))
        self._listed = shortlist(problem, resample, readable).listed
        self._used = self._listed[problem.feature_of] & readable
        super().__init__(problem.without_context(), resample, learner, candidate)

    def _fit(self, resample: Resample, learner: SelectorLearner, candidate: Candidate) -> None:
        self.gates[:, self._listed] = 1
        if self._used.any():
            rows, columns = self._distinct, np.flatnonzero(self._used)
            family, offset = self.problem.outcome.distribution(self.problem.table.y[rows]), self._offset(rows)
            model = regress(family, self._x(rows)[:, columns], offset=offset), offset.mean(0)
            self._predictors = dict.fromkeys(range(len(self.gates)), (model, columns, self._used))

"""The whole selection repeated in folds, to see how well signatures of each size predict new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.points import sample_rows
from cstg.discovery.records import Discovery
from cstg.discovery.steps import select
from cstg.selection.fitting import fold_units
from cstg.selection.jobs import Fit, fold_shares, folds_scored
from cstg.selection.problem import problem_of
from cstg.selection.records import Score
from cstg.signature.fitting import LabelledRows, score_of
from cstg.signature.panel import Rows
from cstg.signature.ranking import Votes, rank
from cstg.signature.regression import PanelFitter

_MOST_ROWS = 20_000  # that a fold's models are fitted to, and as many that they are scored on


@dataclass(frozen=True)
class Plan:
    """A signature of the `size` best features, and with `discoveries` of their representatives too."""

    size: int
    discoveries: bool = False
    nonlinear: bool = False


@dataclass(frozen=True, eq=False)
class Ranking:
    """The features as some rows and their fits rank them, and those that are `named` by their discoveries."""

    fitter: PanelFitter
    named: list[int]

    @classmethod
    def of(
        cls, dataset: Dataset, rows: np.ndarray, votes: Votes, found: Sequence[Discovery], count: int
    ) -> "Ranking":
        """Rank `count` features from the ascending `rows`."""
        problem = problem_of(dataset)
        space, named = problem.space(), [dataset.features.index(one.features[0]) for one in found]
        searched = space.among(rows)
        residuals = problem.residuals(searched, searched)
        ranked = rank(
            votes, space.dictionary.columns, np.searchsorted(space.used, searched), residuals, named, count
        )
        table = LabelledRows.of(dataset).narrowed([dataset.features[feature] for feature in ranked])
        return cls(PanelFitter(space, table.take(rows), ranked, votes, found), named)

    def features(self, plan: Plan) -> tuple[int, ...]:
        """The signature, best first."""
        named = self.named if plan.discoveries else []
        return tuple(
            one for place, one in enumerate(self.fitter.features) if place < plan.size or one in named
        )


@dataclass(frozen=True, eq=False)
class _Fold:
    ranking: Ranking
    held_out: Rows
    made: dict[object, np.ndarray] = field(default_factory=dict)

    def predictor(self, plan: Plan) -> np.ndarray:
        key = features, nonlinear = self.ranking.features(plan), plan.nonlinear
        if key not in self.made:
            self.made[key] = self.ranking.fitter.fit(features, nonlinear=nonlinear).predictor(self.held_out)
        return self.made[key]


class Folds:
    """In each fold, its own `fits` rank up to `count` features. With `discover`, its own rows give discoveries.

    A fold trains on this `share` of its rows. `sample` has all held-out rows, and `fold` (n,) the fold of each.
    `found` has each fold's discoveries. They hardly depend on the selector, so those of folds `like` these serve.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: AuditConfig,
        fits: Sequence[Fit],
        count: int,
        *,
        discover: bool = False,
        share: float = 1.0,
        like: "Folds | None" = None,
    ) -> None:
        self.found: dict[int, tuple[Discovery, ...]] = dict(like.found) if like else {}
        problem, table = problem_of(dataset), LabelledRows.of(dataset)
        shares = fold_shares(config, len(problem.units))
        self._alpha, self._folds, self.splits = config.alpha, [], []
        self._losses: dict[Plan, np.ndarray] = {}
        own = [fit for fit in fits if fit.job.kind == "fold" and shares[fit.job.index % len(shares)] == share]
        for fold in range(folds_scored(len(dataset.y))):
            masks = fold_units(problem, fold, share), ~fold_units(problem, fold)
            train, test = (np.flatnonzero(mask[problem.units.of_row]) for mask in masks)
            train, test = (rows[sample_rows(len(rows), _MOST_ROWS)] for rows in (train, test))
            if not len(test):
                continue
            votes = Votes.of(
                problem, [fit for fit in own if fit.job.index // len(shares) == fold], config.threshold
            )
            if discover and fold not in self.found:
                hints = np.bincount(votes.features, votes.peak, problem.features)
                self.found[fold] = select(dataset, config, train, hints)
            ranking = Ranking.of(dataset, train, votes, self.found.get(fold, ()), count)
            rows = table.rows.narrowed(ranking.fitter.sample.rows.schema.features).take(test)
            self._folds.append(_Fold(ranking, rows))
            self.splits.append((train, test))
        self.sample = table.narrowed([]).take(np.concatenate([test for _, test in self.splits]))
        self.fold = np.repeat(np.arange(len(self.splits)), [len(test) for _, test in self.splits])

    def predictor(self, plans: Plan | Sequence[Plan]) -> np.ndarray:
        """(n, outputs) of the held-out rows, by one plan or by one for each fold."""
        each = [plans] * len(self._folds) if isinstance(plans, Plan) else plans
        return np.concatenate([fold.predictor(plan) for fold, plan in zip(self._folds, each, strict=True)])

    def prediction(self, plans: Plan | Sequence[Plan]) -> np.ndarray:
        return self.sample.outcome.inverse_link(self.predictor(plans))

    def losses(self, plan: Plan) -> np.ndarray:
        """(n,)."""
        if plan not in self._losses:
            self._losses[plan] = self.sample.outcome.losses(self.sample.y, self.prediction(plan))
        return self._losses[plan]

    def metric(self, plan: Plan) -> float:
        """NaN where the rows do not define it."""
        return self.sample.outcome.score(self.sample.y, self.prediction(plan))

    def score(self, prediction: np.ndarray) -> Score:
        """Of a `prediction` of the held-out rows, against that without features."""
        sample = self.sample
        return score_of(
            sample.outcome, sample.y, sample.units, [prediction, self.prediction(Plan(0))], self._alpha
        )

"""From a resample to a member of a batch: which features its network sees, how scaled, and at what cost."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cstg.arrays import Put
from cstg.model.layout import padded
from cstg.model.records import InputColumns, Member
from cstg.selection.learner import Candidate
from cstg.selection.marginal import marginal_evidence
from cstg.selection.problem import Problem, Resample
from cstg.selection.scaling import learn_scaling, thinned
from cstg.selection.screening import columns_worth_reading, features_kept, most_correlated
from cstg.selection.shortlist import columns_searched, shortlist

_VALIDATION_FOLDS = 7  # one of them stops the training
_HEAD_START = 2.0  # log odds: a gate that the search vouches for starts at 0.88
_LEAST_PRICE = 0.15  # over the rows: too little to undo the search's choice, enough to shut an idle gate
_MOST_ROWS = (
    8000  # past this, the noise of the minibatches and not that of the rows limits what a gate can tell
)


class Screened(NamedTuple):
    """The features that have a gate in one resample's network."""

    features: np.ndarray  # (gates,) ascending
    kept: int  # how many of them it sees. The others fill the network up to a common size, and are always 0
    inputs: InputColumns
    uneven: np.ndarray | None = None  # (gates,) as in Shortlist, if there is one


def least_penalty(problem: Problem) -> float:
    """The penalty of a gate that the search vouches for."""
    return _LEAST_PRICE / min(len(problem.z), _MOST_ROWS)


class Screen:
    """One resample's features under this `setting` of model.screen. Nothing is worked out twice."""

    def __init__(
        self, problem: Problem, resample: Resample, setting: int | str, put: Put = np.asarray
    ) -> None:
        self._problem, self._resample, self._setting, self._put = problem, resample, setting, put
        self._rows = problem.distinct_rows(resample)
        self._results: dict[bool, Screened] = {}
        self._evidence: np.ndarray | None = None

    @staticmethod
    def weigh_together(screens: Sequence["Screen"], threads: int) -> None:
        """Give some screens of one table their marginal evidence, from products that they share."""
        if screens := [one for one in screens if one._evidence is None]:
            samples = [(one._problem, one._rows) for one in screens]
            evidence = marginal_evidence(samples, put=screens[0]._put, threads=threads)
            for one, own in zip(screens, evidence, strict=True):
                one._evidence = own

    def narrows(self, candidate: Candidate) -> bool:
        """Whether the table has too many columns for this candidate, so that their marginal evidence is needed."""
        problem = self._problem
        if candidate.shortlist:
            return len(problem.feature_of) > columns_searched(max(len(self._rows), 1))
        return features_kept(problem, self._setting) < problem.features

    def result(self, candidate: Candidate) -> Screened:
        """The shortlist if the candidate has one, or else as many features as the setting asks for."""
        if candidate.shortlist not in self._results:
            if self.narrows(candidate):
                self.weigh_together([self], 1)
            self._results[candidate.shortlist] = (
                self._shortlisted() if candidate.shortlist else self._counted()
            )
        return self._results[candidate.shortlist]

    @cached_property
    def _readable(self) -> np.ndarray:
        return columns_worth_reading(self._problem, self._rows)

    def _counted(self) -> Screened:
        problem, evidence = self._problem, self._evidence
        count = features_kept(problem, self._setting)
        features = np.arange(count) if evidence is None else most_correlated(problem, evidence, count)
        return Screened(features, count, self._inputs(features, np.ones(count, bool)))

    def _shortlisted(self) -> Screened:
        """The number of gates is rounded up, so that most resamples share one and train together."""
        problem = self._problem
        is_listed, uneven = shortlist(problem, self._resample, self._readable, self._evidence, self._put)
        count = int(is_listed.sum())
        gates = min(padded(max(count, 1)), problem.features)
        features = np.sort(np.argsort(~is_listed, kind="stable")[:gates])
        inputs = self._inputs(features, is_listed[features])
        return Screened(features, count, inputs, uneven[features])

    def _inputs(self, features: np.ndarray, seen: np.ndarray) -> InputColumns:
        """The readable columns of the `seen` features, scaled, and one of each other feature, multiplied by 0."""
        problem = self._problem
        is_seen = np.bincount(features, seen, problem.features) > 0
        is_used = is_seen[problem.feature_of] & self._readable
        is_used[np.searchsorted(problem.feature_of, features)] = True
        columns = np.flatnonzero(is_used).astype(np.int32)
        gate_of = np.searchsorted(features, problem.feature_of[columns]).astype(np.int32)
        values = problem.cells(thinned(self._rows), columns)
        centre, scale = learn_scaling(values, gate_of)
        parts = columns, gate_of, centre, scale * seen[gate_of]
        # Resamples keep other categorical features and levels, and filler columns let them share a size all the same.
        is_ragged = len(features) < len(columns) < len(problem.feature_of)
        if not is_ragged:
            return InputColumns(*parts)
        return InputColumns(*(np.pad(part, (0, padded(len(columns)) - len(columns))) for part in parts))


def make_member(
    problem: Problem, candidate: Candidate, resample: Resample, screened: Screened, early_stopping: bool
) -> Member:
    """What the trainer needs to fit one resample.

    On a shortlist, a feature with one slope for all contexts starts open and pays the least cost. The others pay
    the penalty, so that the network shuts them in the contexts where they do nothing.

    Parameters
    ----------
    problem : Problem
    candidate : Candidate
    resample : Resample
    screened : Screened
        The resample's features under that candidate.
    early_stopping : bool
        Whether to set some of its units aside, to stop the training on.

    Returns
    -------
    Member
    """
    counts, validation = resample.counts, np.zeros(0, np.int32)
    if early_stopping and np.count_nonzero(counts) >= 2 * _VALIDATION_FOLDS:
        # Whole units go aside, so that no copy of a validation row is trained on.
        rng = np.random.default_rng((*resample.seed, 1))
        aside = problem.units.folds(rng, _VALIDATION_FOLDS, counts > 0) == 0
        validation = thinned(problem.units.rows(counts * aside), 2048)
        counts = counts * ~aside
        if problem.outcome.network_loss == "cox":  # Neighbours make the risk sets, and a table may be sorted.
            validation = rng.permutation(validation)
    rows = problem.units.rows(counts)
    y = problem.table.y[thinned(rows)].astype(float)
    centre, scale = problem.outcome.standardisation(y)
    penalty = candidate.penalty or 0.0
    member = Member(resample.seed, penalty, rows, validation, screened.inputs, centre, scale)
    offset = problem.null_model.offset(problem.distinct_rows(resample))
    member = replace(member, dispersion=problem.outcome.dispersion(y), offset=offset)
    if screened.uneven is None:
        return member
    doubt = screened.uneven**2 * (problem.z.shape[1] > 0)
    costs = np.maximum(doubt, min(least_penalty(problem) / penalty, 1))
    return replace(member, costs=costs, head_start=_HEAD_START * (1 - doubt))

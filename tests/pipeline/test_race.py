"""Tuning gives up on candidates that have lost, and on no others."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cstg.config import AuditConfig
from cstg.pipeline.loading import load_inputs
from cstg.selection.learner import Candidate
from cstg.selection.problem import problem_of
from cstg.selection.race import Race


class Slopes:
    """A learner whose candidate's penalty is the slope that it predicts with. The true slope is 1."""

    def __init__(self):
        self.fits = Counter()

    def fit(self, problem, trials, read):
        self.fits.update(candidate.penalty for candidate, _ in trials)
        return [read(self.fitted(problem, candidate.penalty), split) for candidate, split in trials]

    @staticmethod
    def fitted(problem, slope):
        def predict(rows):
            return slope * problem.table.x[rows, :1] + problem.table.y.mean()

        return SimpleNamespace(failure=slope < 0, features=[0], gates=np.ones((1, 1)), predict=predict)


def race_of(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    table["y"] = table.a + rng.normal(size=rows)
    problem, learner = problem_of(load_inputs(AuditConfig(target="y"), table).dataset), Slopes()
    folds = [np.arange(rows) % 5 == k for k in range(5)]
    return Race(problem, learner, [problem.resample((~fold).astype(int), (0,)) for fold in folds], 5), learner


def slopes(trials):
    return [trial.candidate.penalty for trial in trials]


def test_a_recipe_far_behind_is_dropped_and_can_be_finished_later_without_a_fit_made_twice():
    race, learner = race_of(1000)
    assert slopes(race.for_lowest([Candidate(slope) for slope in (0.0, 0.97, 1.0, -1.0)], 0.005)) == [
        0.97,
        1.0,
    ]
    assert learner.fits == {0.0: 1, 0.97: 5, 1.0: 5, -1.0: 1}
    (late,) = race.run([Candidate(0.0), Candidate(-1.0)])
    assert learner.fits[0.0] == 5
    np.testing.assert_array_equal(late.losses, race_of(1000)[0].run([Candidate(0.0)])[0].losses)


def test_too_few_rows_drop_nothing():
    assert slopes(race_of(60)[0].for_lowest([Candidate(1.0), Candidate(9.0)], 0.005)) == [1.0, 9.0]


@pytest.mark.parametrize(("challenger", "least", "most"), [(1.0, 38, 40), (0.5, 0, 0)])
def test_a_challenger_goes_on_if_it_is_truly_better(challenger, least, most):
    """The holder's slope of 0.75 is about four standard errors of loss from the true one."""
    finished = 0
    for seed in range(40):
        race, _ = race_of(1000, seed)
        finished += len(race.against(race.run([Candidate(0.75)])[0], [Candidate(challenger)], 2.0))
    assert least <= finished <= most

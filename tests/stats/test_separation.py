"""Contrasts of an ordinary regression, also where a column separates the outcomes."""

import numpy as np
import pytest
from scipy import optimize, special

from cstg.glm.contrasts import OrdinaryFit
from cstg.glm.families import Logistic, Multinomial
from cstg.glm.rates import Cox, OverdispersedPoisson
from cstg.glm.solver import Response

ROWS = 200
CARRIER = 1.0 * (np.arange(ROWS) % 7 == 0)


def first_contrast(family, *columns):
    outputs = np.arange(family.outputs > 1, family.outputs)
    values = np.tile(columns, (len(outputs), 1))
    fit = OrdinaryFit(Response.of(family).start(), values, np.repeat(outputs, len(columns)))
    return fit.contrasts(np.ones((1, 1)))[0]


@pytest.mark.parametrize("all_are", [0, 1])
def test_a_separated_odds_ratio_is_firths_with_its_profile_interval(all_are):
    rng = np.random.default_rng(all_are)
    other = rng.normal(size=ROWS) + CARRIER
    y = np.where(CARRIER, all_are, rng.logistic(size=ROWS) < other - 1)
    design = np.column_stack([CARRIER, other, np.ones(ROWS)])

    def loss(coefficients):
        odds = design @ coefficients
        information = (design.T * special.expit(odds) * special.expit(-odds)) @ design
        return np.logaddexp(0, odds).sum() - y @ odds - np.linalg.slogdet(information)[1] / 2

    best = optimize.minimize(loss, np.zeros(3))

    def deviate(value):
        return np.sqrt(2 * (optimize.minimize(lambda rest: loss([value, *rest]), best.x[1:]).fun - best.fun))

    found = first_contrast(Logistic(y), CARRIER, other)
    assert found.estimate == pytest.approx(best.x[0], abs=0.2)
    assert [deviate(end) for end in found.interval(0.05)] == pytest.approx([1.96, 1.96], abs=0.15)
    assert abs(found.deviate) == pytest.approx(deviate(0), rel=0.06)


@pytest.mark.parametrize("kind", ["no event", "first to die", "no count", "one class"])
def test_every_outcome_keeps_its_evidence_and_a_finite_interval(kind):
    rng = np.random.default_rng(0)
    time, ones = rng.exponential(size=ROWS), np.ones(ROWS)
    family, sign = {
        "no event": (Cox(np.column_stack([time, 1 - CARRIER, 0 * ones])), -1),
        "first to die": (Cox(np.column_stack([time * 1e-6**CARRIER, ones, 0 * ones])), 1),
        "no count": (OverdispersedPoisson(np.column_stack([rng.poisson(1 - CARRIER), ones])), -1),
        "one class": (Multinomial(np.where(CARRIER, 1, rng.integers(3, size=ROWS)), 3), 1),
    }[kind]
    found = first_contrast(family, CARRIER, rng.normal(size=ROWS))
    near, far = sorted(sign * np.array(found.interval(0.05)))
    assert 1 < near < sign * found.estimate < far < 20
    assert found.p < 1e-4


def test_an_ordinary_odds_ratio_is_woolfs():
    y = np.r_[np.ones(30), np.zeros(70), np.ones(15), np.zeros(85)]
    found = first_contrast(Logistic(y), 1.0 * (np.arange(ROWS) < 100))
    assert found.estimate == pytest.approx(np.log(30 / 70 * 85 / 15), rel=0.01)
    assert found.error == pytest.approx(np.sqrt(1 / 30 + 1 / 70 + 1 / 15 + 1 / 85), rel=0.02)

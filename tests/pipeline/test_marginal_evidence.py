"""The screen of a wide table's columns, against plain correlations."""

import numpy as np
import pandas as pd
import pytest

from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.selection.problem import problem_of
from cstg.selection.screening import marginal_evidence


def evidence_of(table, rows, **settings):
    problem = problem_of(build_dataset(table, AuditConfig(target="y", **settings)))
    return marginal_evidence(problem, rows)


def test_it_is_the_chi_square_of_a_correlation_whatever_the_units_and_gaps():
    rng, rows = np.random.default_rng(0), np.arange(0, 400, 2)
    table = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    y = table.a + 0.5 * table.b + 0.3 * table.c + rng.normal(size=400)
    table = table.assign(b=5000 + table.b, c=table.c.where(rng.random(400) < 0.7))
    seen = table.iloc[rows]
    expected = len(rows) * seen.fillna(seen.mean()).corrwith(y.iloc[rows]) ** 2
    assert evidence_of(table.assign(y=y), rows) == pytest.approx(expected.to_numpy(), rel=0.01, abs=0.01)


def test_opposite_effects_count_and_a_column_that_is_constant_in_a_context_does_not():
    rng, site = np.random.default_rng(0), np.arange(400) % 2
    a, noise = rng.normal(size=(2, 400))
    table = pd.DataFrame({"a": a, "local": 700.1 + noise * site, "site": np.where(site, "north", "south")})
    table["y"] = (2 * site - 1) * a + rng.normal(size=400)
    opposite, local = evidence_of(table, np.arange(400), context=["site"])
    assert opposite > 70 and local < 15

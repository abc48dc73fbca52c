"""The screen of a wide table's columns, against plain correlations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.selection.marginal import marginal_evidence
from cstg.selection.problem import problem_of


def evidence_of(table, rows, **settings):
    problem = problem_of(build_dataset(table, AuditConfig(target="y", **settings)))
    return marginal_evidence([(problem, rows)])[0]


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


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), classes=st.sampled_from([0, 2, 4]), blank=st.sampled_from([0, 0.2]))
def test_a_resample_has_the_same_evidence_alone_and_among_others(seed, classes, blank):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(100 + rng.normal(size=(90, 700))).add_prefix("x").mask(rng.random((90, 700)) < blank)
    y = rng.choice(list("abcd")[:classes], 90) if classes else rng.normal(size=90)
    table = table.assign(y=y, site=rng.choice(["north", "south", "isle"], 90, p=[0.47, 0.46, 0.07]))
    problem = problem_of(build_dataset(table, AuditConfig(target="y", context=["site"])))
    problems = [problem] * 20 + [problem.shuffled(rng)]
    samples = [(one, np.unique(rng.integers(90, size=90))) for one in problems]
    alone = np.vstack([marginal_evidence([sample]) for sample in samples])
    assert np.array_equal(marginal_evidence(samples, threads=2), alone)
    assert 1 < alone.mean() < 4


def test_the_rows_that_a_resample_lacks_have_no_say():
    rng, rows = np.random.default_rng(0), np.arange(0, 300, 2)
    table = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcy"))
    other = table.copy()
    other.iloc[1::2] = np.outer(rng.normal(size=150), [50, 1, 2, 1])
    assert evidence_of(other, rows) == pytest.approx(evidence_of(table, rows), rel=1e-4)

"""reference.json holds outputs of R stabm 1.2.2 (Bommert and Lang) and of the Python package by Nogueira,
Sechidis and Brown. Its similarity is 0.92 ** |i - j|; its tests are against 0.5 and the matrix "other"."""

import json
from pathlib import Path

import numpy as np
import pytest

import cstg

CASES = json.loads(Path(__file__).with_name("reference.json").read_text())


def matrix(rows):
    return [[int(bit) for bit in row] for row in rows]


@pytest.mark.parametrize("case", CASES)
def test_nogueira_matches_the_authors_package(case):
    result, expected = cstg.stability(matrix(case["Z"])), dict(case["nogueira"])
    assert result.asymptotic == pytest.approx(expected.pop("interval_95"), abs=1e-9)
    assert {
        "estimate": result.estimate,
        "variance": result.variance,
        "p_greater_than_half": result.test_above(0.5).p_value,
        "p_equal_to_other": result.test_equal(cstg.stability(matrix(case["other"]))).p_value,
    } == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_measures_match_stabm(case):
    Z = matrix(case["Z"])
    positions = np.arange(len(Z[0]))
    similarity = 0.92 ** abs(positions[:, None] - positions)
    assert len(case["stabm"]) == 15
    values = {name: cstg.measure(Z, name, similarity) for name in case["stabm"]}
    assert values == pytest.approx(case["stabm"], abs=1e-9)


@pytest.mark.parametrize("case", json.loads(Path(__file__).with_name("reference_adjusted.json").read_text()))
def test_the_measures_for_similar_features_match_stabm(case):
    """stabm lists every pair of selections for the "exact" cases, and draws 1,000 for the other."""
    values = {name: cstg.measure(matrix(case["Z"]), name, case["similarity"]) for name in case["stabm"]}
    assert len(values) == 5
    assert values == pytest.approx(case["stabm"], abs=1e-9 if case["correction"] == "exact" else 0.04)

import json

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import cstg
from cstg.data import simulate
from cstg.stats.drift import partial_slopes

WEAK = [0.25, 0.2, 0.15]
USUAL, SWAPPED = [[1, 1, 0, 0, *WEAK], [1, 0, 1, 0, *WEAK]], [[1, 1, 0, 0, *WEAK], [1, 0, 0, 1, *WEAK]]


def table(seed, slopes=USUAL):
    return simulate.linear(seed, slopes, rows=400, features=10, noise=1)


def audit(frame, **settings):
    model = {"penalty": 0.015, "hidden": [], "steps": 400, "pooled": False}
    return cstg.audit(frame, **{"target": "y", "context": ["z"], "resamples": 20, "model": model} | settings)


def significant(comparison):
    changes = comparison.summary["changes"]
    return {(one["context"], one["feature"], one["change"]) for one in changes if one["significant"]}


def test_fresh_tables_rarely_drift_and_a_swap_is_named():
    comparisons = [cstg.compare(audit(table(seed)), audit(table(seed + 50))) for seed in range(12)]
    assert sum(one.drifted for one in comparisons) <= 2
    assert any(one.summary["changes"] for one in comparisons)
    for seed in range(4):
        comparison = cstg.compare(audit(table(seed)), audit(table(seed + 50, SWAPPED)))
        assert comparison.drifted and {("z=1", "x3", "went"), ("z=1", "x4", "came")} <= significant(
            comparison
        )
    assert "x3 went (z=1)" in repr(comparison) and json.dumps(comparison.summary, allow_nan=False)


def test_a_context_that_does_not_matter_is_rarely_said_to():
    results = [audit(table(seed, [USUAL[0]] * 4)) for seed in range(12)]
    assert sum(bool(result.summary["features"]["context_dependent"]) for result in results) <= 2


def test_a_swap_inside_an_interaction_is_drift():
    model = {"penalty": 0.02, "hidden": [32], "steps": 600, "pooled": False}
    before, after = simulate.xor1(0), simulate.xor1(1).rename(columns={"x4": "x5", "x5": "x4"})
    comparison = cstg.compare(audit(before, model=model), audit(after, model=model))
    assert significant(comparison) == {("z=2", "x4", "went"), ("z=2", "x5", "came")}


def test_a_harsher_penalty_is_not_drift():
    comparison = cstg.compare(audit(table(0), selector=Lasso(0.01)), audit(table(1), selector=Lasso(0.5)))
    assert comparison.summary["changes"] and not comparison.drifted
    assert any("selector" in note for note in comparison.summary["notes"])


def test_columns_and_levels_are_matched_by_name_and_their_changes_named():
    before, later = audit(table(0)), table(1, [*USUAL, USUAL[0]])
    later = later.drop(columns="x10").rename(columns={"x9": "new", "x1": "X1"}).iloc[:, ::-1]
    summary = cstg.compare(before, audit(later)).summary
    assert summary["columns"] == {"added": ["new"], "removed": ["x9", "x10"], "reordered": True}
    assert summary["contexts"]["added"] == ["z=2"] and not summary["drifted"]
    assert ("z=0", "x2", "went") in significant(cstg.compare(before, audit(table(1).drop(columns="x2"))))


def test_points_of_a_continuous_context_are_paired_with_the_nearest():
    before, same, changed = (simulate.switch(seed, 600) for seed in range(3))
    before = audit(before)
    comparison = cstg.compare(before, audit(same))
    assert not comparison.drifted and len(comparison.summary["contexts"]["matched"]) == len(before.contexts)
    assert cstg.compare(before, audit(changed.rename(columns={"x2": "x3", "x3": "x2"}))).drifted


def test_a_point_between_earlier_ones_is_compared_and_one_far_outside_is_new():
    def at(seed, *points):
        return audit(simulate.switch(seed, 600), reference_contexts=[{"z": z} for z in points])

    contexts = cstg.compare(at(0, 0.1, 0.25), at(1, 0.175, 0.3, 0.35)).summary["contexts"]
    assert [later for _, later in contexts["matched"]] == ["z=0.175", "z=0.3"]
    assert contexts["added"] == ["z=0.35"] and not contexts["removed"]


def test_audits_with_nothing_in_common_are_refused():
    with pytest.raises(cstg.InputError, match="no context in common"):
        cstg.compare(audit(table(0)), audit(table(0), context=[]))


@pytest.mark.parametrize("copies", [1, 5])
def test_slope_errors_match_the_spread_over_fresh_samples(copies):
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        x = rng.normal(size=(80, 3)) @ np.array([[1, 0.6, 0], [0, 1, 0], [0, 0, 1]])
        y = x @ [[1], [0.5], [0]] + rng.normal(size=(80, 1))
        units = np.repeat(np.arange(80), copies)
        found.append(partial_slopes(x[units], y[units], units, np.arange(3), np.array([0, 1])))
    values, errors = np.array(found)[:, :, 0].transpose(1, 0, 2)
    np.testing.assert_allclose(values.mean(0), [1, 0.5, 0], atol=0.03)
    np.testing.assert_allclose(errors.mean(0), values.std(0), rtol=0.15)

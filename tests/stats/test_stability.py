import json
import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from cstg import InputError, stability

P = np.array([0.95, 0.9, 0.6, 0.3] + [0.05] * 8)


def draw(*shape, seed=0):
    return np.random.default_rng(seed).random((*shape, len(P))) < P


@pytest.mark.parametrize(
    "convert",
    [
        lambda Z: Z.tolist(),
        lambda Z: Z.astype(np.uint8),
        lambda Z: np.asfortranarray(Z, dtype=np.float32),
        lambda Z: pd.DataFrame(Z),
        lambda Z: pd.DataFrame(Z).astype({0: int, 1: float, 2: "boolean", 3: "Int64"}),
        sparse.csr_matrix,
    ],
)
def test_every_spelling_of_a_matrix_gives_the_same_result(convert):
    Z = draw(12)
    assert stability(convert(Z)) == stability(Z)


@pytest.mark.parametrize(
    ("Z", "settings", "message"),
    [
        ([[0, 1], [2, 0]], {}, r"Z\[1, 0\] is 2"),
        ([[0, 0.7], [1, 0]], {}, "0.7.*Threshold"),
        ([[0, np.nan], [1, 0]], {}, "nan"),
        ([[0, None], [1, 0]], {}, "None"),
        ([["0", "1"], ["1", "0"]], {}, "only 0 and 1"),
        (pd.DataFrame({"a": [1, pd.NA], "b": [0, 1]}, dtype="Int64"), {}, "only 0 and 1"),
        (np.ma.masked_equal([[0, 1], [1, 0]], 0), {}, "masked"),
        ([[0, 1], [1]], {}, "differ in length"),
        ([0, 1, 1], {}, r"shape \(3,\)"),
        (None, {}, "shape"),
        (np.zeros((2, 2, 2, 2)), {}, "shape"),
        (np.zeros((3, 0)), {}, "no features"),
        *[(draw(6), {"alpha": alpha}, "alpha") for alpha in (0, 1, 95, np.nan, "0.05", None, True)],
        *[(draw(6), {"kappa": kappa}, "kappa") for kappa in (1, 6, 2.5)],
        (draw(6), {"subsets": 2}, "subsets"),
        (draw(6), {"seed": -1}, "seed"),
        (draw(7), {"paired": True}, "partner"),
        *[(draw(6, 2), {"weights": w}, "weights") for w in ([1], [0, 0], [2, -1], [1, np.inf], "ab")],
    ],
)
def test_bad_input_is_refused_with_its_cause(Z, settings, message):
    with pytest.raises(InputError, match=message):
        stability(Z, **settings)


@pytest.mark.parametrize(
    ("Z", "cause", "step"),
    [
        (np.zeros((5, 3)), "No feature", "lower the penalty"),
        (np.ones((5, 3)), "Every feature", "Raise the penalty"),
        (np.tile([[0, 0], [1, 1]], (5, 1, 1)), "Each context", "Change the penalty"),
        ([[1, 0]], "at least 2", "more resamples"),
        (np.zeros((0, 3)), "at least 2", "more resamples"),
    ],
)
def test_undefined_cases_give_a_reason_and_a_next_step(Z, cause, step):
    result = stability(Z)
    assert cause in result.reason and step in result.reason
    given_values = {name for name, value in result.as_dict().items() if value is not None}
    assert given_values == {"resamples", "alpha", "reason", "notes"}
    assert result.test_above(0.4) == stability(draw(5)).test_equal(result) == (None, None, result.reason)


def test_identical_rows_claim_no_certainty():
    result = stability([[1, 1, 0, 0, 0]] * 10)
    assert (result.estimate, result.variance, result.asymptotic) == (1, 0, (1, 1))
    assert 0 < result.interval[0] < 0.5 and result.interval[1] == 1
    assert result.test_above(0.99).p_value is None
    assert "guarded" in result.test_above(0.99).reason


def test_contexts_pool_numerators_and_denominators():
    Z, weights = draw(20, 3), np.array([5, 3, 2])
    Z[:, 2] = False
    p = Z.mean(axis=0)
    q = p.mean(axis=1)
    expected = 1 - weights @ (p * (1 - p)).mean(axis=1) * 20 / 19 / (weights @ (q * (1 - q)))
    result = stability(Z, weights=weights)
    assert result.estimate == pytest.approx(expected)
    assert result.contexts == tuple(stability(Z[:, context]) for context in range(3))
    assert result.contexts[2].estimate is None
    assert stability(Z, weights=[1, 0, 0]) == stability(Z[:, 0])
    assert stability(Z[:, 0]).contexts == ()


def test_contexts_of_different_sizes_earn_no_credit():
    Z = np.random.default_rng(0).random((100, 2, 40)) < [[0.05], [0.8]]
    assert abs(stability(Z).estimate) < 0.01
    assert stability(Z.reshape(100, -1)).estimate > 0.5


def test_copies_of_a_context_are_no_new_evidence():
    Z = draw(40)
    one, copies = stability(Z), stability(np.stack([Z] * 4, axis=1))
    for name in ("variance", "interval", "conformal", "next_pair"):
        assert getattr(copies, name) == pytest.approx(getattr(one, name))


def test_the_pair_is_the_unit():
    Z = draw(40)
    single, doubled = stability(Z), stability(Z.repeat(2, axis=0), paired=True)
    for name in ("estimate", "variance", "interval", "conformal", "next_pair"):
        assert getattr(doubled, name) == pytest.approx(getattr(single, name))
    assert any("different pairs" in note for note in doubled.notes)


def test_a_half_is_never_compared_with_its_partner():
    Z = draw(8)
    h = np.mean([np.mean(Z[a] != Z[b]) / 2 for a, b in permutations(range(8), 2) if a // 2 != b // 2])
    assert stability(Z, paired=True).estimate == pytest.approx(1 - h / Z.var())


@pytest.mark.parametrize("M", [30, 300])
def test_the_guarded_interval_ignores_seeds_and_order(M):
    Z = draw(M)
    result = stability(Z)
    assert stability(Z, seed=9).interval == result.interval
    assert stability(Z[:, ::-1]).interval == pytest.approx(result.interval, abs=1e-9)
    assert stability(Z[::-1]).interval == pytest.approx(result.interval, abs=0.003)


def test_higher_levels_give_wider_intervals():
    lows, highs = zip(*(stability(draw(50), a).interval for a in (0.5, 0.1, 0.01, 0.001, 1e-9)), strict=True)
    assert np.all(np.diff(lows) < 0) and np.all(np.diff(highs) > 0)
    assert (lows[-1], highs[-1]) == (0, 1)


def test_the_callers_matrix_is_neither_changed_nor_kept():
    Z = draw(10, 2)
    result = stability(Z)
    assert np.array_equal(Z, draw(10, 2))
    Z[:] = False
    assert result.contexts[0].estimate is not None


@pytest.mark.filterwarnings("error")
@given(
    arrays(bool, st.tuples(st.sampled_from([2, 4, 6, 14, 140]), st.integers(1, 3), st.integers(1, 6))),
    st.sampled_from([0.01, 0.05, 0.5, 0.99]),
    st.booleans(),
)
def test_any_matrix_gives_ordered_finite_results(Z, alpha, paired):
    result = stability(Z, alpha, paired=paired)
    json.dumps(result.as_dict(), allow_nan=False)
    assert (result.estimate is None) == (result.reason is not None)
    if result.reason is None:
        assert (
            -1 - 1e-9 <= result.worst_case <= result.interval[0] <= result.estimate <= result.interval[1] <= 1
        )
        for ends in (result.interval, result.conformal, result.asymptotic, result.next_pair):
            assert (
                type(ends) is tuple and [type(end) for end in ends] == [float, float] and ends[0] <= ends[1]
            )


def test_stability_loads_no_heavy_library():
    code = "import sys, cstg; cstg.stability([[1, 0], [1, 1], [1, 0]]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "numpy" in loaded.split()
    assert not {"scipy", "pandas", "torch", "sklearn"} & set(loaded.split())

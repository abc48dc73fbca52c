import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from cstg import InputError, measure
from cstg.reproducibility import measures
from cstg.reproducibility.measures import MEASURES

Z = np.array([[1, 0, 1, 0, 0], [0, 1, 1, 0, 0], [1, 0, 1, 0, 0], [0, 1, 0, 1, 0]])
TWINS = np.eye(5)
TWINS[0, 1] = TWINS[1, 0] = 0.95


def test_kuncheva_is_nogueira_for_equal_sizes_and_refuses_others():
    assert measure(Z, "kuncheva") == pytest.approx(measure(Z, "nogueira"))
    with pytest.raises(InputError, match="one size.*nogueira"):
        measure([[1, 0, 0], [1, 1, 0]], "kuncheva")


def test_without_similar_features_the_adjusted_measures_are_the_plain_ones():
    assert measure(Z, "sechidis", TWINS, threshold=0.96) == pytest.approx(measure(Z, "nogueira"))
    assert measure(Z, "zucknick", TWINS, threshold=0.96) == pytest.approx(measure(Z, "jaccard"))
    assert measure(Z, "sechidis", TWINS) > measure(Z, "nogueira") + 0.3


def test_davis_penalises_large_selections():
    assert measure(Z, "davis", penalty=0.5) == pytest.approx(measure(Z, "davis") - 0.5 * 2 / 5)
    assert measure(Z, "davis", penalty=9) == 0


@pytest.mark.parametrize("name", MEASURES)
def test_batches_and_sparse_similarities_change_nothing(name, monkeypatch):
    whole = measure(Z, name, TWINS)
    monkeypatch.setattr(measures, "_CELLS", 12)
    assert measure(Z, name, sparse.coo_matrix(TWINS)) == pytest.approx(whole)


@pytest.mark.filterwarnings("error")
def test_undefined_values_are_none():
    assert [name for name in MEASURES if measure(0 * Z, name, TWINS) is not None] == ["hamming"]
    assert all(measure(Z[:1], name, TWINS) is None for name in MEASURES)
    one_empty = [[0, 0, 0], [1, 0, 0], [1, 1, 0]]
    assert measure(one_empty, "ochiai") is None
    assert measure(one_empty, "jaccard") == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Z, "jacard"), 'Did you mean "jaccard"'),
        ((Z, "stabilityPhi"), 'Did you mean "phi"'),
        ((Z, None), "The measures are"),
        ((Z[:, None], "dice"), "one context at a time"),
        ((2 * Z, "dice"), "only 0 and 1"),
        ((Z, "sechidis"), "needs similarity"),
        ((Z, "zucknick", np.eye(4)), "5 features"),
        ((Z, "zucknick", -TWINS), "between 0 and 1"),
        ((Z, "zucknick", TWINS * np.nan), "constant feature"),
        ((Z, "zucknick", np.triu(TWINS)), "symmetric"),
        ((Z, "zucknick", 1 - TWINS), "diagonal"),
        ((Z, "zucknick", "pearson"), "matrix of numbers"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        measure(*arguments)


@pytest.mark.filterwarnings("error")
@given(arrays(bool, st.tuples(st.integers(2, 6), st.just(5))))
def test_no_measure_depends_on_the_order_of_rows_or_columns(rows):
    for name in sorted(set(MEASURES) - {"kuncheva"}):
        assert measure(rows[::-1, ::-1], name, TWINS[::-1, ::-1]) == pytest.approx(measure(rows, name, TWINS))

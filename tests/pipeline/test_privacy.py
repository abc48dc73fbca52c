"""What a run folder tells whoever has one patient's row."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

import cstg
from cstg.drift.sketch import Sketch
from cstg.drift.small_cells import merge_rare_values, most_terms, terms_by_context
from cstg.stats.blurring import blurred_quantiles

QUICK = {
    "resamples": 4,
    "threads": 1,
    "model": {"penalty": 0.03, "steps": 100, "hidden": [], "pooled": False},
}


def numbers_in(folder):
    for file in folder.iterdir():
        if file.suffix == ".safetensors":
            yield from (array.ravel() for array in load_file(file).values())
        elif file.suffix in (".json", ".csv", ".html", ".toml"):
            yield np.array(re.findall(r"\d+\.\d{6,}", file.read_text()), float)


@pytest.mark.parametrize(
    "settings", [{"target": "y", "context": ["age"], "adjust": ["w"]}, {"target": "days", "event": "died"}]
)
def test_no_file_has_a_value_of_the_table(settings, tmp_path):
    rng = np.random.default_rng(0)
    a, b, age, w, noise = rng.normal(size=(5, 201))
    if "event" in settings:
        columns = {"a": a, "b": b, "days": rng.exponential(np.exp(-a))}
    else:
        columns = {"a": a, "b": b, "age": age, "w": w, "y": a * (1 + age) + b**2 + w + noise / 2}
    frame = (1000 + 300 * pd.DataFrame(columns)).astype("float32").astype(float)
    cells = frame.to_numpy().ravel()
    died = {"died": rng.random(201) < 0.7} if "event" in settings else {}
    assert cstg.audit(frame.assign(**died), out=tmp_path, **settings, **QUICK).summary["discoveries"]
    stored = np.concatenate(list(numbers_in(tmp_path)))
    stored = stored[(stored >= cells.min() - 1) & (stored <= cells.max() + 1)]
    assert len(stored) > 20 and not np.isclose(stored[:, None], cells, rtol=2e-7, atol=0).any()


def test_no_sum_singles_out_a_few_rows():
    """Three rows have a flag, and three are at a site of their own. Their other values must not show."""

    def sketch(frame):
        result = cstg.audit(frame, target="y", context=["site"], **QUICK)
        return Sketch.from_evidence(result.selection.evidence), result.features

    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(123, 60))).add_prefix("x")
    frame = frame.assign(flag=1 * (frame.index < 3), site=[*"n" * 100, *"s" * 20, *"e" * 3])
    own, features = sketch(frame.assign(y=frame.x0 + 9 * frame.flag + rng.normal(size=123)))
    flag = features.index("flag")
    assert own.sd[flag] == 0 and not own.slopes[:, flag].any()
    assert not own.gram[:, np.flatnonzero(own.column == flag)].any()
    assert sorted(own.rows) == [0, 20, 103, 123]
    # Whether a row lay in the span of a matrix of too low a rank would tell if it was summed.
    products = np.count_nonzero(own.gram[1:], axis=2) > 1
    assert (products.sum(1) <= 20 / 2).all() and len(own.column) <= 123 / 4


@given(st.lists(st.integers(0, 400), min_size=1, max_size=6), st.sampled_from([0, 10, 60]))
def test_the_whole_less_some_contexts_is_no_sum_of_many_terms_over_few_rows(sizes, rest):
    sizes = np.array(sizes)
    counts = terms_by_context(sizes, rest, int(most_terms(sizes.sum() + rest)))
    assert (counts <= most_terms(sizes)).all()
    for count in counts[counts > 0]:
        others = rest + sizes[counts < count].sum()
        assert others == 0 or count <= most_terms(others)


@given(st.lists(st.sampled_from([0.0, 0.0, 0.0, 1.0, 2.0, np.nan]), min_size=10, max_size=80))
def test_each_value_that_is_left_is_common_in_its_part(values):
    values = np.array([0.0] * 5 + values + [0.0] * 5)[:, None]
    parts = np.array_split(np.arange(len(values)), 2)
    whole, by_part = merge_rare_values(values, parts)
    for column in (whole, *(by_part[rows] for rows in parts)):
        assert np.unique(column, return_counts=True)[1].min() >= 5


def test_a_quantile_is_kept_only_if_five_rows_have_it():
    values = np.r_[np.zeros(50), np.random.default_rng(0).lognormal(size=51)]
    shares = [0, 0.25, 0.75, 1]
    least, low, high, most = blurred_quantiles(values, shares)
    assert least == low == 0 and high not in values and most not in values
    assert high == pytest.approx(np.quantile(values, 0.75), rel=0.05) and most > values.max()

"""The sampler, the list and the intervals, against answers that can be worked out exactly."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from cstg import native
from cstg.bayes import sampler as sampling
from cstg.bayes.columns import prepare
from cstg.bayes.moments import moments_of
from cstg.bayes.prior import Prior
from cstg.bayes.proposals import best
from cstg.bayes.sampler import Chains, Climb
from cstg.bayes.space import search_space
from cstg.bayes.terms import TERM, distinct, make_terms
from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.discovery.groups import listed
from cstg.discovery.intervals import selective_interval
from cstg.glm.dependence import dependence_of
from cstg.glm.solver import Whitened

WIDTH, SLOTS = 20.0, 4


@pytest.fixture
def small(normal, rng):
    """The moments and the prior of eight terms, of all kinds, on four correlated features."""
    table = normal(120, 4, 0.7).assign(z=rng.choice(["a", "b"], 120))
    table["y"] = 0.4 * table.x0 + 0.2 * table.x1 * table.x2 + rng.normal(size=120)
    study = search_space(build_dataset(table, AuditConfig(target="y", context=["z"])))
    terms = np.concatenate(
        [make_terms(np.arange(4)), make_terms([0, 1], 2), make_terms(1, partner=2), make_terms(0, profile=1)]
    )
    problem = Whitened(study.target, study.target.family.start())
    moments = replace(moments_of(study.dictionary, problem, terms)[0], df=None)
    return moments, Prior(study.dictionary, terms, 2)


def test_the_moments_are_those_of_the_terms_with_the_baseline_taken_out(normal, rng):
    table = normal(120, 3, 0.7).assign(z=rng.choice(["a", "b"], 120))
    table = table.assign(x3=(table.z == "a") + 1e-9 * table.x0, y=table.x0 + rng.normal(size=120))
    study = search_space(build_dataset(table, AuditConfig(target="y", context=["z"])))
    problem, terms = study.target.start(), make_terms(np.arange(4))
    moments, multipliers = moments_of(study.dictionary, problem, terms)
    columns = problem.columns(study.dictionary.values(terms), terms["output"]) * multipliers[:, None]
    assert moments.gram.diagonal() == pytest.approx([1, 1, 1, 0, 0])
    assert moments.gram[:-1, :-1] == pytest.approx(columns @ columns.T)
    assert moments.products[:-1] == pytest.approx(columns @ problem.response)


def log_prior(prior, model):
    slots, total = np.full((1, SLOTS), 8), 0
    for place, term in enumerate(model):
        total += prior.log_odds(slots)[0, term]
        slots[0, place] = term
    return total


def test_a_models_prior_does_not_depend_on_the_order_of_its_terms(small):
    for model in [(0, 4, 6, 7), (1, 2, 6, 3)]:
        assert np.ptp([log_prior(small[1], order) for order in permutations(model)]) < 1e-9


def test_the_sampler_gives_the_posterior_that_enumeration_gives(small, rng, monkeypatch):
    monkeypatch.setattr(sampling, "_SLAB", sampling._SLAB._replace(tail=1e9))  # a normal slab, of one width
    monkeypatch.setattr(sampling, "_SCALES", np.sqrt([WIDTH]))
    moments, prior = small
    models = [list(model) for size in range(SLOTS + 1) for model in combinations(range(8), size)]
    log_odds = []
    for model in models:
        precision = moments.gram[np.ix_(model, model)] + np.eye(len(model)) / WIDTH
        fit = moments.products[model] @ np.linalg.solve(precision, moments.products[model])
        log_odds.append(log_prior(prior, model) + (fit - np.linalg.slogdet(WIDTH * precision)[1]) / 2)
    exact = special.softmax(log_odds) @ [[term in model for term in range(8)] for model in models]
    chains = Chains(moments, prior, np.full((200, SLOTS), 8), rng)
    assert ((exact > 0.1) & (exact < 0.9)).sum() >= 2
    assert chains.run(100, burn_in=10).inclusion.mean(0) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("sampler", [Chains, Climb])
@pytest.mark.parametrize("df", [None, 110])
@pytest.mark.parametrize("start", [[8], [8, 8, 8], [6, 8, 0, 7, 8, 4]])
@pytest.mark.parametrize("scale_every", [1, 5])
def test_the_compiled_sweeps_are_those_of_numpy(small, sampler, df, start, scale_every, monkeypatch):
    def draws():
        moments = replace(small[0], products=2 * small[0].products, df=df)
        chains = sampler(moments, small[1], np.tile(start, (5, 1)), np.random.default_rng(0), scale_every)
        return chains.run(6, burn_in=2).then(chains.run(6))

    compiled = draws()
    monkeypatch.setattr(native, "library", lambda _: None)
    plain = draws()
    assert np.array_equal(compiled.slots, plain.slots) and (plain.slots < 8).any()
    for name in ("inclusion", "coefficients", "fit"):
        np.testing.assert_allclose(getattr(compiled, name), getattr(plain, name), atol=1e-4)


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 3), min_size=1, max_size=12), st.floats(0.01, 0.5))
def test_the_expected_false_share_is_within_the_rate_at_every_q(probabilities, fdr):
    probabilities = np.array(probabilities)
    claimed, q = listed(probabilities, fdr)
    assert (probabilities[claimed] >= 0.5).all()
    assert claimed[probabilities == 1].all()
    for level in q[claimed.any(1)]:
        assert level <= fdr
        assert (1 - probabilities[claimed & (q <= level)[:, None]]).mean() <= level + 1e-9


@pytest.mark.parametrize("truth", [0.0, 0.1, 0.5, 2.0, 6.0])
def test_intervals_cover_among_the_selected(truth, rng):
    estimates = truth + rng.normal(size=200_000)
    estimates = estimates[np.abs(estimates) > 3][:400]
    low, high = np.transpose([selective_interval(estimate, 1, np.inf, 3, 0.05) for estimate in estimates])
    assert 0.91 <= ((low <= truth) & (truth <= high)).mean() <= 0.99
    assert low.all() and high.all()
    assert selective_interval(-12, 1, np.inf, 3, 0.05) == pytest.approx((-13.96, -10.04), abs=0.001)


def test_whitening_undoes_a_random_intercept(rng):
    groups = rng.integers(150, size=600)
    residuals = rng.normal(size=150)[groups] + rng.normal(size=600)
    dependence = dependence_of(groups, residuals).learn(residuals[None])
    assert dependence.correlation == pytest.approx(0.5, abs=0.1)
    correlation = np.where(groups[:, None] == groups, dependence.correlation, 0)
    np.fill_diagonal(correlation, 1)
    assert np.allclose(dependence.whiten(dependence.whiten(correlation)), np.eye(600))


@pytest.mark.parametrize("compiled", [True, False])
def test_the_curves_products_are_those_of_their_values(normal, rng, monkeypatch, compiled):
    table = normal(150, 6, 0.3)
    table = table.assign(x1=table.x1 > 0, x2=np.exp(table.x2).round(1), y=rng.normal(size=150))
    dictionary = search_space(build_dataset(table, AuditConfig(target="y"))).dictionary
    curves = dictionary.take(np.arange(0, 150, 2), np.array([1, 2, 4, 5])).curves
    if not compiled:
        monkeypatch.setattr(native, "library", lambda _: None)
    vectors = rng.normal(size=(11, 75))
    products, (columns, shapes) = curves.products(vectors), np.nonzero(curves.offered)
    assert products[:, columns, shapes] == pytest.approx(vectors @ curves.values(columns, shapes).T, abs=1e-3)
    assert set(columns) == {1, 2, 3} and not products[:, ~curves.offered].any()


@given(st.integers(0, 2**32), st.sampled_from([(5,), (40, 26), (900, 26), (30_001,)]), st.integers(1, 300))
def test_the_best_entries_are_the_largest(seed, shape, count):
    rng = np.random.default_rng(seed)
    evidence = rng.exponential(size=shape).round(rng.integers(4)) * (rng.random(shape) < rng.random() ** 4)
    places = best(evidence, count)
    assert sorted(evidence[places]) == np.sort(evidence, axis=None)[-count:].tolist()
    assert len(set(zip(*places, strict=True))) == min(count, evidence.size)


@given(st.lists(st.tuples(*[st.sampled_from([-1, 0, 1, 256, 70_000])] * 5), max_size=30), st.integers(0, 30))
def test_distinct_terms_are_sorted_and_found_again(fields, cut):
    terms = np.array(fields, TERM)
    found, place = distinct(terms[:cut], terms[cut:][::-1])
    assert found.tolist() == sorted(set(fields))
    assert found[place].tolist() == fields[:cut] + fields[cut:][::-1]


@pytest.mark.parametrize("columns", [3, 5000])
def test_copies_in_other_units_are_found_among_any_number_of_columns(rng, columns):
    x = rng.normal(size=(30, columns))
    x = np.column_stack([x, 3 - 2 * x[:, 2], x[:, 0], 1e3 * x[:, 2], x[:, 1] + 0.01 * x[:, 0]])
    found = prepare(x, np.arange(columns + 4), np.ones((1, 30), np.float32))
    assert found.copies == {0: [columns + 1], 2: [columns, columns + 2]}

"""A wide network drops the columns whose gates have shut, and loses nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cstg.model.engine import State
from cstg.model.engines import engine_for
from cstg.model.inference import Model
from cstg.model.layout import Architecture
from cstg.model.pruning import PruningEngine
from cstg.model.records import InputColumns, Member, TrainingData
from cstg.model.schedule import Schedule
from cstg.model.train import train

GATES = 600


def setting(hidden=(8,), levels=0, weighted=True):
    """Feature 5 acts in one context and 590 in the other. The last feature has so many more `levels`."""
    rng, columns = np.random.default_rng(0), GATES + levels
    x, z = rng.normal(size=(900, columns)), rng.integers(2, size=(900, 1))
    y = np.where(z[:, 0], x[:, 5], x[:, 590]) + 0.2 * rng.normal(size=900)
    places = np.arange(columns, dtype=np.int32)
    inputs = InputColumns(
        places, places.clip(0, GATES - 1), *np.array([[0], [1]], np.float32).repeat(columns, 1)
    )
    rows = np.arange(900, dtype=np.int32)
    member = Member((0,), 0.03, rows[:800], rows[800:], inputs, costs=np.linspace(0.5, 1.5, GATES))
    shape = Architecture(GATES, columns, 1, 0, hidden, (8,), weighted, True, not weighted)
    return shape, TrainingData.of(x, z, y), member


def engines(shape, table, members, params):
    """A pruning and a plain engine in one state, and the numbers of gates that the first has trained with."""
    sizes = []

    def build(architecture, some):
        sizes.append(architecture.gates)
        return engine_for("cpu")(architecture, table, some, "cpu")

    both = PruningEngine(shape, table, members, build), engine_for("cpu")(shape, table, members, "cpu")
    for engine in both:
        engine.load(State.at_rest(params))
    return *both, sizes


@settings(max_examples=12)
@given(st.sampled_from([(), (8,), (5, 3)]), st.sampled_from([0, 7]), st.booleans(), st.integers(0, 99))
def test_on_hard_gates_a_narrowed_network_trains_as_the_whole_one(hidden, levels, weighted, seed):
    shape, table, member = setting(hidden, levels, weighted)
    rng = np.random.default_rng(seed)
    opens = [np.isin(np.arange(GATES), [*rng.choice(GATES, count), GATES - 1]) for count in (20, 200, 5000)]
    start = np.stack([shape.initial(rng, np.where(one, 2.0, -6.0)) for one in opens])
    pruning, plain, sizes = engines(shape, table, [replace(member, seed=(i,)) for i in range(3)], start)
    assert sizes == [128, 256, GATES]
    for engine in (pruning, plain):
        engine.run([0, 1], Schedule(50).stages(shape)[1])
    np.testing.assert_allclose(
        pruning.objective([2, 0, 1], True), plain.objective([2, 0, 1], True), rtol=1e-3
    )
    x, z = table.x[:20], table.contexts[table.context_of[:20]]
    for pair in zip(pruning.params(), plain.params(), strict=True):
        predictions = [Model(shape, params, member.inputs, 0, 1, True).predict(x, z) for params in pair]
        np.testing.assert_allclose(*predictions, atol=1e-3)


def test_dropping_a_gate_keeps_its_price_and_the_others_moments():
    shape, table, member = setting(())
    start = shape.initial(np.random.default_rng(0), np.where(np.arange(GATES) < 9, 2.0, -9.0))[None]
    pruning, plain, _ = engines(shape, table, [member], start)
    assert pruning.objective([0], False) == pytest.approx(plain.objective([0], False), rel=0.01)
    pruning.run([0], Schedule(10).stages(shape)[0])
    state = pruning.state()
    pruning.load(state)
    assert state.second.any()
    np.testing.assert_equal(vars(pruning.state()), vars(state))


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_wide_fit_finds_its_features_whatever_it_trains_beside(early_stopping):
    shape, table, member = setting()
    schedule = Schedule(600, weight_decay=0.3, early_stopping=early_stopping)
    unpenalised = replace(member, seed=(1,), penalty=0.0)
    (alone,), (other, together) = (
        train(shape, table, some, schedule) for some in ([member], [unpenalised, member])
    )
    np.testing.assert_allclose(alone.params, together.params, atol=1e-3)
    gates, free = (
        Model(shape, one.params, member.inputs, 0, 1, True).gates(table.contexts)[0] for one in (alone, other)
    )
    assert np.flatnonzero(gates.max(0) > 0.5).tolist() == [5, 590]
    model = Model(shape, alone.params, member.inputs, 0, 1, True)
    predicted = model.predict(table.x[800:], table.contexts[table.context_of[800:]])[:, 0]
    assert np.std(predicted - table.y[800:]) < 0.25
    assert (gates < 1e-8).all(0).sum() == GATES - 128 and free.max(0).min() > 1e-8

"""The losses of counts and survival times, and offsets, in every engine."""

import numpy as np
import pytest
from scipy import stats

from cstg.glm.hazards import partial_likelihood
from cstg.model.engine import State
from cstg.model.inference import Model
from cstg.model.layout import Architecture
from cstg.model.records import InputColumns, Member, TrainingData
from cstg.model.schedule import Schedule
from cstg.model.stacked import StackedEngine
from cstg.model.train import train

KINDS = [("cox", 0), ("late entry", 0), ("count", 0), ("plain", 0), ("plain", 2), ("plain", 3)]
ROWS = 200


def setting(loss, classes, tied=True):
    rng = np.random.default_rng(0)
    shape = Architecture(5, 5, 2, classes, (7,), (8,), True, True, loss=loss.replace("late entry", "cox"))
    x, z = rng.normal(size=(ROWS, 5)), np.eye(2)[rng.integers(2, size=ROWS)]
    event, time = rng.random(ROWS) < 0.7, rng.integers(12, size=ROWS) if tied else rng.permutation(ROWS)
    y = {
        "cox": np.column_stack([2 * time + ~event, event, z[:, 0]]),
        "count": np.column_stack([rng.poisson(4 * np.exp(x[:, 0])), rng.uniform(0.5, 2, ROWS)]),
        "plain": rng.integers(classes or 9, size=ROWS),
    }
    y["late entry"] = np.column_stack([y["cox"], np.floor(y["cox"][:, 0] * rng.random(ROWS)) - 0.5])
    y, loss = y[loss], shape.loss
    columns = np.arange(5, dtype=np.int32)
    inputs = InputColumns(columns, columns, np.zeros(5, np.float32), np.ones(5, np.float32))
    target = (0.0, 1.0) if classes or loss == "cox" else (1.2, 1.5)
    members = []
    for i, aside in enumerate([50, 90]):
        offset = rng.normal(0, 0.5, (ROWS, shape.outputs)).astype(np.float32)
        rows = np.arange(aside, ROWS, dtype=np.int32), np.arange(aside, dtype=np.int32)
        members.append(Member((0, i), 0.01, *rows, inputs, *target, dispersion=0.3 + i, offset=offset))
    return shape, TrainingData.of(x, z, y), members, z


def objective(engine, device, shape, table, members, params):
    running = engine(shape, table, members, device)
    running.load(State.at_rest(np.stack(params)))
    return running.objective(range(len(members)), True)


@pytest.mark.parametrize("place", ["fused-cpu", "emulated", "fused-cuda", "torch-cuda"], indirect=True)
@pytest.mark.parametrize(("loss", "classes"), KINDS)
def test_the_engines_take_the_same_steps(place, loss, classes):
    device, engine = place
    shape, table, members, _ = setting(loss, classes)
    schedule = Schedule(steps=15, batch_size=37, weight_decay=0.1)
    expected = [one.params for one in train(shape, table, members, schedule, "cpu", StackedEngine)]
    found = [one.params for one in train(shape, table, members, schedule, device, engine)]
    # The partial likelihood leaves a stratum's level open, so only rounding errors move these.
    counted = np.ones(shape.size, bool)
    for layer in shape.layers if shape.loss == "cox" else ():
        if layer.role in ("intercept", "hidden", "output"):
            counted[layer.start if layer.role == "intercept" else layer.bias_start : layer.end] = False
    assert np.array(found)[:, counted] == pytest.approx(np.array(expected)[:, counted], abs=3e-4)
    by_torch = objective(StackedEngine, "cpu", shape, table, members, expected)
    assert objective(engine, device, shape, table, members, expected) == pytest.approx(by_torch, rel=1e-4)


@pytest.mark.parametrize("loss", ["cox", "count"])
def test_the_losses_are_the_likelihoods_of_the_predictions(loss):
    shape, table, (member, _), z = setting(loss, 0, tied=False)
    rows, ours, theirs = member.validation, [], []
    y = table.y[rows].astype(float)
    for steps in (5, 60):
        params = train(shape, table, [member], Schedule(steps=steps))[0].params
        model = Model(shape, params, member.inputs, member.y_centre, member.y_scale, hard=True)
        prediction = model.predict(table.x[rows], z[rows], member.offset[rows])[:, 0]
        ours.append(objective(StackedEngine, "cpu", shape, table, [member], [params])[0])
        if loss == "cox":
            theirs.append(partial_likelihood(y, prediction)[0])
        else:
            chance = 1 / (1 + member.dispersion * prediction * y[:, 1])
            theirs.append(-stats.nbinom.logpmf(y[:, 0], 1 / member.dispersion, chance).sum())
    assert np.diff(ours) == pytest.approx(2 * np.diff(theirs) / len(rows), rel=1e-3)

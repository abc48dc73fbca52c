"""Small made-up problems, on which an engine is checked against another, or timed."""

import time

import numpy as np

from cstg.model.engine import Engine, State
from cstg.model.layout import Architecture
from cstg.model.records import InputColumns, Member, TrainingData
from cstg.model.schedule import Schedule

USUAL = Architecture(
    25, 25, 4, 0, (32,), (16,), True, True
)  # the network of the benchmarks' reference workload
# Every loss and kind of layer, with so many contexts. The last two leave the state, and then the scratch, off chip.
_CHECKED = (
    (Architecture(5, 9, 3, 0, (12, 7), (8, 20), True, True), 4),
    (Architecture(18, 18, 2, 5, (), (), False, True, graded=True), 300),
    (Architecture(3, 3, 1, 0, (), (4,), False, False, loss="cox"), 1),
    (Architecture(100, 100, 2, 0, (96,), (16,), True, True, loss="count"), 40),
    (Architecture(520, 520, 2, 2, (), (4,), True, True), 40),
)


def made_up(
    shape: Architecture, members: int, contexts: int, rows: int
) -> tuple[TrainingData, list[Member], State]:
    """A table of noise with so many `rows` and `contexts`, members that resample it, and their first state."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, shape.columns))
    z = rng.normal(size=(contexts, shape.context_inputs))[rng.integers(contexts, size=rows)]
    y = rng.integers(shape.classes or 4, size=rows)
    if shape.loss == "count":
        y = np.column_stack([y, np.ones(rows)])
    elif shape.loss == "cox":
        y = np.column_stack([y, y % 2, rng.integers(2, size=rows)])
    columns = np.arange(shape.columns, dtype=np.int32)
    ones = np.ones(shape.columns, np.float32)
    inputs = InputColumns(columns, np.sort(columns % shape.gates), 0 * ones, ones)
    validation = np.arange(70, dtype=np.int32)
    resamples = rng.integers(rows, size=(members, rows), dtype=np.int32)
    drawn = [Member((0, i), 0.05, own, validation, inputs, dispersion=0.5) for i, own in enumerate(resamples)]
    params = np.stack([shape.initial(rng, rng.normal(size=shape.gates)) for _ in drawn])
    return TrainingData.of(x, z, y), drawn, State.at_rest(params)


def disagreement(engine: type[Engine], reference: type[Engine], device: str) -> str | None:
    """What `engine` on `device` computes otherwise than the `reference`, or None if they agree.

    The reference runs on the CPU, because on a GPU torch may be set to round its products to TF32.
    """
    for shape, contexts in _CHECKED:
        problem = made_up(shape, 2, contexts, 100)
        found = _results(engine, shape, *problem, device)
        expected = _results(reference, shape, *problem, "cpu")
        for name, values in expected.items():
            if not np.allclose(found[name], values, rtol=2e-3, atol=1e-4):
                return f"the {name} differ by up to {np.abs(found[name] - values).max():.2g}"
    return None


def _results(
    engine: type[Engine],
    shape: Architecture,
    table: TrainingData,
    members: list[Member],
    state: State,
    device: str,
) -> dict[str, np.ndarray]:
    """The losses, gradients and parameters after two steps with each kind of gate."""
    running, active, results = engine(shape, table, members, device), range(len(members)), {}
    for stage in Schedule(4, warmup=0, refit=0.5, weight_decay=0.3).stages(shape):
        stage.plan[:, 2] = (
            1e-3  # with its usual epsilon, Adam makes a whole step of a gradient's rounding error
        )
        running.load(state)
        running.run(active, stage)
        trained = np.repeat(stage.rates, [layer.end - layer.start for layer in shape.layers])
        gates = "hard gates" if stage.hard else "noisy gates"
        results[f"gradients with {gates}"] = 10 * running.state().first * trained
        results[f"parameters with {gates}"] = running.params()
        results[f"losses with {gates}"] = running.objective(active, stage.hard)
    return results


def steps_a_second(engine: type[Engine], device: str, members: int, seconds: float = 0.3) -> float:
    """How many steps of the USUAL network `engine` takes in a second, for so many `members` together."""
    table, drawn, state = made_up(USUAL, members, 4, 1000)
    running, stage = engine(USUAL, table, drawn, device), Schedule(100, refit=0).stages(USUAL)[0]
    running.load(state)
    running.run(range(members), stage)  # the first run may capture a graph
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or not steps:
        running.run(range(members), stage)
        running.params()  # waits for the device
        steps += members * len(stage.plan)
    return steps / elapsed

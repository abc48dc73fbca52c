import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cstg import native
from cstg.model.engine import BETA1, State, draws, noise_ring
from cstg.model.engines import stack_size
from cstg.model.fused_cuda import FusedCudaEngine
from cstg.model.inference import Model
from cstg.model.layout import SIGMA, Architecture
from cstg.model.records import InputColumns, Member, TrainingData
from cstg.model.saving import model_arrays, model_from
from cstg.model.schedule import Schedule
from cstg.model.stacked import StackedEngine
from cstg.model.train import train

needs_compiler = pytest.mark.skipif(native.library() is None, reason="no C compiler")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
OUTCOMES = [("plain", 0), ("plain", 2), ("plain", 3), ("plain", 17), ("count", 0), ("cox", 0)]
SHAPE = Architecture(6, 8, 3, 0, (12,), (8,), True, True)


def setting(shape, count=3, levels=4, seed=0, rows=120):
    """A table with gaps and a wild value, and members that each read their own columns of it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, shape.columns + seed % 2)).astype(np.float32)
    y = rng.integers(shape.classes, size=rows) if shape.classes else x[:, 0] + rng.normal(size=rows)
    if shape.loss == "count":
        y = np.column_stack([rng.poisson(3, rows), rng.uniform(0.5, 2, rows)])
    if shape.loss == "cox":
        event = rng.random(rows) < 0.7
        y = np.column_stack([2 * rng.integers(12, size=rows) + ~event, event, rng.integers(2, size=rows)])
    x[rng.random(x.shape) < 0.05], x[0, 0] = np.nan, 1e9
    z = rng.normal(size=(levels, shape.context_inputs))[rng.integers(levels, size=rows)]
    members = []
    for i in range(count):
        inputs = InputColumns(
            np.sort(rng.choice(x.shape[1], shape.columns, replace=False)).astype(np.int32),
            np.sort(np.r_[: shape.gates, rng.integers(shape.gates, size=shape.columns - shape.gates)]).astype(
                np.int32
            ),
            rng.normal(0, 0.2, shape.columns).astype(np.float32),
            rng.uniform(0.5, 1.5, shape.columns).astype(np.float32),
        )
        target = (0.0, 1.0) if shape.classes or shape.loss == "cox" else (0.1 * i, 0.8)
        own, aside = rng.integers(rows - 30, size=80 + i), np.arange(rows - 30 + i, rows)
        member = Member(
            (seed, i), 0.02 * (i + 1), own.astype(np.int32), aside.astype(np.int32), inputs, *target
        )
        member = replace(member, dispersion=0.3 + i)
        if seed % 3 == 2:
            member = replace(member, offset=rng.normal(0, 0.5, (rows, shape.outputs)).astype(np.float32))
        if i % 2:
            member = replace(member, costs=np.linspace(0.1, 2, shape.gates), y=rng.permutation(y))
        members.append(member)
    return TrainingData.of(x, z, y), members


def data_loss(shape, member, out, y):
    """The sum of the rows' losses."""
    if shape.loss == "count":
        mean, size = (out[:, 0] / member.y_scale + member.y_centre).exp() * y[:, 1], 1 / member.dispersion
        return -2 * (y[:, 0] * (mean / (mean + size)).log() + size * (size / (mean + size)).log()).sum()
    if shape.loss == "cox":
        total = 0 * out.sum()
        for i in y[:, 1].nonzero()[:, 0]:
            at_risk = (y[:, 2] == y[i, 2]) * ((y[:, 0] > y[i, 0]) + 0.5 * (y[:, 0] == y[i, 0]))
            at_risk[i] = 1
            total = total + 2 * ((at_risk * out[:, 0].exp()).sum().log() - out[i, 0])
        return total
    if shape.classes:
        logits = torch.cat([torch.zeros_like(out), out], dim=1) if shape.classes == 2 else out
        return torch.nn.functional.cross_entropy(logits, y.long(), reduction="sum")
    return ((out[:, 0] - (y - member.y_centre) * member.y_scale) ** 2).sum()


def by_the_book(shape, flat, table, member, rows, noise):
    """One model's objective and its gradient, by autograd in float64. No noise means hard gates."""
    layers = [
        [torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in pair]
        for pair in shape.unpack(flat)
    ]

    def apply(role, value):
        for layer, (matrix, bias) in zip(shape.layers, layers, strict=True):
            if layer.role == role:
                value = value @ matrix + bias
                value = torch.relu(value) if role in ("trunk", "hidden") else value
        return value

    inputs = member.inputs
    x = np.nan_to_num((table.x[np.ix_(rows, inputs.columns)] - inputs.centre) * inputs.scale).clip(-8, 8)
    trunk = apply("trunk", torch.tensor(table.contexts[table.context_of[rows]]).double())
    mu = torch.sigmoid(apply("gate", trunk))
    if noise is None:
        gate, cost = (mu > 0.5) * (2 * mu - 1 if shape.graded else 1), 0
    else:
        gate = torch.clamp(mu + torch.tensor(np.array(noise)), 0, 1)
        is_open = 0.5 + 0.5 * torch.erf(mu / SIGMA / math.sqrt(2))
        cost = member.penalty * (torch.tensor(member.costs) * is_open).sum()
    gate = gate * apply("weight", trunk) if shape.weighted else gate
    out = apply("output", apply("hidden", torch.tensor(x).double() * gate[:, inputs.gate_of.tolist()]))
    out = out + apply("intercept", trunk) if shape.intercept else out
    out = out if member.offset is None else out + member.y_scale * torch.tensor(member.offset[rows])
    y = torch.tensor((table.y if member.y is None else member.y)[rows]).double()
    total = cost + data_loss(shape, member, out, y)
    (total / len(rows)).backward()
    gradient = np.zeros_like(flat)
    for views, pair in zip(shape.unpack(gradient), layers, strict=True):
        for view, leaf in zip(views, pair, strict=True):
            view[:] = 0 if leaf.grad is None else leaf.grad.numpy()
    return total.item() / len(rows), gradient


@st.composite
def architectures(draw):
    gates, widths = draw(st.integers(1, 35)), st.lists(st.integers(1, 40), max_size=2).map(tuple)
    weighted, (loss, classes) = draw(st.booleans()), draw(st.sampled_from(OUTCOMES))
    return Architecture(
        gates, gates + draw(st.sampled_from([0, 0, 5])), draw(st.integers(1, 18)), classes,
        draw(widths), draw(widths), weighted, draw(st.booleans()), not weighted and draw(st.booleans()), loss,
    )  # fmt: skip


@settings(max_examples=60)
@given(
    architectures(),
    st.booleans(),
    st.sampled_from([1, 4, 100, 1000]),
    st.sampled_from([1, 13, 40, 300]),
    st.integers(0, 99),
)
def test_a_batch_matches_a_plain_single_model_in_loss_and_gradient(place, shape, hard, levels, batch, seed):
    device, engine = place
    table, members = setting(shape, 2, levels, seed, rows=max(levels, 120))
    rng = np.random.default_rng(seed)
    start = np.zeros((2, shape.size), np.float32)
    for view in (view for flat in start for pair in shape.unpack(flat) for view in pair):
        view[:] = rng.normal(0, 0.8 / math.sqrt(len(view)), view.shape)
    running = engine(shape, table, members, device)
    running.load(State.at_rest(start))
    stage = Schedule(10, batch, warmup=0).stages(shape)[hard].part(1, 2)
    (drawn,) = draws([member.key for member in members], stage)
    objectives = running.objective([0, 1], hard)
    running.run([0, 1], stage)
    ring, mask = noise_ring(shape.gates)
    trained = np.concatenate(
        [np.full(one.end - one.start, rate) for one, rate in zip(shape.layers, stage.rates, strict=True)]
    )

    def noise(starts):
        return None if hard else [ring[int(one) & mask :][: shape.gates] for one in starts]

    for i, member in enumerate(members):
        aside = member.validation
        loss, _ = by_the_book(shape, start[i], table, member, aside, noise(61 * np.arange(len(aside))))
        assert objectives[i] == pytest.approx(loss, rel=1e-4)
        rows = [member.train[(int(one) >> 32) * len(member.train) >> 32] for one in drawn[i]]
        _, gradient = by_the_book(shape, start[i], table, member, rows, noise(drawn[i]))
        ours = running.state().first[i] / (1 - BETA1)
        np.testing.assert_allclose(ours * trained, gradient * trained, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize(("loss", "classes"), OUTCOMES)
def test_steps_are_those_of_torchs_adamw(place, loss, classes, monkeypatch):
    shape = replace(SHAPE, loss=loss, classes=classes)
    table, (member,) = setting(shape, 1)
    # The usual epsilon would make whole steps of the rounding errors in a level that the loss leaves open.
    monkeypatch.setattr("cstg.model.schedule.EPSILON", 1e-4)
    schedule = Schedule(6, batch_size=16, warmup=0, refit=0, weight_decay=0.3)
    (stage,), rng = schedule.stages(shape), np.random.default_rng(member.seed)
    flat, (ring, mask) = shape.initial(rng), noise_ring(shape.gates)
    leaves = [torch.from_numpy(view) for pair in shape.unpack(flat) for view in pair]
    decays = [float(value) for decay in stage.decays for value in (decay, 0)]
    groups = [{"params": [leaf], "weight_decay": decay} for leaf, decay in zip(leaves, decays, strict=True)]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), eps=1e-4)
    for drawn, rate in zip(draws([member.key], stage)[:, 0].tolist(), stage.plan[:, 0], strict=True):
        rows = [member.train[(one >> 32) * len(member.train) >> 32] for one in drawn]
        _, gradient = by_the_book(shape, flat, table, member, rows, [ring[one & mask :][:6] for one in drawn])
        for group, view in zip(
            groups, (view for pair in shape.unpack(gradient) for view in pair), strict=True
        ):
            group["lr"], group["params"][0].grad = float(rate), torch.tensor(view)
        optimiser.step()
    np.testing.assert_allclose(train(shape, table, [member], schedule, *place)[0].params, flat, atol=1e-4)


def test_one_members_data_or_divergence_leaves_the_others_unchanged(place):
    table, members = setting(SHAPE)
    schedule = Schedule(30, weight_decay=0.1)
    before = train(SHAPE, table, members, schedule, *place)
    for changed in (replace(members[1], train=members[1].train[:9]), replace(members[1], y_scale=np.inf)):
        after = train(SHAPE, table, [members[0], changed, members[2]], schedule, *place)
        assert [np.array_equal(a.params, b.params) for a, b in zip(before, after, strict=True)] == [
            True,
            False,
            True,
        ]
    assert not np.isfinite(after[1].params).all()


@needs_compiler
def test_a_fused_member_is_the_same_alone_and_in_any_batch():
    table, members = setting(SHAPE, 5)
    schedule = Schedule(1500, early_stopping=True)
    together = train(SHAPE, table, members, schedule)
    assert len({one.steps for one in together}) > 1 and min(one.steps for one in together) < 1500
    for member, one in zip(members, together, strict=True):
        assert np.array_equal(train(SHAPE, table, [member], schedule)[0].params, one.params)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_stopped_members_leave_the_torch_batch_without_disturbing_the_rest(device):
    table, members = setting(SHAPE)
    members[1] = replace(members[1], validation=members[1].validation[:0])
    schedule = Schedule(700, batch_size=16, learning_rate=0.02, warmup=0, refit=0, early_stopping=True)
    together = train(SHAPE, table, members, schedule, device, StackedEngine)
    (alone,) = train(SHAPE, table, members[1:2], schedule, "cpu", StackedEngine)
    assert together[1].steps == 700 > min(one.steps for one in together)
    models = [Model(SHAPE, one.params, members[1].inputs, 0, 1, False) for one in (together[1], alone)]
    np.testing.assert_allclose(*(model.gates(table.contexts)[0] for model in models), atol=0.1)


@needs_cuda
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_cuda_graphs_give_what_the_cpu_gives(classes):
    shape = replace(SHAPE, classes=classes)
    table, members = setting(shape)
    on_cpu, on_gpu = (train(shape, table, members, Schedule(150), device) for device in ("cpu", "cuda"))
    for a, b in zip(on_cpu, on_gpu, strict=True):
        np.testing.assert_allclose(a.params, b.params, atol=2e-2)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        getattr(torch, "AcceleratorError", RuntimeError)("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_running_out_of_memory_splits_the_batch(error):
    class Cramped(StackedEngine):
        def _stack_of(self, active):
            if len(active) > 2:
                raise error
            return super()._stack_of(active)

    table, members = setting(SHAPE, 5)
    split, whole = (
        train(SHAPE, table, members, Schedule(20), engine=one) for one in (Cramped, StackedEngine)
    )
    np.testing.assert_allclose([one.params for one in split], [one.params for one in whole], atol=1e-4)


@pytest.mark.parametrize("engine", [FusedCudaEngine, StackedEngine])
def test_stacks_shrink_with_the_budget_and_with_the_table(engine, monkeypatch):
    monkeypatch.setattr("cstg.model.engines.engine_for", lambda device, shape: engine)

    def size(gates=25, rows=1000, budget=1024):
        return stack_size(replace(SHAPE, gates=gates, columns=gates), Schedule(100), rows, "cuda", budget)

    assert size() > size(budget=100) > size(gates=20_000) >= size(gates=20_000, budget=16) == 1
    assert size() > size(rows=1_000_000)


def test_draws_are_splitmix64_and_do_not_depend_on_where_a_stage_is_cut():
    noisy, hard = Schedule(10, batch_size=3).stages(SHAPE)
    assert draws([0], noisy)[0, 0].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert np.array_equal(draws([5, 7], noisy.part(2, 6))[:, 1], draws([7], noisy)[2:6, 0])
    assert len(np.unique(np.concatenate([draws([5, 7], noisy), draws([5, 7], hard)]))) == 60


def test_gate_noise_is_normal_and_uncorrelated_between_gates():
    ring, mask = noise_ring(30)
    noise = np.lib.stride_tricks.sliding_window_view(ring, 30)[: mask + 1]
    np.testing.assert_allclose(noise.std(0), SIGMA, rtol=1e-3)
    np.testing.assert_allclose((noise > SIGMA).mean(0), 0.1587, atol=1e-3)
    assert np.abs(np.corrcoef(noise.T) - np.eye(30)).max() < 0.06


@given(architectures())
def test_saved_arrays_give_the_model_back(shape):
    inputs = setting(shape, 1)[1][0].inputs
    model = Model(shape, shape.initial(np.random.default_rng(0)), inputs, 1.5, 0.25, True)
    again = model_from(model_arrays(model))
    assert (again.architecture, again.y_centre, again.y_scale, again.hard) == (shape, 1.5, 0.25, True)
    assert np.array_equal(again.params, model.params)


def test_the_model_needs_only_torch_and_numpy_and_no_compiler(tmp_path):
    script = """
import sys, cstg
assert not {"torch", "prefect", "mlflow", "pandas"} & set(sys.modules)
sys.modules.update(dict.fromkeys(["pandas", "scipy", "sklearn", "pydantic", "prefect", "mlflow", "pyarrow"]))
import cstg.model.saving, cstg.model.train
print(cstg.model.engines.engine_for("cpu").__name__)
"""
    environment = {"CC": "no-such-compiler", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, text=True, capture_output=True)
    assert done.stdout == "StackedEngine\n"
    assert "did not compile" in done.stderr and "no-such-compiler" in done.stderr and "$CC" in done.stderr


@needs_compiler
def test_training_on_a_cpu_does_not_import_torch():
    script = """
import sys, cstg.model.train
from cstg.model.engines import choose_engine, resolve_device
print(choose_engine(resolve_device("cpu")).name, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "fused-cpu False\n"

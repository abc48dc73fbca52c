"""What can be known of the CUDA engines without a GPU, and what is left to check with one."""

import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from cstg import CstgError
from cstg.model import devices, engines, fused_cuda, nvidia, stacked, trial
from cstg.model.fused_cuda import FusedCudaEngine
from cstg.model.layout import Architecture
from cstg.model.schedule import Schedule
from cstg.model.stacked import StackedEngine
from cstg.model.train import train

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
H100 = 9, 0


def broken(name, old, new):
    files = nvidia.sources()
    assert old in files[name]
    return files | {name: files[name].replace(old, new)}


def outcome(shape, contexts):
    """Everything that the emulated kernels compute for a problem, as bytes."""
    results = trial._results(FusedCudaEngine, shape, *trial.made_up(shape, 1, contexts, 100), "cpu")
    return b"".join(values.tobytes() for values in results.values())


def test_the_kernel_compiles_for_an_h100_with_room_for_two_blocks():
    pytest.importorskip("cuda.bindings")
    binary = nvidia.compile_kernels(H100, nvidia.sources(), report=True)
    assert binary.cubin.startswith(b"\x7fELF")
    for kernel in nvidia.KERNELS:
        usage = binary.usage(kernel)
        assert kernel.encode() in binary.cubin
        assert 2 * nvidia.THREADS * usage["registers"] <= 65_536 and usage["spills"] == 0


@pytest.mark.parametrize(("shape", "contexts"), trial._CHECKED)
def test_no_result_depends_on_the_order_of_the_threads_or_on_what_is_on_chip(
    emulated, monkeypatch, shape, contexts
):
    expected = outcome(shape, contexts)
    for order, shared_bytes in (0, emulated.shared_bytes), (1, emulated.shared_bytes), (2, 0):
        monkeypatch.setattr(emulated, "order", order)
        monkeypatch.setattr(emulated, "shared_bytes", shared_bytes)
        assert outcome(shape, contexts) == expected


def test_the_emulator_shows_a_missing_barrier(emulated, monkeypatch):
    expected = outcome(*trial._CHECKED[0])
    monkeypatch.setattr(emulated, "skip", 2)  # the one after a layer's backward pass
    assert outcome(*trial._CHECKED[0]) != expected


def test_a_sound_kernel_passes_the_first_use_check_in_every_placement(emulated):
    choice = engines._cuda_choice("cpu")
    assert (choice.engine, choice.name, choice.fallback) == (FusedCudaEngine, "fused-cuda", False)
    placements = {(scratch, state) for name, _, scratch, state in emulated.launches if name == "cstg_run"}
    assert placements == {(True, True), (True, False), (False, False)}


def falls_back(kernels_on, monkeypatch, message):
    monkeypatch.setattr(fused_cuda, "kernels_on", kernels_on)
    with pytest.warns(UserWarning, match=message):
        choice = engines._cuda_choice("cpu")
    assert choice.engine is StackedEngine and choice.fallback and "batched engine trains" in choice.reason


def test_a_kernel_that_computes_something_else_is_not_used(emulate, monkeypatch):
    kernels = emulate(broken("gpu.h", "if (f.add) sum += p.c[place];", ""))
    falls_back(lambda device: kernels, monkeypatch, "does not agree .*gradients with noisy gates differ")


def test_a_kernel_that_does_not_compile_is_not_used(monkeypatch):
    pytest.importorskip("cuda.bindings")
    files = broken("gpu.h", "sqrtf(a)", "no_such_root(a)")
    falls_back(
        lambda device: nvidia.compile_kernels(H100, files), monkeypatch, "did not compile .*no_such_root"
    )


def test_a_kernel_that_does_not_launch_is_not_used(emulated, monkeypatch):
    monkeypatch.setattr(nvidia, "THREADS", 2048)
    falls_back(lambda device: emulated, monkeypatch, "did not compile or launch .*disagree on sizes")


def test_without_the_bindings_the_warning_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    falls_back(nvidia.Kernels, monkeypatch, r"cstg\[cuda\]")


def test_the_check_s_reference_stays_off_the_gpu_where_products_may_be_rounded():
    places = []

    class Noting(StackedEngine):
        def __init__(self, shape, table, members, device):
            places.append(device)
            super().__init__(shape, table, members, "cpu")

    assert trial.disagreement(Noting, Noting, "cuda") is None
    assert places == ["cuda", "cpu"] * len(trial._CHECKED)


def test_nothing_falls_back_to_a_device_that_the_kernel_has_left_dead(monkeypatch):
    def illegal(*_, **__):
        monkeypatch.setattr(torch, "ones", illegal)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(fused_cuda, "kernels_on", illegal)
    with pytest.raises(CstgError, match="illegal memory access.* restart it with CSTG_FUSED=0"):
        engines._cuda_choice("cpu")
    with pytest.raises(CstgError, match="cannot compute on cpu .*illegal memory access.* driver 580"):
        engines._cuda_choice("cpu")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_step_that_cannot_be_captured_runs_without_a_graph(monkeypatch, device):
    """On a GPU the capture really fails, since the step now reads a number from the device."""
    table, members, _ = trial.made_up(trial.USUAL, 2, 4, 100)
    problem, step = (
        (trial.USUAL, table, members, Schedule(6, refit=0.5), device, StackedEngine),
        stacked._Stack._step,
    )
    expected = [one.params for one in train(*problem)]

    def refused(stack, hard):
        stack._step(hard)
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

    monkeypatch.setattr(stacked, "_capturing", {device})
    monkeypatch.setattr(
        stacked._Stack, "_step", lambda stack, hard: step(stack, hard) or stack.counter.item()
    )
    if device == "cpu":
        monkeypatch.setattr(stacked._Stack, "_capture", refused)
    with pytest.warns(UserWarning, match="could not be captured") as warnings:
        found = [one.params for one in train(*problem)]
    assert len(warnings) == 1
    np.testing.assert_array_equal(found, expected)


def test_members_with_their_own_rows_penalties_and_targets_share_every_launch(emulated):
    table, members, _ = trial.made_up(trial.USUAL, 3, 4, 100)
    members[1] = replace(members[1], penalty=0.5, y=table.y[::-1])
    train(trial.USUAL, table, members, Schedule(10), "cpu", FusedCudaEngine)
    assert emulated.launches == [("cstg_run", 3, True, True)] * 2


def test_a_launch_that_runs_out_of_memory_splits_the_batch(emulated, monkeypatch):
    table, members, _ = trial.made_up(trial.USUAL, 3, 4, 100)
    whole, launch = train(trial.USUAL, table, members, Schedule(5), "cpu", FusedCudaEngine), emulated.launch

    def cramped(name, arguments, shared_bytes):
        if arguments.active_count > 1:
            raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")
        launch(name, arguments, shared_bytes)

    monkeypatch.setattr(emulated, "launch", cramped)
    split = train(trial.USUAL, table, members, Schedule(5), "cpu", FusedCudaEngine)
    np.testing.assert_array_equal([one.params for one in split], [one.params for one in whole])


def test_a_network_too_large_for_one_block_keeps_the_batched_engine(monkeypatch):
    monkeypatch.setattr(engines, "_choice", lambda device: engines.Choice(FusedCudaEngine, "", "", ""))
    assert engines.engine_for("cuda", trial.USUAL) is FusedCudaEngine
    assert engines.engine_for("cuda", replace(trial.USUAL, gates=5000, columns=5000)) is StackedEngine


@pytest.mark.parametrize("contexts", [1, 4, 300])
def test_the_batched_step_needs_no_triton_and_adds_in_a_fixed_order(contexts):
    seen = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            name = operation.overloadpacket.__name__
            seen.append("outer product" if name == "bmm" and arguments[0].shape[2] == 1 else name)
            return operation(*arguments, **options or {})

    shape = Architecture(5, 9, 1, 0, (12,), (8,), True, True)
    table, members, _ = trial.made_up(shape, 2, contexts, 100)
    with Recorder():
        train(shape, table, members, Schedule(2, refit=0.5), "cpu", StackedEngine)
    assert "bmm" in seen
    assert not [name for name in seen if name.startswith(("outer", "scatter_add", "index_add", "_index_put"))]


def test_threads_take_turns_on_a_gpu():
    inside, crowds = [], []

    def work():
        with devices.using(torch.device("cuda:0")):
            inside.append(1)
            time.sleep(0.01)
            crowds.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert crowds == [1] * 4


def test_a_table_goes_to_a_device_once_and_leaves_with_its_array():
    device, array = torch.device("meta"), np.zeros(5, np.float32)
    assert devices.shared(array, device) is devices.shared(array, device)
    key = id(array), device
    del array
    assert key not in devices._copies


@needs_cuda
def test_the_kernel_passes_its_check_on_this_gpu():
    choice = engines.choose_engine("cuda")
    assert choice.engine is FusedCudaEngine, choice.reason


@needs_cuda
@pytest.mark.parametrize("engine", [FusedCudaEngine, StackedEngine])
@pytest.mark.parametrize(("shape", "contexts"), trial._CHECKED)
def test_a_gpu_repeats_itself_to_the_bit_from_any_thread(engine, shape, contexts):
    table, members, _ = trial.made_up(shape, 300, contexts, 200)
    results = []

    def work():
        results.append([one.params for one in train(shape, table, members, Schedule(150), "cuda", engine)])

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 2 and np.isfinite(results).all()
    np.testing.assert_array_equal(*results)

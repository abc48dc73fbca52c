"""The CUDA tests and benchmarks, as a table to paste.

    make gpu-check
    python benchmarks/gpu.py [--device cuda:0] [--resamples 1000]

It exits with 1 if a test fails, or if there is a driver that torch cannot use. The times leave out the first use's
compiling and check. Without a GPU it gives what can be known all the same: the compiler's figures for an H100,
and the host's part of the time.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measuring import peak_memory
from speed import SLOPES, timed, workload

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate
from cstg.model import nvidia, trial
from cstg.model.devices import torch_device
from cstg.model.engines import choose_engine, has_cuda_driver, resolve_device, stack_size
from cstg.model.fused import FusedEngine
from cstg.model.fused_cuda import FusedCudaEngine, kernels_on, placement
from cstg.model.launch import scratch_for
from cstg.model.stacked import StackedEngine
from cstg.model.train import train
from cstg.pipeline.loading import load_inputs
from cstg.selection import candidates
from cstg.selection.fitting import draw
from cstg.selection.jobs import Job
from cstg.selection.learner import Candidate
from cstg.selection.members import Screen, make_member
from cstg.selection.problem import problem_of
from cstg.workers.memory import memory_budget
from cstg.workers.threads import usable_cores

H100, H100_SHARED_BYTES = (9, 0), 232_448
SECONDS, RATIO = 2, 10  # the targets on an H100, for 1,000 resamples
TABLES = (1_000, 50), (200, 20_000), (20_000, 500)  # the rows and columns of whole audits
HEADER = ("", "Measured", "Target"), ("---",) * 3


class Idle(FusedEngine):
    """Does the host's part of a CUDA engine's work, and launches nothing."""

    _copied_floats = FusedCudaEngine._copied_floats

    def _launch(self, name, launch):
        return np.zeros(launch.active_count)


class Reference:
    """The reference workload of speed.py, from drawing the resamples to having their parameters on the host."""

    def __init__(self, resamples):
        frame, settings, penalty, _ = workload("reference", None)
        model = {"context_hidden": [16], "batch_size": 64, "screen": 10**6}
        self.config = AuditConfig.parse(settings | {"model": model})
        self.problem = problem_of(load_inputs(self.config, frame).dataset)
        self.candidate, self.resamples = Candidate(penalty, (32,), 1000, False), resamples
        self.schedule = candidates.schedule(self.config.model, self.problem, self.candidate)
        self.shape = candidates.architecture(
            self.config.model, self.problem, self.candidate, self.prepare(0)[1]
        )

    def prepare(self, index):
        resample = draw(self.problem, self.config, Job("resample", index))
        screened = Screen(self.problem, resample, self.config.model.screen).result(self.candidate)
        return make_member(self.problem, self.candidate, resample, screened, False), screened

    def measure(self, engine, device):
        """The seconds for preparing and for training."""
        preparing, members = timed(lambda: [self.prepare(index)[0] for index in range(self.resamples)])
        table, size = self.problem.table, self.resamples
        if device != "cpu":
            size = stack_size(self.shape, self.schedule, len(table.x), device, memory_budget(device, None))
        stacks = [members[start : start + size] for start in range(0, len(members), size)]
        train(self.shape, table, members[:2], self.schedule, device, engine)
        training, _ = timed(
            lambda: [train(self.shape, table, one, self.schedule, device, engine) for one in stacks]
        )
        return preparing, training


def compiler_rows(capability, shared_bytes, reference):
    binary = nvidia.compile_kernels(capability, nvidia.sources(), report=True)
    usage = binary.usage("cstg_run")
    scratch = scratch_for(
        reference.shape, reference.schedule.batch_size, len(reference.problem.table.contexts)
    )
    where = placement(scratch.size, reference.shape.size, shared_bytes)
    on_chip = "with" if where.state else "without"
    return [
        ("Compiled", f"sm_{capability[0]}{capability[1]}, {binary.compiler}", ""),
        ("Registers a thread", f"{usage['registers']}, with {usage['spills']} bytes spilled", ""),
        ("Shared memory a block", f"{where.shared_bytes / 1024:.0f} KiB, {on_chip} weights and moments", ""),
    ]


def run_tests():
    """The last line of pytest's report on the tests with "cuda" or "gpu" in their names, and whether they passed."""
    command = [sys.executable, "-m", "pytest", "-q", "-rfEs", "-k", "cuda or gpu"]
    tests = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)
    print(tests.stdout, file=sys.stderr)
    return (tests.stdout.strip().splitlines() or ["pytest did not run"])[-1], tests.returncode == 0


def kernel_rows(device, reference):
    shared_bytes = kernels_on(torch_device(device)).shared_bytes
    yield from compiler_rows(torch.cuda.get_device_capability(device), shared_bytes, reference)
    preparing, fused = reference.measure(FusedCudaEngine, device)
    _, batched = reference.measure(StackedEngine, device)
    speeds = [
        trial.steps_a_second(engine, device, reference.resamples)
        for engine in (FusedCudaEngine, StackedEngine)
    ]
    in_all = f"{preparing + fused:.2f} s, {preparing:.2f} s of it preparing"
    training = f"{fused:.2f} s and {batched:.2f} s: {batched / fused:.1f} times"
    yield from [
        (f"{reference.resamples:,} resamples", in_all, f"{SECONDS} s for 1,000"),
        ("Training, fused and batched", training, f"{RATIO} times"),
        ("Steps a second, likewise", f"{speeds[0]:,.0f} and {speeds[1]:,.0f}", ""),
    ]


def audit_rows(device, resamples, tables=TABLES):
    """Default audits on `device` and on all cores of the CPU, which round differently but should agree."""
    audit = partial(cstg.audit, target="y", context=["z"])
    for place in (device, "cpu"):
        audit(simulate.linear(0, SLOPES[::2], 200, 5), device=place, resamples=2)
    for rows, columns in tables:
        work = partial(audit, simulate.linear(0, SLOPES[::2], rows, columns), resamples=resamples)
        (seconds, here), memory = peak_memory(partial(timed, partial(work, device=device)), device)
        cpu_seconds, there = timed(partial(work, device="cpu"))
        times = f"{seconds:.1f} s in {memory:,.0f} MiB, against {cpu_seconds:.1f} s on {usable_cores()} cores"
        agreed = f"They share {(here.Z & there.Z).sum():,} of {(here.Z | there.Z).sum():,} selections"
        yield f"Audit of {rows:,} × {columns:,}, {resamples:,} resamples", f"{times}. {agreed}", ""


def check_gpu(device, reference):
    """Print the table row by row, so that a failure keeps what was measured. Return whether all is well."""
    report, passed = run_tests()
    hardware = f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}, CUDA {torch.version.cuda}"
    show([*HEADER, ("Device", hardware, "H100"), ("Tests", report, "none fails")])
    choice = choose_engine(device)
    show([("Engine", f"{choice.name}. {choice.reason}", "fused-cuda")])
    if choice.engine is FusedCudaEngine:
        show(kernel_rows(device, reference))
    show(audit_rows(device, reference.resamples))
    return passed and choice.engine is FusedCudaEngine


def show(rows):
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def host_rows(reference):
    start = time.process_time()
    reference.measure(Idle, "cpu")
    seconds = time.process_time() - start
    return [
        ("Device", "none, so the CUDA tests were not run and the kernel's speed is unmeasured", "H100"),
        *compiler_rows(H100, H100_SHARED_BYTES, reference),
        (
            f"The host's part of {reference.resamples:,} resamples",
            f"{seconds:.2f} CPU seconds",
            f"part of {SECONDS} s for 1,000",
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--resamples", type=int, default=1000)
    arguments = parser.parse_args()
    reference = Reference(arguments.resamples)
    if not has_cuda_driver():
        print(
            "No GPU: this machine has no NVIDIA driver, so nothing below was measured on one.\n",
            file=sys.stderr,
        )
        show([*HEADER, *host_rows(reference)])
        return
    try:
        sys.exit(not check_gpu(resolve_device(arguments.device), reference))
    except cstg.CstgError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
